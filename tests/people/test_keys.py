"""People are matched across files by who they are, and never by their row."""

import json
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.support import WHY, cli, read_csv, run, varied
from townhall.engine.study import stored
from townhall.people.keys import match_rows

pytestmark = pytest.mark.usefixtures("no_charts")

BUY = {"id": "buy", "text": "Would you buy it?", "options": ["Yes", "No"]}
REFS = [(7 * row) % 40 + 1 for row in range(40)]
"""The numbers from 1 to 40 in another order, so that each is some other row's number."""


def write(name, header, rows):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    Path(name).write_text("\n".join(lines), "utf-8")
    return name


def customers(header="Ref", spell=str):
    rows = [(spell(ref), "Gold" if ref <= 20 else "Basic") for ref in REFS]
    return write("people.csv", f"{header},tier", rows)


def pilot(header="id", spell=str):
    rows = [(spell(ref), "Yes" if ref <= 20 else "No") for ref in range(1, 41)]
    return write("pilot.csv", f"{header},buy", rows)


def real_answers(people, observed):
    """Return what each tier is taken to have answered."""
    panel = townhall.Survey(people=people, observed=observed, questions=[BUY]).prepare_and_check(0)
    tiers = {person.id: person.traits["tier"] for person in panel.people}
    return {(tiers[real.person], *real.answers["buy"]) for real in panel.real}


TRUTH = {("Gold", "Yes"), ("Basic", "No")}


@pytest.mark.parametrize("header", ["Ref", "Customer ID"])
def test_a_pilot_is_not_matched_to_row_numbers(header):
    with pytest.raises(townhall.InputError, match=f"`key: {header}`"):
        real_answers(customers(header), pilot())


def test_a_key_gives_the_true_shares():
    people = {"file": customers(), "key": "Ref"}
    run(townhall.Survey(people=people, observed=pilot(), questions=[BUY], by=["tier"]), "out")
    groups = json.loads(Path("out/results.json").read_bytes())["questions"]["buy"]["by"]["tier"]
    assert groups["Gold"]["options"]["Yes"]["share"] > 0.9
    assert groups["Basic"]["options"]["Yes"]["share"] < 0.1
    assert [row["id"] for row in read_csv("out/answers.csv")] == list(map(str, REFS))


@pytest.mark.parametrize(
    ("ours", "header", "theirs"),
    [("Ref", "id", None), ("Ref", "REF", None), ("Ref", "Kunde", "Kunde"), (None, "Ref", "Ref")],
)
def test_a_key_may_be_named_on_either_side(ours, header, theirs):
    observed = {"file": pilot(header), "key": theirs}
    assert real_answers({"file": customers(), "key": ours}, observed) == TRUTH


@pytest.mark.parametrize("ours", ["{}", "{:03}", "{}.0"])
@pytest.mark.parametrize("theirs", ["{}", "{:03}", "{}.0", "{}.00"])
def test_ids_match_however_a_spreadsheet_saved_them(ours, theirs):
    assert real_answers(customers("id", ours.format), pilot("id", theirs.format)) == TRUTH


@pytest.mark.parametrize(
    ("given_ids", "known", "message"),
    [
        (["7"], ["7", "007"], "could be '7' or '007'"),
        (["7", "07"], ["7"], "both mean '7'"),
        (["1.23457E+11"], ["123456789012"], "rounded"),
    ],
)
def test_an_uncertain_id_is_refused(given_ids, known, message):
    with pytest.raises(townhall.InputError, match=message):
        match_rows(given_ids, known, "pilot.csv")


@given(st.sets(st.integers(0, 10**12), min_size=1), st.integers(1, 14))
def test_padding_never_changes_who_is_meant(numbers, width):
    expected = {str(number).zfill(width): str(number) for number in numbers}
    assert match_rows(list(expected), map(str, numbers), "pilot.csv") == expected


def test_ids_that_another_column_contradicts_are_refused():
    rows = [(row, f"C{ref:04}", "Gold") for row, ref in enumerate(REFS, 1)]
    write("people.csv", "id,Customer,tier", rows)
    write("pilot.csv", "id,Customer,buy", [(n, f"C{n:04}", "Yes") for n in range(1, 21)])
    with pytest.raises(townhall.InputError, match="`key: Customer`"):
        real_answers("people.csv", "pilot.csv")


