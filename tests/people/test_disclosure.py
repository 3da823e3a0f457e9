"""Personal data reaches neither the model nor a report unless it is asked for."""

import csv
import re
import shlex
import warnings
import zipfile
from pathlib import Path

import pandas
import pytest

import townhall
from tests.support import COLOURS, WHY, cli, load, read_csv, run
from townhall.engine.kinds import study_classes
from townhall.journal.reader import EventReader
from townhall.reporting.traces import build_spans
from townhall.viewer.drafts import Uploads

pytestmark = pytest.mark.usefixtures("no_charts")

PRIVATE = {
    "id": ["KD-70413", "KD-70988", "KD-71206"],
    "Vorname": ["Annegret", "Wolfgang", "Hildegard"],
    "Last name": ["Oberhuber", "Zimmermann", "Lindqvist"],
    "geboren": ["12.03.1985", "21.11.1962", "30.07.1990"],
    "ssn": ["078-05-1120", "219-09-9999", "457-55-5462"],
    "cartão": ["4111111111111111", "5500000000000004", "340000000000009"],
    "senha": ["hunter2!", "Tr0ub4dor&3", "sunshine99"],
    "handy": ["0171 2345678", "0160 9876543", "0152 1122334"],
    "straße": ["Hauptstraße 5", "Lindenweg 12a", "Am Markt 3"],
    "notes": ["Pays late", "Leave parcels at 12 Mill Lane", "Prefers mornings"],
}
ORDINARY = {
    "age": ["34", "61", "45"],
    "income": ["48213", "31977", "72450"],
    "city": ["Köln", "Leeds", "Porto"],
    "job": ["Nurse", "Baker", "Pilot"],
    "bio": ["Annegret cycles to work.", "Keeps bees and hens.", "Reads on the train."],
}
SECRETS = [*(cell for cells in PRIVATE.values() for cell in cells), "1985-03-12"]


def save(columns, name="people.csv"):
    with Path(name).open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([columns, *zip(*columns.values(), strict=True)])
    return name


def secrets_in(text):
    return [secret for secret in SECRETS if secret in text]


def sent(requests):
    return "\n".join(request.text for request in requests)


def test_a_customer_list_tells_its_traits_and_nothing_that_identifies():
    _, requests = run(townhall.Survey(people=save(PRIVATE | ORDINARY), questions=[WHY]), "out")
    assert secrets_in(sent(requests)) == []
    assert list(read_csv("out/answers.csv")[0])[:6] == ["id", *ORDINARY]
    assert "bio: [name] cycles to work." in sent(requests)


def test_naming_a_column_is_asking_to_tell_it():
    people = {"file": save(PRIVATE | ORDINARY), "columns": ["Vorname", "bio"]}
    _, requests = run(townhall.Survey(people=people, questions=[WHY]), "out")
    assert "bio: Annegret cycles to work.\nvorname: Annegret" in sent(requests)


def test_a_data_frame_follows_the_same_rule():
    with pytest.warns(UserWarning, match="not told 'Vorname'"):
        survey = townhall.Survey(people=pandas.DataFrame(PRIVATE | ORDINARY), questions=[WHY])
    assert list(survey.people[0].told()) == list(ORDINARY)


@pytest.mark.parametrize("command", ["ask {} Why?", "chat {} KD-70413"])
def test_commands_follow_the_same_rule(command, serve):
    server, line = serve(), shlex.split(command.format(save(PRIVATE | ORDINARY)))
    assert cli(*line, "--model", "m", "--base-url", server.url, input="Hello\n").returncode == 0
    assert "Nurse" in str(server.bodies)
    assert secrets_in(str(server.bodies)) == []


def test_the_viewer_ticks_only_what_identifies_nobody():
    shown = Uploads(Path()).add("a.csv", Path(save(PRIVATE | ORDINARY)).read_bytes())
    assert shown["columns"] == ["age", "income", "city", "job"]
    assert "vorname" in shown["names"]


UNCLEAR = {
    "age": ["34", "61", "45"],
    "Job, now": ORDINARY["job"],
    "x": ["Qorbin", "Zhalu", "Vrenn"],
}


def test_a_small_table_with_an_unclear_column_is_refused_with_a_line_that_works():
    with pytest.raises(townhall.InputError, match=r"too few rows.*'x'") as refusal:
        townhall.draw(save(UNCLEAR))
    line = re.search(r"columns: .*", str(refusal.value))[0]
    study = load(f"kind: survey\nquestions: [Why]\npeople:\n  file: people.csv\n  {line}")
    assert list(townhall.draw(study.people).people[0].told()) == ["age", "job, now"]


def test_a_small_data_frame_is_refused_in_its_own_terms():
    with pytest.raises(townhall.InputError, match=r"frame\[\['age', 'Job, now'\]\]"):
        townhall.Survey(people=pandas.DataFrame(UNCLEAR), questions=[WHY])


def test_a_large_table_withholds_an_unclear_column():
    words = [f"Qor{a}{b}n" for a in "aeiouy" for b in "bdfgklm"]
    people = townhall.draw(save({"age": ["30"] * len(words), "x": words})).people
    assert people[0].told() == {"age": "30"}


def test_a_table_of_which_nothing_can_be_told_is_refused():
    with pytest.raises(townhall.InputError, match="every column"):
        townhall.draw(save(PRIVATE))


def test_only_those_whom_a_study_calls_by_name_keep_it():
    people = save({"name": ["Annegret", "Wolfgang", "Hildegard"], "age": ORDINARY["age"]})
    ties = [["Annegret", "Wolfgang"]]
    _, requests = run(townhall.Discussion(people=people, topic="Tea?", relationships=ties), "out")
    assert secrets_in(sent(requests)) == ["Annegret", "Wolfgang"]


