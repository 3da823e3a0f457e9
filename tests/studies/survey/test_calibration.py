"""Surveys with real answers from some of their people."""

import random
import re
from pathlib import Path

import pytest

import townhall
from tests.support import read_csv, run, varied

pytestmark = pytest.mark.usefixtures("no_charts")

PET = {"id": "pet", "text": "Cat or dog?", "options": ["Cat", "Dog, or wolf"]}
CAT, DOG = PET["options"]


def write(name, *rows):
    Path(name).write_text("\n".join(rows) + "\n", "utf-8")


def town(size=400, pilot=80, pick=None):
    """Nine in ten women and two in ten men like cats. Give the true share."""
    rng = random.Random(1)
    sexes = [rng.choice("FM") for _ in range(size)]
    cats = [rng.random() < (0.9 if sex == "F" else 0.2) for sex in sexes]
    write("people.csv", "id,sex", *(f"{i},{sex}" for i, sex in enumerate(sexes)))
    chosen = rng.sample([i for i in range(size) if pick in (None, sexes[i])], pilot)
    write("pilot.csv", "id,pet", *(f'{i},"{CAT if cats[i] else DOG}"' for i in chosen))
    return sum(cats) / size


def study(questions=(PET,), drawn=None, **people):
    people = {"file": "people.csv", **people}
    return townhall.Survey(people=people, questions=questions, drawn=drawn, observed="pilot.csv")


def knowing(request):
    """It knows who likes cats, but is far too fond of dogs."""
    chance = 0.4 if "sex: F" in request.text else 0.05
    return {CAT: chance, DOG: 1 - chance}


def width(option):
    return option["high"] - option["low"]


def test_a_biased_but_knowing_model_is_corrected_and_narrows_the_interval():
    truth = town()
    results, _ = run(study(), "out", knowing)
    found = results.summary["questions"]["pet"]
    cat, real, simulated = (it["options"][CAT] for it in (found, found["real"], found["simulated"]))
    assert found["basis"] == "calibrated"
    assert found["n"] == 400
    assert found["real"]["n"] == 80
    assert simulated["high"] < truth - 0.2
    assert cat["low"] < truth < cat["high"]
    assert width(cat) < 0.9 * width(real)
    assert sum(option["share"] for option in found["options"].values()) == pytest.approx(1)
    assert 0 < found["extra_respondents"]["low"] < found["extra_respondents"]["estimate"]
    women, men = (found["by"]["sex"][sex]["options"][CAT] for sex in "FM")
    assert women["share"] > 0.75 > 0.35 > men["share"]
    assert results.summary["pilot"]["warnings"] == []
    page = Path("out/report.html").read_text("utf-8")
    assert all(text in page for text in ("Real only", "random sample", "extra respondents"))


def test_a_useless_model_does_no_harm_and_is_said_to_be_worth_nothing():
    town()
    found = run(study(), "out", varied)[0].summary["questions"]["pet"]
    assert width(found["options"][CAT]) < 1.03 * width(found["real"]["options"][CAT])
    assert found["extra_respondents"]["low"] <= 0


def test_a_pilot_of_women_only_is_warned_of():
    town(pick="F")
    results, _ = run(study(), "out", knowing)
    assert "sex is F for 100% of the pilot" in " ".join(results.summary["pilot"]["warnings"])
    assert "does not look random" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(("sample", "people"), [(100, 100), (10, 80)])
def test_the_people_observed_are_always_simulated(sample, people):
    town()
    run(study(sample=sample), "out")
    simulated = {row["id"] for row in read_csv("out/answers.csv")}
    assert {row["id"] for row in read_csv("pilot.csv")} <= simulated
    assert len(simulated) == people


def test_new_real_answers_cost_no_call_and_the_report_needs_no_file():
    town(60, 20)
    run(study(), "out")
    town(60, 30)
    results, requests = run(study(), "out")
    assert requests == []
    assert results.summary["pilot"]["n"] == 30
    Path("pilot.csv").unlink()
    assert townhall.Results("out").summary == results.summary


def test_the_model_is_not_told_a_real_answer_under_any_of_its_names():
    write("people.csv", "id,sex,Cat or dog?", "1,F,Cat", "2,M,Cat")
    write("pilot.csv", "id,Cat or dog?", "1,Cat")
    results, requests = run(study(), "out")
    assert results.summary["questions"]["pet"]["real"]["n"] == 1
    assert not any("cat" in request.messages[0].text.lower() for request in requests)


@pytest.mark.parametrize("by_weight", [True, False])
def test_weights_count_once_however_the_pilot_was_drawn(by_weight):
    rng, weights = random.Random(0), [1, 9] * 500  # The heavy half, 90% in all, likes cats.
    write("people.csv", "id,w", *(f"{i},{w}" for i, w in enumerate(weights)))
    chosen = set(rng.choices(range(1000), weights if by_weight else None, k=200))
    write("pilot.csv", "id,pet", *(f'{i},"{CAT if i % 2 else DOG}"' for i in chosen))
    summary = run(study(weight="w", sample=10), "out")[0].summary
    assert summary["pilot"]["drawn"] == ("by weight" if by_weight else "evenly")
    assert summary["questions"]["pet"]["options"][CAT]["share"] == pytest.approx(0.9, abs=0.04)


