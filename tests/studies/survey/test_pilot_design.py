"""A pilot stands for the same population as the simulated people, whatever the design."""

import random
from pathlib import Path

import pytest

import townhall
from tests.support import run

pytestmark = pytest.mark.usefixtures("no_charts")

EVERYONE = range(1000)
BOOST = {"sample": 200, "quotas": {"tier": {"Gold": "50%", "Basic": "50%"}}}
BACK = {"rake": {"tier": {"Gold": "20%", "Basic": "80%"}}}
UP = {"rake": {"tier": {"Gold": "60%", "Basic": "40%"}}}


def is_gold(id_):
    return id_ % 5 == 0


def weight_of(id_):
    return 4 if is_gold(id_) else 1


def knowing(request):
    return {"Yes": 0.6, "No": 0.4} if "Gold" in request.text else {"Yes": 0.1, "No": 0.9}


def estimate(pilot, drawn=None, only_if=None, **people):
    """Gold customers say yes, and nobody else does. They are a fifth, or half by weight."""
    tiers = (
        f"{i},{'Gold' if is_gold(i) else 'Basic'},{'NS'[i % 2]},{weight_of(i)}" for i in EVERYONE
    )
    Path("people.csv").write_text("\n".join(["id,tier,region,w", *tiers]))
    answers = (f"{i},{'Yes' if is_gold(i) else 'No'}" for i in pilot)
    Path("pilot.csv").write_text("\n".join(["id,buy", *answers]))
    question = {"id": "buy", "text": "Buy?", "options": ["Yes", "No"], "only_if": only_if or {}}
    study = townhall.Survey(
        people={"file": "people.csv", "columns": ["tier", "region"], **people},
        questions=[question],
        observed="pilot.csv",
        drawn=drawn,
    )
    return run(study, "out", knowing)[0].summary


def pilot_of(gold, basic):
    rng = random.Random(0)
    golden, others = ([i for i in EVERYONE if is_gold(i) == side] for side in (True, False))
    return rng.sample(golden, gold) + rng.sample(others, basic)


def assert_finds(truth, summary):
    found = summary["questions"]["buy"]
    assert found["real"]["options"]["Yes"]["share"] == pytest.approx(truth, abs=0.01)
    assert found["options"]["Yes"]["share"] == pytest.approx(truth, abs=0.04)
    assert summary["pilot"]["warnings"] == []


@pytest.mark.parametrize(
    ("people", "truth"),
    [
        (BOOST | BACK, 0.2),
        (BOOST, 0.5),
        (BOOST | UP, 0.6),
        (BOOST | {"weight": "w"}, 0.8),
        (BOOST | BACK | {"weight": "w"}, 0.2),
        (BOOST | BACK | {"where": {"region": "N"}}, 0.2),
        (UP | {"sample": 200, "trim": 1.5}, 0.6),
    ],
)
def test_a_pilot_drawn_evenly_from_the_table(people, truth):
    assert_finds(truth, estimate(pilot_of(20, 80), **people))


@pytest.mark.parametrize(("people", "truth"), [(BOOST | BACK, 0.2), (BOOST, 0.5)])
def test_a_pilot_drawn_within_the_quotas(people, truth):
    assert_finds(truth, estimate(pilot_of(40, 40), **people))


@pytest.mark.parametrize("drawn", [None, "by weight"])
def test_a_pilot_drawn_by_weight_is_raked_too(drawn):
    summary = estimate(pilot_of(40, 40), drawn, weight="w", sample=200, **BACK)
    assert_finds(0.2, summary)
    assert summary["pilot"]["drawn"] == "by weight"


def test_a_question_behind_a_filter_is_weighted_by_the_design_too():
    summary = estimate(range(100), only_if={"region": "N"}, **BOOST, **BACK)
    assert_finds(0.2, summary)


def test_a_pilot_of_only_those_who_pass_a_filter_is_not_raked_to_everyone():
    pilot = [i for i in range(200) if i % 2 == 0]
    rake = {"rake": {"region": {"N": "30%", "S": "70%"}, **UP["rake"]}}
    assert_finds(0.6, estimate(pilot, only_if={"region": "N"}, **BOOST, **rake))


def test_real_answers_of_people_outside_the_quotas_do_not_count():
    summary = estimate(pilot_of(20, 80), sample=100, quotas={"tier": {"Gold": "100%"}})
    assert summary["questions"]["buy"]["real"]["options"]["Yes"]["share"] == 1
    assert summary["pilot"]["n"] == 20


def test_simulated_people_keep_to_the_quotas_though_the_pilot_takes_places():
    found = estimate(pilot_of(30, 120), **BOOST)["questions"]["buy"]["simulated"]
    assert found["options"]["Yes"]["share"] == pytest.approx((0.6 + 0.1) / 2, abs=0.001)


def test_a_pilot_that_misses_a_boosted_group_is_refused():
    with pytest.raises(townhall.InputError, match=r"nobody in the pilot has tier Gold.* 50%"):
        estimate(pilot_of(0, 12), **BOOST)


def test_a_pilot_of_everyone_simulated_stands_alone():
    assert_finds(0.5, estimate(pilot_of(20, 80), sample=10, quotas=BOOST["quotas"]))