def test_answers_in_the_peoples_own_table_need_no_key():
    write("people.csv", "tier,buy", [("Gold", "Yes"), ("Basic", "No")] * 10)
    assert real_answers("people.csv", "people.csv") == TRUTH


@pytest.mark.filterwarnings("ignore:The data frame")
def test_a_data_frame_is_matched_by_its_named_index_and_not_by_position():
    frame = pandas.read_csv(customers())
    assert real_answers(frame.set_index("Ref"), pilot()) == TRUTH
    with pytest.raises(townhall.InputError, match="named index"):
        real_answers(frame, pilot())


def test_a_backtest_needs_the_key_too():
    study = {"kind": "survey", "people": customers(), "observed": pilot(), "questions": [BUY]}
    Path("study.yaml").write_text(json.dumps(study), "utf-8")
    backtest = "backtest", "study.yaml", "--dry-run", "--model", "openai:gpt-4.1-mini"
    assert "`key: Ref`" in cli(*backtest).stderr
    assert cli(*backtest, "--key", "Ref").returncode == 0


def test_a_study_without_a_key_is_stored_as_it_was():
    assert "key" not in stored(townhall.Survey(people=customers(), questions=[WHY]))["people"]


WAVE = [("07", "Ana", 34), ("08", "Bea", 34), ("09", "Cyd", 51)]


def second_wave(rows, header="Ref,name,age", first_rows=WAVE, **people):
    """Return each prompt of a second wave that recalls what Ana said in the first."""

    def script(request):
        is_ana = "name: Ana" in request.text and not request.schema
        return "I am expecting a baby." if is_ana else varied(request)

    people |= {"file": "people.csv", "columns": people.get("columns", ["name", "age"])}
    write("people.csv", header, first_rows)
    run(townhall.Survey(people=people, questions=["Any news?"], memory=True), "one", script)
    write("people.csv", header, rows)
    _, requests = run(
        townhall.Survey(people=people, questions=[WHY], memory={"carry": "one"}), "two"
    )
    return [request.text for request in requests if "expecting" in request.text]


def test_memories_follow_the_key_when_a_table_is_sorted_and_saved_again():
    rows = [(int(ref), name, age + 1) for ref, name, age in reversed(WAVE)]
    recalled = second_wave(rows, key="Ref")
    assert any("name: Ana" in prompt for prompt in recalled)
    assert not any("Bea" in prompt or "Cyd" in prompt for prompt in recalled)


def test_memories_are_not_carried_by_row_number():
    with pytest.raises(townhall.InputError, match="only by their position"):
        second_wave([WAVE[1], WAVE[0], WAVE[2]])


def test_people_who_look_alike_are_not_carried_by_row_number():
    with pytest.raises(townhall.InputError, match="only by their position"):
        second_wave([WAVE[1], WAVE[0], WAVE[2]], columns=["age"])


def test_memories_are_carried_without_a_key_to_people_who_are_plainly_the_same():
    assert any("name: Ana" in prompt for prompt in second_wave(WAVE))


def test_an_id_that_was_dealt_out_again_after_sorting_is_refused():
    first, second = [(1, "Ana", 34), (2, "Bea", 34)], [(1, "Bea", 34), (2, "Ana", 34)]
    with pytest.raises(townhall.InputError, match="someone else's"):
        second_wave(second, "id,name,age", first)


def test_a_relationship_does_not_take_row_numbers():
    people = write("people.csv", "Ref,age", [(2, 30), (3, 40), (1, 50)])
    with pytest.raises(townhall.InputError, match="only a row's number"):
        run(townhall.Discussion(people=people, topic="Tea?", relationships=[[1, 2]]), "out")


def follows(edges, **people):
    rows = [("002", "Ana", 30), ("003", "Bea", 40), ("001", "Cyd", 50)]
    people["file"] = write("people.csv", "Ref,name,age", rows)
    edges = write("edges.csv", "follower,followed", edges)
    news = {"id": "fair", "text": "There is a fair."}
    return townhall.Feed(people=people, follows=edges, news=[news]).prepare_and_check(0).graph


def test_a_follow_graph_does_not_take_row_numbers():
    with pytest.raises(townhall.InputError, match="set `key`"):
        follows([(1, 2)])


def test_a_follow_graph_takes_keys():
    assert follows([(1, "2.0")], key="Ref") == [[], [], [0]]


def test_a_follow_graph_takes_names_that_the_model_is_not_told():
    assert follows([("Cyd", "Ana")]) == [[], [], [0]]
