"""What matters in a conjoint is worked out for each person, and then averaged."""

import math
import random
from pathlib import Path

import pytest

import townhall
from tests.support import run

pytestmark = pytest.mark.usefixtures("no_charts")

ATTRIBUTES = {"colour": ["pink", "black"], "price": ["low", "high"], "box": list("vwxyz")}


def conjoint(number=40, weights=(1, 1)):
    people = [{"sex": "FM"[i % 2], "n": i, "weight": weights[i % 2]} for i in range(number)]
    return townhall.Experiment(people=people, attributes=ATTRIBUTES, reasons=0)


def chooser(women, men, *, drawn=False):
    """Each has the worth of pink, and that of a low price. Nobody cares for the box."""

    def script(request):
        pink, cheap = women if "sex: F" in request.text else men
        odds = {
            it: math.exp(pink * ("pink" in it) + cheap * ("low" in it)) for it in request.options
        }
        return random.Random(request.seed).choices([*odds], [*odds.values()])[0] if drawn else odds

    return script


def importance(results):
    return [results.summary["attributes"][name]["importance"] for name in ATTRIBUTES]


@pytest.mark.parametrize("strength", [0.3, 1])
def test_opposite_tastes_do_not_cancel_out(strength):
    script = chooser((3 * strength, strength), (-3 * strength, strength))
    results, _ = run(conjoint(), "out", script)
    assert importance(results) == pytest.approx([0.75, 0.25, 0], abs=0.02)
    assert results.summary["attributes"]["colour"]["favourites"] == {"pink": 0.5, "black": 0.5}
    assert results.summary["attributes"]["price"]["favourites"] is None
    assert "Tastes differ" in Path("out/report.html").read_text("utf-8")


def test_chance_in_drawn_answers_does_not_pass_for_taste():
    results, _ = run(conjoint(80), "out", chooser((3, 1), (-3, 1), drawn=True))
    assert importance(results) == pytest.approx([0.75, 0.25, 0], abs=0.12)


def test_people_count_by_their_weight_and_not_by_how_strongly_they_feel():
    results, _ = run(conjoint(weights=(3, 1)), "out", chooser((1, 0), (0, 4)))
    assert importance(results) == pytest.approx([0.75, 0.25, 0], abs=0.03)


def test_a_split_alone_is_not_called_noise():
    results, _ = run(conjoint(), "out", chooser((3, 0), (-3, 0)))
    assert importance(results)[0] > 0.95
    assert results.summary["warnings"] == []


def test_choices_at_random_are_called_noise():
    results, _ = run(conjoint(), "out", chooser((0, 0), (0, 0), drawn=True))
    assert "the importances are noise" in results.summary["warnings"][0]


def test_one_person_is_enough():
    results, _ = run(conjoint(1), "out", chooser((3, 1), (0, 0)))
    assert importance(results) == pytest.approx([0.75, 0.25, 0], abs=0.05)