def test_nobody_is_given_a_real_name_by_chance():
    names = ["Maria", "June", "Priya", "Ellen", "Tanya", "Grace"]
    people = save({"name": names, "sex": ["Female"] * 6})
    results, _ = run(townhall.Discussion(people=people, topic="Tea?", rounds=1), "out")
    assert set(results.transcript()["speaker"]).isdisjoint(names)


NEWS = {"id": "fair", "text": "There is a fair today."}
STUDIES = {
    "survey": {"questions": [COLOURS, WHY], "memory": True},
    "experiment": {"stimuli": ["Tea for two.", "Tea for you."], "reasons": 1},
    "discussion": {"topic": "Tea?", "rounds": 1, "memory": True, "format": "interviews"},
    "dataset": {"task": "A review.", "records": 2, "fields": {"text": "Words"}},
    "town": {"start": "09:00", "end": "10:00", "news": [NEWS]},
    "feed": {"news": [NEWS], "rounds": 1, "poll": [COLOURS]},
    "character": {},
}


@pytest.mark.parametrize("kind", STUDIES)
def test_no_report_transcript_or_export_has_a_name_or_an_id(kind):
    run(study_classes()[kind](people=save(PRIVATE | ORDINARY), **STUDIES[kind]), "out")
    assert cli("view", "out", "--export", "site").returncode == 0
    files = [file for file in Path("out").iterdir() if file.suffix in (".html", ".json", ".jsonl")]
    files += Path("site/api").rglob("*.json")
    assert [file for file in files if secrets_in(file.read_text("utf-8"))] == []


def test_only_the_data_files_of_a_survey_keep_the_id():
    survey = townhall.Survey(people=save(PRIVATE | ORDINARY), questions=[COLOURS, WHY])
    results, _ = run(survey, "out")
    assert [row["id"] for row in read_csv("out/answers.csv")] == PRIVATE["id"]
    assert cli("report", results.folder, "--excel").returncode == 0
    with zipfile.ZipFile(next(Path("out").glob("*.xlsx"))) as book:
        assert secrets_in(book.read("xl/sharedStrings.xml").decode()) == []


def test_a_trace_has_no_id():
    run(townhall.Survey(people=save(PRIVATE | ORDINARY), questions=[WHY]), "out")
    with EventReader.open(Path("out")) as tape:
        paths = [
            span.attributes.get("townhall.path", "") for span in build_spans(tape, content=False)
        ]
    assert any(path.startswith("person / #1 /") for path in paths)
    assert secrets_in(str(paths)) == []


def test_a_missing_answer_is_not_reported_under_an_id():
    survey = townhall.Survey(people=save(PRIVATE | ORDINARY), questions=[WHY])
    run(survey, "out", lambda request: "" if "Nurse" in request.text else "It is cheap.")
    cli("view", "out", "--export", "site")
    lines = next(Path("site/api").rglob("lines/0.json")).read_text("utf-8")
    assert "Nothing from Person #1" in lines


GENDER = {"id": "gender", "text": "Are you a woman or a man?", "options": ["Female", "Male"]}
LIST = {"id": "123456", "Gender": ["Female", "Male"] * 3, "colour": ["Red", "Blue", "Red"] * 2}


@pytest.mark.parametrize("columns", [None, ["Gender", "colour"]])
def test_a_screener_keeps_the_trait_that_it_asks_for_and_a_prediction_does_not(columns):
    people = {"file": save(LIST), "columns": columns}
    survey = townhall.Survey(people=people, questions=[GENDER, COLOURS], by=["Gender"])
    _, requests = run(survey, "out")
    assert "gender: Female" in sent(requests)
    assert "colour: " not in sent(requests)
    assert [row["gender (told)"] for row in read_csv("out/answers.csv")] == LIST["Gender"]


def test_a_trait_that_is_calibrated_is_never_told():
    settings = {"people": save(LIST | {"age": "234567"}), "observed": "people.csv"}
    _, requests = run(townhall.Survey(**settings, questions=[GENDER]), "out")
    assert "gender: " not in sent(requests)
    with pytest.raises(townhall.InputError, match="give that question another id"):
        run(townhall.Survey(**settings, questions=[GENDER], by=["Gender"]), "out")


def run_as_the_release_did(study, monkeypatch, **options):
    with monkeypatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr("townhall.people.records.find_identifying", lambda *_: {})
        return run(study, "out", **options)


def test_an_older_run_that_told_names_continues_and_forks(monkeypatch):
    people = save({"name": PRIVATE["Vorname"], "ssn": PRIVATE["ssn"], "age": ORDINARY["age"]})
    study = townhall.Discussion(people=people, topic="Tea?", rounds=1)
    run_as_the_release_did(study, monkeypatch)
    assert run(study, "out")[1] == []
    model = townhall.ScriptedModel(lambda request: "Quite so.")
    assert townhall.fork("out", 2, say="No.", model=model, out="fork", quiet=True)
    assert secrets_in(sent(run(study, "new")[1])) == []


def test_an_older_unfinished_run_sends_no_more_numbers_unasked(monkeypatch):
    study = townhall.Survey(people=save({"ssn": PRIVATE["ssn"], "age": "345"}), questions=[WHY])
    run_as_the_release_did(study, monkeypatch, max_calls=1)
    with pytest.raises(townhall.InputError, match=r"columns: \[ssn, age\]"):
        run(study, "out")
