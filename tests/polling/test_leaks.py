"""A column that gives real answers away is kept from the model."""

import asyncio
import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest

import townhall
from tests.support import run, survey
from townhall.analysis.leaks import LeakCandidate
from townhall.core.text import digest
from townhall.learning.recipes.survey import SurveyRecipe

pytestmark = pytest.mark.usefixtures("no_charts")

YES_NO = ["Yes", "No"]
QUESTIONS = [
    {"id": "retail", "text": "Do you work in retail?", "options": YES_NO},
    *({"id": name, "text": f"Do you like {name}?", "options": YES_NO} for name in ("tea", "jam")),
]


def write(name, rows):
    with Path(name).open("w", newline="") as stream:
        table = csv.DictWriter(stream, list(rows[0]))
        table.writeheader()
        table.writerows(rows)


def workers(number=200):
    rng, rows = random.Random(0), []
    for id_ in range(number):
        retail = rng.random() < 0.3
        answers = {
            "retail": YES_NO[not retail],
            "tea": rng.choice(YES_NO),
            "jam": rng.choice(YES_NO),
        }
        store = rng.choice(["Grocer", "Chemist"]) if retail else ""
        rows.append({"id": id_, "sex": rng.choice("FM"), "store": store, **answers})
    return rows


def spy(request):
    """It only looks for the follow-up."""
    return "Yes" if "store:" in request.text else "No"


def backtest(**settings):
    write("people.csv", workers())
    people = {"file": "people.csv", "columns": ["sex", "store"], "sample": 10}
    return townhall.Backtest(people=people, questions=QUESTIONS, asking="probabilities", **settings)


@pytest.mark.parametrize("by", [[], ["store", "sex"]])
def test_a_backtest_hides_a_follow_up_and_says_so(by):
    study = backtest(by=by)
    results, requests = run(study, "out", lambda r: spy(r) if r.options else "Reworded?")
    said = "which all but gives away the answers to retail"
    assert not any("store" in request.text for request in requests)
    assert any("sex: " in request.text for request in requests)
    assert results.summary["hidden"] == {"store": ["retail"]}
    assert said in " ".join(study.prepare_and_check(0).notes)
    assert said in Path("out/report.html").read_text("utf-8")


def test_a_model_is_not_trained_on_a_follow_up():
    rows = [
        row | {f"q{n}": YES_NO[digest(row["id"], n)[0] % 2] for n in range(3)} for row in workers()
    ]
    more = [{"id": f"q{n}", "text": f"Number {n}?", "options": YES_NO} for n in range(3)]
    write("people.csv", rows)
    people = {"file": "people.csv", "columns": ["sex", "store"]}
    study = townhall.Backtest(people=people, questions=[*QUESTIONS, *more])
    recipe = SurveyRecipe(study=study, hold_out=["q0", "q1", "q2"], seed=0)
    lessons = asyncio.run(recipe.material(None, 0)).lessons
    prompts = {example.request.text for lesson in lessons for example in lesson}
    assert any("sex: " in prompt for prompt in prompts)
    assert not any("store" in prompt for prompt in prompts)


LEAKS = {
    "a follow-up": lambda answer, rng: rng.choice("abc") if answer == 0 else "",
    "free text": lambda answer, rng: f"w{rng.random()}" if answer == 0 else "",
    "not asked": lambda answer, rng: f"w{rng.random()}" if answer == 0 else "nicht gefragt",
    "often skipped": lambda answer, rng: "why" if answer == 0 and rng.random() < 0.4 else "N/A",
    "for two answers": lambda answer, rng: rng.choice("abcd") if answer < 2 else "",
    "a recoding": lambda answer, rng: "aabb"[answer],
    "a copy with slips": lambda answer, rng: str(answer if rng.random() < 0.93 else 0),
    "a finer version": lambda answer, rng: f"town{answer}{rng.randrange(6)}",
    "an amount": lambda answer, rng: f"{answer * 10 + rng.random() * 10:.2f}",
    "none or some": lambda answer, rng: str(rng.randrange(1, 900) if answer == 3 else 0),
    "one of several picks": lambda answer, rng: f"x{rng.random()}" + ";Bus" * (answer == 1),
}
TRAITS = {
    "unrelated": lambda answer, rng: rng.choice("abcdefgh"),
    "a good predictor": lambda answer, rng: "ab"[(answer < 2) == (rng.random() < 0.82)],
    "a related amount": lambda answer, rng: f"{answer + rng.gauss(0, 1.2):.2f}",
    "unique": lambda answer, rng: f"w{rng.random()}",
    "often blank": lambda answer, rng: rng.choice(["a", "", "", ""]),
    "always blank": lambda answer, rng: "",
}


