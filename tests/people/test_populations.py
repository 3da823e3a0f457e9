import random
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from townhall.core.inputs import NAMES_ONLY
from townhall.people import Population, builtin, gather
from townhall.people.shares import deal, read_shares

SEEDS = st.integers(0, 2**32)
COUNTS = st.lists(st.integers(0, 9), min_size=1, max_size=5).filter(sum)


def table(rows, header="age,sex,work,w"):
    Path("p.csv").write_text("\n".join([header, *(",".join(map(str, r)) for r in rows)]), "utf-8")
    return "p.csv"


@pytest.fixture
def town():
    rng = random.Random(0)
    ages = [rng.randrange(18, 86) for _ in range(600)]
    return table(
        (age, rng.choice("FMM"), "retired" if age > rng.gauss(63, 4) else "busy", rng.randint(1, 3))
        for age in ages
    )


def draw(seed=0, include=(), **settings):
    return gather(Population(**settings), seed, include=include)


def tally(panel, trait):
    return Counter(person.traits[trait] for person in panel.people)


def gaps(panel):
    return [abs(row.share - row.target) for row in panel.profile() if row.target is not None]


@given(COUNTS, st.integers(1, 60), SEEDS)
def test_a_deal_is_right_to_the_nearest_person_and_begins_with_a_smaller_whole_one(
    counts, size, seed
):
    shares = [Fraction(count, sum(counts)) for count in counts]
    dealt = deal(shares, size, seed)
    assert len(dealt) == size
    assert all(abs(dealt.count(group) - share * size) < 1 for group, share in enumerate(shares))
    assert deal(shares, sum(counts) + size, seed)[: sum(counts)] == deal(shares, sum(counts), seed)


@pytest.mark.parametrize(
    "written",
    [("25%", "75 %"), ("0.25", "0,75"), ("1/4", "three quarters"), ("1", "3"), ("1,000", "3,000")],
)
def test_shares_may_be_written_in_many_ways(written):
    assert read_shares(dict(zip("ab", written, strict=True))) == {"a": 0.25, "b": 0.75}


def test_a_template_meets_its_shares_and_keeps_its_traits_apart():
    traits = {"sex": {"Female": "50%"}, "plan": ["Free", "Paid"], "age": "20-59", "job": "cook"}
    traits["background"] = "A {job} on the {plan} plan."
    panel = draw(traits=traits, quotas={"age": {"under 30": "1/10"}}, sample=400)
    assert tally(panel, "sex") == {"Female": 200, "Male": 200}
    assert sum(int(age) < 30 for age in tally(panel, "age").elements()) == 40
    assert set(tally(panel, "age")) == set(map(str, range(20, 60)))
    pairs = Counter((person.traits["sex"], person.background) for person in panel.people)
    assert 80 < pairs["Male", "A cook on the Paid plan."] < 120


@given(st.integers(20, 120), st.integers(1, 3), SEEDS)
def test_quotas_that_some_of_the_people_meet_are_always_met(size, traits, seed):
    rng = random.Random(seed)
    rows = [[rng.choice("aabcd") for _ in range(traits)] for _ in range(size)]
    rows = [[value if rng.random() < 0.6 else row[0] for value in row] for row in rows]
    witness = rng.sample(rows, rng.randint(1, size))
    due = {trait: Counter(row[i] for row in witness) for i, trait in enumerate("xyz"[:traits])}
    quotas = {t: {v: f"{n}/{len(witness)}" for v, n in held.items()} for t, held in due.items()}
    panel = draw(seed, file=table(rows, ",".join(due)), quotas=quotas, sample=len(witness))
    assert {trait: tally(panel, trait) for trait in due} == due
    assert len({person.id for person in panel.people}) == len(witness)


def test_quotas_keep_traits_varying_together_and_a_larger_sample_keeps_most_people(town):
    quotas = {"age": {"under 45": "50%"}, "work": {"retired": "40%"}, "sex": {"F": "50%"}}
    small, large = (draw(file=town, quotas=quotas, sample=size) for size in (50, 100))
    assert max(gaps(small) + gaps(large)) < 1e-9
    assert min(int(p.traits["age"]) for p in large.people if p.traits["work"] == "retired") > 50
    assert sum(person in large.people for person in small.people) >= 48


def test_a_filter_may_use_a_column_that_is_not_told(town):
    panel = draw(file=town, columns=["age"], where={"Age": ["under 25", "80+"], "work": "not busy"})
    assert set(tally(panel, "age")) == set(map(str, range(80, 86)))
    assert panel.traits() == ["age"]


@given(st.integers(1, 30), st.sets(st.integers(1, 40).map(str)), SEEDS)
def test_those_included_take_the_last_places(size, include, seed):
    file = table([[n] for n in range(30)], "age")
    usual = [person.id for person in draw(seed, file=file, sample=30).people]
    needed = include.intersection(usual)
    start = max((n for n in range(31) if len(needed.union(usual[:n])) <= size), default=0)
    found = [person.id for person in draw(seed, include, file=file, sample=size).people]
    assert found[:start] == usual[:start]
    assert sorted(found) == sorted(needed.union(usual[:start]))


def test_raking_meets_every_margin_and_starts_from_the_weights_given(town):
    Path("m.csv").write_text(
        "Variable;Value;Share\nage_group;18-44;0,5\n;45+;0,5\ngender;F;60%\n;M;40%\npet;cat;1\n"
    )
    inline = {"age": {"18-44": 0.5}, "sex": {"F": 600, "M": 400}}
    plain, panel, same = (draw(file=town, weight="w", rake=r) for r in (None, "m.csv", inline))
    assert panel.people == same.people
    assert "passed over pet" in panel.notes[0]
    weights = [person.weight for person in panel.people]
    assert sum(p.weight for p in panel.people if p.traits["sex"] == "F") == pytest.approx(360, 1e-4)
    assert sum(p.weight for p in panel.people if int(p.traits["age"]) < 45) == pytest.approx(300)
    assert len({round(w / p.weight, 3) for w, p in zip(weights, plain.people, strict=True)}) == 4


