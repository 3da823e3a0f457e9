"""A price such as `1.290 €` is settled by its currency or by the prices beside it."""

import pytest

import townhall
from tests.support import run
from townhall.journal import read_revision
from townhall.trials.events import Offered


def experiment(prices):
    return townhall.Experiment(people=[{"age": 30}], product="A kettle", prices=prices)


@pytest.mark.parametrize(
    "prices",
    [["980円", "1,980円", "2,980円"], ["990 €", "1.290 €", "1.990 €"], ["1.799 €", "1.85 €"]],
)
def test_prices_are_in_their_true_order(prices):
    results, _ = run(experiment(prices[::-1]), "run")
    offers = read_revision(results.folder).all(Offered)
    assert [offer.text for offer in offers] == prices


def test_prices_that_nothing_settles_are_refused():
    with pytest.raises(townhall.InputError, match="could be 1290 or about 1"):
        experiment(["1.290 €", "1.990 €"])