def gives_away(cell, people, seed):
    rng = random.Random(seed)
    answers = [rng.randrange(4) for _ in range(people)]
    column = LeakCandidate([*(cell(answer, rng) for answer in answers), "unasked"])
    return column.gives_away(np.array([*answers, -1]))


@pytest.mark.parametrize("kind", LEAKS)
@pytest.mark.parametrize("people", [200, 1000])
def test_what_all_but_gives_the_answer_is_found(kind, people):
    assert all(gives_away(LEAKS[kind], people, seed) for seed in range(5))


@pytest.mark.parametrize("kind", TRAITS)
@pytest.mark.parametrize("people", [60, 1000])
def test_an_honest_trait_is_kept(kind, people):
    assert not any(gives_away(TRAITS[kind], people, seed) for seed in range(5))


def test_a_verdict_from_before_the_check_for_leaks_is_not_passed_on(tmp_path):
    model = run(survey(), "first")[0].summary["simulated_by"]
    verdict = {"words": "worth about 150 real respondents", "tested_on": "a leak", "worth": 150}
    verdict |= {"questions": 9, "people": 30, "distance": 0.01, "uniform": 0.3, "way": {}}
    folder = tmp_path / "cache" / "verdicts"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{digest(model).hex()}.json").write_text(json.dumps({model: verdict}))
    assert run(survey(), "second")[0].summary["verdict"] is None


def calibrated(everyone_has_a_store, **settings):
    """The first 80 are the pilot, in the people's own table. Give the true share too."""
    rows = workers(400)
    truth = np.mean([row["retail"] == "Yes" for row in rows])
    for row in rows[80:]:
        row.update(retail="", store=row["store"] if everyone_has_a_store else "")
    write("people.csv", rows)
    people = {"file": "people.csv", "columns": ["sex", "store"]}
    settings |= {"questions": QUESTIONS[:1], "observed": "people.csv"}
    return townhall.Survey(people=people, **settings), truth


@pytest.mark.parametrize("everyone_has_it", [False, True])
def test_a_calibrated_survey_tells_a_follow_up_only_if_everyone_has_it(everyone_has_it):
    study, truth = calibrated(everyone_has_it)
    results, requests = run(study, "out", spy)
    yes = results.summary["questions"]["retail"]["options"]["Yes"]
    assert yes["low"] < truth < yes["high"]
    assert any("store" in request.text for request in requests) == everyone_has_it


def test_a_breakdown_by_a_column_that_only_the_pilot_has_is_refused():
    with pytest.raises(townhall.InputError, match="outside the pilot have a value for 'store'"):
        run(calibrated(False, by=["store"])[0], "out", spy)


@pytest.mark.parametrize(
    ("owners_word", "hidden"), [("自動車", {"diary": ["retail"]}), ("電車", {})]
)
def test_a_backtest_finds_a_clue_in_text_without_spaces(owners_word, hidden):
    rng, rows = random.Random(1), workers(80)
    for row in rows:
        start, end = ("".join(rng.sample("朝昼夜山川海町村駅店", 3)) for _ in range(2))
        row["diary"] = f"{start}は{owners_word if row['retail'] == 'Yes' else '電車'}で{end}へ行く"
    write("people.csv", rows)
    people = {"file": "people.csv", "columns": ["sex", "diary"], "sample": 4}
    study = townhall.Backtest(people=people, questions=QUESTIONS, asking="probabilities")
    results, _ = run(study, "out")
    assert results.summary["hidden"] == hidden