def test_every_closed_type_is_calibrated_from_answers_as_people_type_them():
    questions = [
        PET,
        {"id": "stars", "text": "?", "scale": "1-5", "labels": ["Bad", "Good"]},
        {**PET, "id": "own", "text": "Own?", "type": "multi"},
        {**PET, "id": "rank", "text": "Rank", "type": "rank"},
        {"id": "spend", "text": "Spend?", "type": "number"},
        {"id": "we", "text": "We are", "rows": ["Very fast"], "options": ["Yes", "No"]},
        {**PET, "id": "new", "text": "New?"},
    ]
    town(30, 5)
    write(
        "pilot.csv",
        "Our pilot",
        "",
        "ID;Pet;STARS;own;rank;Spend;we - Very fast",
        '1; cat ;5;"Dog, or wolf, Cat";Dog, or wolf > Cat;1,5;yes',
        "2;DOG, OR WOLF;good;Cat;Cat;2,5;NO",
        "3;-;4,0;none;;n/a;Refused",
        "4;;;;;2;",
    )
    results, _ = run(study(questions), "out", lambda r: {"answer": 1} if r.schema else varied(r))
    found = results.summary["questions"]
    real = {
        id_: [round(it["share"], 2) for it in question["real"]["options"].values()]
        for id_, question in found.items()
        if "options" in question.get("real", ())
    }
    assert real == {
        **{id_: [0.5, 0.5] for id_ in ("pet", "rank", "we_very_fast")},
        "stars": [0, 0, 0, 0.33, 0.67],
        "own": [0.67, 0.33],
    }
    assert found["spend"]["mean"]["estimate"] == 2
    assert found["new"]["basis"] == "simulated"
    assert results.write(excel=True)[-1].name == "results.xlsx"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["id,pet", "1,Cat", "2,Cta"], "row 3, column 'pet': 'Cta' is not .* Did you mean 'Cat'"),
        (["id,pet", "1,2"], "'2' is a code"),
        (["id,pets", "1,Cat"], "no answer to any closed question.* Did you mean 'pets'"),
        (["sex,pet", "F,Cat"], "no `id` column"),
        (["id,pet", "x1,Cat"], "none of its ids, such as 'x1'"),
        (["id,pet", "1,Cat", "1,Cat"], "row 3: id '1' is also on row 2"),
    ],
)
def test_a_bad_pilot_is_refused_before_any_call(rows, message):
    town(20, 5)
    write("pilot.csv", *rows)
    with pytest.raises(townhall.InputError, match=re.compile(message)):
        run(study(), "out")
    assert not Path("out").exists()


def test_a_draw_that_the_weights_leave_in_doubt_is_asked_about_and_can_be_stated():
    write("people.csv", "id,w", *(f"{i},{1 + i % 2 / 10}" for i in range(20)))
    write("pilot.csv", "id,pet", "1,Cat", "2,Cat", "3,Cat")
    assert any("in doubt" in note for note in study(weight="w").prepare_and_check(0).notes)
    stated = study(weight="w", drawn="Evenly")
    assert stated.prepare_and_check(0).notes == []
    assert run(stated, "out")[0].summary["pilot"]["drawn"] == "evenly"


def test_real_answers_pass_the_same_filter():
    write("people.csv", "id,sex", *(f"{i},{'FM'[i % 2]}" for i in range(12)))
    write("pilot.csv", "id,pet", *(f'{i},"{DOG if i % 2 else CAT}"' for i in range(8)))
    real = run(study([{**PET, "only_if": {"sex": "F"}}]), "out")[0].summary["questions"]["pet"][
        "real"
    ]
    assert real["n"] == 4
    assert real["options"][CAT]["share"] == 1


def test_a_column_headed_by_the_question_beats_one_named_like_its_number():
    write("people.csv", "id,sex", "1,F", "2,M")
    write("pilot.csv", "id,Q1,Smoke?", "1,Yes,No")
    results, _ = run(study([{"text": "Smoke?", "options": ["Yes", "No"]}]), "out")
    assert results.summary["questions"]["q1"]["real"]["options"]["No"]["share"] == 1


def test_ids_that_mean_other_people_are_noticed():
    write("people.csv", "id,sex", "1,F", "2,M")
    write("pilot.csv", "id,sex,pet", "1,M,Cat", "2,F,Cat")
    assert "mean the same people" in study().prepare_and_check(0).notes[-1]
    with pytest.raises(townhall.InputError, match="made up"):
        townhall.Survey(
            people={"population": "us-adults", "sample": 5}, questions=[PET], observed="pilot.csv"
        )


def test_a_code_for_no_answer_is_not_averaged():
    write("people.csv", "id,sex", "1,F", "2,M")
    write("pilot.csv", "id,days", "1,3", "2,-99")
    with pytest.raises(townhall.InputError, match=r"row 3.* -99 is outside"):
        run(study([{"id": "days", "text": "Days?", "min": 0, "max": 7}]), "out")


def test_growing_the_pilot_or_the_sample_pays_for_little_but_the_new_people():
    town(400, 41)
    rows = Path("pilot.csv").read_text().splitlines()
    write("pilot.csv", *rows[:-1])
    run(study(sample=60), "out")
    write("pilot.csv", *rows)
    assert len(run(study(sample=60), "out")[1]) <= 2
    assert len(run(study(sample=70), "out")[1]) <= 13


def test_a_useless_model_does_not_drag_a_net_promoter_score_from_the_pilots():
    town(60, 5)
    scores = [10] * 15 + [9] * 9 + [8] * 7 + [7] * 4 + [6, 5, 5, 3, 0]
    write("pilot.csv", "id,nps", *(f"{i},{score}" for i, score in enumerate(scores)))
    results, _ = run(study([{"id": "nps", "text": "?", "type": "nps"}]), "out")
    found = results.summary["questions"]["nps"]
    assert found["real"]["nps"]["estimate"] == 47.5
    assert found["nps"]["estimate"] == pytest.approx(47.5, abs=6)
