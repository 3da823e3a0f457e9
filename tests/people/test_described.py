import contextlib
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import townhall
from tests.support import read_csv, varied
from townhall.api.drawing import draw
from townhall.cli import app
from townhall.people import Population, gather
from townhall.people.conditions import matches

NURSES = {"describe": "nurses in rural Ohio, a third under 30", "sample": 12}
PIECES = [
    *(",", ",", ",", "and", "(", "half", "a third", "0%", "150%", "1/0", "2", "none", "all"),
    *("the rest", "women", "men", "under 30", "over 99", "aged 40 to 20", "10-12", "65+"),
    *("retired", "students", "age", "group", "name", "{x}", "of them", "mostly", "名"),
]


def plan(text, sample=12, seed=0, **settings):
    return gather(Population(describe=text, sample=sample, **settings), seed)


def having(people, trait, condition):
    return sum(matches(condition, person.traits[trait]) for person in people)


def writer(request):
    if request.path[0] != "casting":
        return varied(request)
    return (
        f"Name: {''.join(chr(97 + int(d)) for d in str(request.seed))} X\nLife: {varied(request)}"
    )


def cast(people, script=writer, **options):
    model = townhall.ScriptedModel(script)
    return draw(people, model=model, quiet=True, **options).people, model.requests


@pytest.mark.parametrize(
    ("text", "group", "counts"),
    [
        ("nurses in Ohio, a third under 30", "nurses in Ohio", {("age", "under 30"): 4}),
        ("cooks aged 25 to 40, 75% women", "cooks", {("age", "25-40"): 12, ("sex", "Male"): 3}),
        ("12 cooks: 2 men and about a quarter over 55", "cooks", {("age", "> 55"): 3}),
        ("cooks in St. Louis, where half work nights.", "cooks in St. Louis", {}),
        ("cooks (one in four immigrants; men: 25%)", "cooks", {("immigrants", "Yes"): 3}),
        ("cooks 25% women 50% under the age of 30", "cooks", {("age", "< 30"): 6}),
        ("voters, half Democrats, 1/4 Republicans", "voters", {("party", "Republicans"): 3}),
        ("cooks, a third on days, the rest on nights", "cooks", {("kind", "on nights"): 8}),
        ("women in their thirties", "women", {("age", "30-39"): 12, ("sex", "Female"): 12}),
        ("doctors who treat women", "doctors who treat women", {("sex", "Male"): 6}),
        ("parents of children under 16", "parents of children under 16", {("age", "25+"): 12}),
        ("cooks with over 20 staff", "cooks with over 20 staff", {}),
        ("third-grade teachers, all women", "third-grade teachers", {("sex", "Female"): 12}),
        ("3 women and 9 men", "people", {("sex", "Female"): 3}),
    ],
)
def test_what_a_description_states_is_met_exactly(text, group, counts):
    panel = plan(text)
    assert {person.traits["group"] for person in panel.people} == {group}
    assert {wanted: having(panel.people, *wanted) for wanted in counts} == counts
    assert len(panel.notes) == 1


@pytest.mark.parametrize(
    "clause",
    [
        *("mostly women", "more than half women", "a third of the women under 30"),
        *("60% women under 30", "a 70/30 split", "a few managers", "3 managers"),
        "the rest retired",
    ],
)
def test_a_share_that_cannot_be_read_is_said(clause):
    panel = plan(f"nurses, half under 40, {clause}")
    assert f"“{clause}”" in panel.notes[-1]
    assert having(panel.people, "sex", "Female") == 6


@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_words_give_people_or_an_input_error(words):
    with contextlib.suppress(townhall.InputError):
        assert len(plan(" ".join(["cooks", *words]), sample=3).people) == 3


@given(st.integers(0, 2**32))
def test_traits_suit_each_other_and_the_shares_still_hold(seed):
    text = "Floridians, a third under 30, half retired, a quarter mothers, 50% men"
    people = plan(text, 24, seed).people
    assert having(people, "age", "under 30") == 8
    assert having(people, "sex", "Male") == 12
    assert having([p for p in people if p.traits["retired"] == "Yes"], "age", "60+") == 12
    assert having([p for p in people if p.traits["mothers"] == "Yes"], "sex", "Female") == 6


def test_settings_win_over_the_words():
    quotas = {"age": {"60+": "1/2"}, "gender": {"women": "1/4"}}
    people = plan("cooks, all men, a third under 30", quotas=quotas, traits={"pet": "cat"}).people
    assert list(people[0].traits) == ["group", "age", "gender", "pet"]
    assert having(people, "age", "60+") == 6
    assert having(people, "gender", "Male") == 9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cooks, 70% women, 50% men", "add up to 120%"),
        ("cooks aged 20 to 30, half over 60", "nobody can be both"),
        ("cooks, half under 40, a quarter under 30", "is in both"),
        ("cooks, half aged 40 to 20", "not a range of ages"),
        ("cooks, 20 women", "more than the sample"),
    ],
)
def test_words_that_cannot_be_true_are_refused(text, message):
    with pytest.raises(townhall.InputError, match=message):
        plan(text)