def test_a_file_of_shares_may_have_more_values_than_the_people_but_not_other_names(town):
    Path("m.csv").write_text("variable,value,share\nsex,F,49\nsex,M,49\nsex,X,2\n")
    assert gaps(draw(file=town, rake="m.csv")) == pytest.approx([0.01, 0.01, 0.02], abs=1e-5)
    Path("m.csv").write_text("variable,value,share\nwork,busy,1/2\nwork,retiree,1/2\n")
    with pytest.raises(townhall.InputError, match="Did you mean 'retired'"):
        draw(file=town, rake="m.csv")


def test_raking_says_what_it_could_not_do(town):
    trimmed = draw(file=town, rake={"age": {"18-20": "50%"}}, trim=3)
    assert max(person.weight for person in trimmed.people) == pytest.approx(3, 1e-3)
    assert "did not settle" in trimmed.notes[0]
    empty = draw(file=town, rake={"age": {"under 18": "10%", "18+": "90%"}})
    assert "nobody has age under 18" in empty.notes[0]


def test_us_adults_have_their_shares_and_are_possible_people():
    panel = draw(population="us-adults", sample=10_000)
    assert len(gaps(panel)) > 130
    assert max(gaps(panel)) < 0.015
    people = [person.traits for person in panel.people]
    assert len({(p["state"], p["region"]) for p in people}) == len(
        builtin.shares("us-adults")["state"]
    )
    for p in people:
        assert {bool(p[t]) for t in ("occupation", "industry")} == {p["employment"] == "Employed"}
        assert (p["household_size"], p["children_in_household"]) != ("1", "Yes")
        assert p["education"] != "Doctoral degree" or int(p["age"]) >= 25
    working = Counter((int(p["age"]) >= 70, p["employment"] == "Employed") for p in people)
    assert working[True, True] < working[True, False] / 3
    assert working[False, True] > working[False, False] * 2
    assert draw(file="us-adults", sample=30).people == panel.people[:30]
    assert draw(1, population="US adults", sample=30).people != panel.people[:30]


def test_us_adults_can_be_narrowed():
    panel = draw(
        population="us-adults",
        columns={"gender": "sex", "state": "state"},
        where={"state": ["OH", "WY"], "employment": "Not in labor force"},
        quotas={"state": {"WY": 20, "OH": 20}, "sex": {"Male": "3/4"}},
        sample=40,
    )
    assert tally(panel, "state") + tally(panel, "gender") == {
        "WY": 20,
        "OH": 20,
        "Male": 30,
        "Female": 10,
    }


def test_the_source_is_stored_in_words_and_with_no_path(town):
    study = townhall.Discussion(
        people={"file": Path(town).resolve(), "where": {"sex": "F"}, "sample": 3}, topic="Tea?"
    )
    stored = study.model_dump(mode="json", context=NAMES_ONLY)["people"]
    assert stored["source"] == "Drawn at random from p.csv; only where sex is F."
    assert townhall.Discussion(**study.model_dump(mode="json")) == study


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("sample: 3", "line 3: say who the people are"),
        ("population: us-adult\n  sample: 3", "line 4: .*Did you mean 'us-adults'"),
        ("population: us-adults", "say how many"),
        ("file: p.csv\n  describe: cooks", "line 5: give file or describe"),
        ("file: p.csv\n  where: {sx: F}", "line 5: the people have no 'sx'. Did you mean 'sex'"),
        ("file: p.csv\n  where: {work: retird}", "line 5: .*Did you mean 'retired'"),
        ("file: p.csv\n  where: {work: retired, age: 20}", "nobody meets"),
        ("file: p.csv\n  sample: 9\n  quotas: {sex: {F: 70%, M: 70%}}", "line 6: .*up to 140%"),
        ("file: p.csv\n  sample: 9\n  quotas: {sex: {F: 60}}", "Did you mean 60%"),
        ("file: p.csv\n  sample: 9\n  quotas: {sex: {F: 4, M: 4}}", "not the sample"),
        ("file: p.csv\n  sample: 9\n  quotas: {sex: {F: lots}}", "'lots' is not a share"),
        ("file: p.csv\n  sample: 9\n  quotas: {sex: F}", "values with their shares"),
        ("file: p.csv\n  sample: 400\n  quotas: {sex: {F: 90%}}", "takes 360 people, and there"),
        ("file: p.csv\n  sample: 9\n  quotas: {age: {18-30: 0.5, 30+: 0.5}}", "'30' is in both"),
        (
            "file: p.csv\n  sample: 9\n  quotas: {age: {18-30: 2/3}, work: {retired: 2/3}}",
            "age and work together",
        ),
        ("file: p.csv\n  rake: p.csv", "needs variable, value and share"),
        ("file: p.csv\n  rake: ../m.csv", "line 5: .*outside the study's folder"),
        ("file: p.csv\n  fragments: [../f.json]", "outside the study's folder"),
        ("traits: {bio: 'A {jb}', job: cook}\n  sample: 2", "Did you mean 'job'"),
    ],
)
def test_a_mistake_names_its_line_and_remedy(settings, message, town):
    Path("s.yaml").write_text(f"kind: discussion\ntopic: Tea?\npeople:\n  {settings}\n", "utf-8")
    with pytest.raises(townhall.InputError, match=message):
        townhall.load_study("s.yaml").prepare_and_check(0)