@pytest.mark.parametrize(
    ("reply", "is_kept"),
    [
        ("Name: Jo Day\nLife: She has 30 years of service.", False),
        ("Name: Jo Day\nLife: Two decades on the ward have tired her.", False),
        ("Name: Jo Day\nLife: Jo, a 51-year-old nurse, knits.", False),
        ("Name: Jo Day\nLife: Spoils her grandchildren.", False),
        ("Name: Jo Day\nLife: He fishes.", False),
        ("Name: Jo Day\nLife: Jo is a proud father.", False),
        ("Name: Robert Day\nLife: Fishes.", False),
        ("Name: Jo Day", False),
        ("Name: Owen Pratt\nLife: Fishes.", False),
        ("Name: J. D. Day\nLife: Fishes.", False),
        ("Name: Jo Day\nGroup: nurses", False),
        ("Name: Jo Day\nLife: Retired from the hospital.", False),
        ("**Name:** Jo Day\n\n**Life:** Minds a brother and his 40-year-old truck.", True),
        ("Name: Jo Day, 24, has nursed for three years near a retired aunt.", True),
    ],
)
def test_a_life_must_agree_with_the_traits(reply, is_kept):
    wanted = {"describe": "nurses", "traits": {"age": 24, "sex": "Female"}, "sample": 1}
    good = "Name: Jo Day\nLife: Bakes."
    (person,), _ = cast(wanted, lambda request: good if "last reply" in request.text else reply)
    assert person.name == "Jo Day"
    assert (person.background != "Bakes.") == is_kept


def test_near_duplicates_are_written_again_and_never_kept():
    def dull(request):
        if request.path[2] != "take 1" and request.path[1] != "5":
            return writer(request)
        return f"Name: Lee Day\nLife: Loves gardening, quilting, church suppers, {request.seed}."

    people, _ = cast(NURSES, dull)
    assert len({person.name for person in people}) == 12
    assert [p.id for p in people if "quilting" in p.background] == ["1"]
    assert [p.id for p in people if not p.background] == ["5"]
    assert cast(NURSES, dull, concurrency=1, out="other")[0] == people


def test_colour_is_journaled_budgeted_and_kept_when_the_sample_grows():
    with pytest.raises(townhall.ModelError, match="same command continues"):
        cast(NURSES, max_calls=5)
    people, requests = cast(NURSES)
    assert len(requests) == 7
    assert len({re.sub(r"(age|sex): .*", "", request.text) for request in requests}) == 7
    assert cast(NURSES, offline=True) == (people, [])
    more, requests = cast(NURSES | {"sample": 18})
    assert more[:12] == people
    assert len(requests) == 6


def test_a_study_waits_for_its_people_and_then_plays_them():
    study = townhall.Survey(people=NURSES, questions=[{"text": "Tea?", "options": ["Yes", "No"]}])
    model = townhall.ScriptedModel(writer)
    options = {"model": model, "out": "out", "quiet": True}
    assert not townhall.run(study, max_calls=3, **options).complete
    assert {request.path[0] for request in model.requests} == {"casting"}
    assert townhall.run(study, **options).complete
    rows = read_csv("out/answers.csv")
    assert [(r["name"], r["background"]) for r in rows] == [
        (person.name, person.background) for person in cast(NURSES)[0]
    ]
    assert all(any(r["background"] in q.text for q in model.requests[12:]) for r in rows)
    with pytest.raises(townhall.InputError, match="Did you mean 'age'"):
        townhall.Survey(people=NURSES, questions=["Why?"], by=["agee"]).prepare_and_check(0)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_saved_people_load_as_they_were(name):
    traits = {"job": ["=cook", 'a "chef", Köln'], "goals": "Rest", "zip": "01067"}
    wanted = NURSES | {"traits": traits, "rake": {"sex": {"Female": "90%"}}}
    drawn = draw(wanted, model=townhall.ScriptedModel(writer), quiet=True)
    drawn.save(name)
    assert draw({"file": name, "weight": "weight"}).people == drawn.people
    assert drawn.profile().query("value == 'Female'")["share"].item() == pytest.approx(0.9)
    with pytest.raises(townhall.InputError, match="would overwrite"):
        draw(name).save(name)


def test_the_command_draws_profiles_and_saves():
    Path("s.yaml").write_text("people: {population: us-adults, sample: 9, columns: [age, sex]}")
    flags = ["--sample", "40", "--where", "age>=65", "--quota", "sex=Male:1/4", "--save", "a.csv"]
    done = CliRunner().invoke(app, ["people", "s.yaml", *flags])
    assert re.search(r"Male +10 +25.0% +25.0% +\+0.0", done.output), done.exception
    rows = read_csv("a.csv")
    assert Counter((row["sex"], int(row["age"]) >= 65) for row in rows) == {
        ("Male", True): 10,
        ("Female", True): 30,
    }
    assert not Path("runs").exists()


def test_a_name_that_the_study_gives_is_kept():
    people, _ = cast({"describe": "cooks", "traits": {"name": ["Ada", "Bo"]}, "sample": 2})
    assert sorted(person.name for person in people if person.background) == ["Ada", "Bo"]
