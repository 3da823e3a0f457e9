import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from townhall.analysis.choices import fit_utilities
from townhall.analysis.contrasts import mean_scores
from townhall.analysis.ridge_ranker import RidgeRanker, blend
from townhall.analysis.variety import find_near_duplicates, variety
from townhall.trials.comparison import MARGIN

SEEDS = st.integers(0, 10_000)


@pytest.mark.parametrize(("people", "things"), [(3, 2), (8, 2), (40, 2), (12, 5)])
def test_equal_things_seldom_get_a_winner(people, things):
    def wins(seed):
        rng = np.random.default_rng(seed)
        scores = mean_scores(rng.integers(0, 9, (people, things)) / 8, rng.uniform(1, 2, people))
        return len(scores.contenders(MARGIN)) == 1

    assert sum(map(wins, range(500))) <= 30


def test_a_lead_is_a_paired_t_interval():
    scores = mean_scores([[0.5, 0.3], [0.9, 0.8], [0.4, 0.1], [0.6, 0.4]], np.ones(4))
    lead, margin = scores.lead(0, 1), 3.1824463 * np.std([0.2, 0.1, 0.3, 0.2], ddof=1) / 2
    assert (lead.low, lead.high) == pytest.approx((0.2 - margin, 0.2 + margin))
    assert scores.contenders(MARGIN) == [0]


def test_neither_two_people_nor_a_unanimous_hair_make_a_winner():
    assert mean_scores([[1, 0]] * 2, np.ones(2)).contenders(MARGIN) == [0, 1]
    assert mean_scores([[0.51, 0.5]] * 999, np.ones(999)).contenders(MARGIN) == [0, 1]


def choices(rng, true, people, tasks, spread=0.0):
    owners = np.repeat(np.arange(people), tasks)
    own = true + spread * rng.normal(size=(people, len(true)))
    parts = np.array([rng.choice(len(true), 3, replace=False) for _ in owners])
    signs = rng.choice([-1.0, 1.0], len(owners))
    odds = np.exp(own[owners[:, None], parts] * signs[:, None] + [0.7, 0, 0])
    return parts[..., None], odds / odds.sum(axis=1, keepdims=True), signs, owners


@given(SEEDS)
def test_exact_probabilities_give_the_worths_back(seed):
    rng = np.random.default_rng(seed)
    true = rng.normal(size=5)
    fit = fit_utilities(*choices(rng, true, 8, 10), rng.uniform(1, 3, 8), 5).centred()
    for at, worth in enumerate(true - true.mean()):
        assert fit.estimate(at).low <= worth <= fit.estimate(at).high
        assert fit.values[at] == pytest.approx(worth, abs=0.15)


def test_many_tasks_from_a_few_people_with_tastes_of_their_own_prove_nothing():
    def wins(seed):
        picks = choices(np.random.default_rng(seed), np.zeros(3), 6, 40, spread=1.0)
        lead = fit_utilities(*picks, np.ones(6), 3).lead(0, 1)
        return lead.low > 0 or lead.high < 0

    assert sum(map(wins, range(100))) <= 10


def past(rng, effect):
    words = [f"word{n}" for n in range(60)]
    texts = [" ".join(rng.choice(words, 6)) + " free" * rng.integers(2) for _ in range(400)]
    tests = np.repeat(np.arange(200), 2)
    results = [effect * ("free" in text) for text in texts] + rng.normal(size=400)
    results += 50 * rng.normal(size=200)[tests]
    return RidgeRanker(texts, rng.normal(size=(400, 8)), tests), results, np.arange(200) % 10


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0.4, 0.6), (4, 0.68, 0.85)])
def test_past_tests_teach_what_is_there_and_no_more(effect, least, most):
    learner, results, folds = past(np.random.default_rng(1), effect)
    scores = learner.held_out(results, np.ones(400), folds)
    right = np.diff(scores.reshape(-1, 2)) * np.diff(results.reshape(-1, 2)) > 0
    assert least < right.mean() < most


def test_a_tests_own_result_does_not_move_its_score():
    learner, results, folds = past(np.random.default_rng(1), 1)
    before = learner.held_out(results, np.ones(400), folds)
    results[0] += 100
    after = learner.held_out(results, np.r_[9.0, np.ones(399)], folds)
    assert after[:2] == pytest.approx(before[:2])
    assert after[2:4] != pytest.approx(before[2:4])


def test_a_panel_earns_its_say():
    leads = np.random.default_rng(0).normal(0.3, 1, 300)
    assert blend(leads, leads[:40], -np.ones(40)).panel == 0
    good = blend(leads, leads[:40], np.ones(40))
    assert (good.held_out > 0).mean() > (leads[:40] > 0).mean() + 0.2


@given(st.lists(st.integers(0, 30), min_size=1, max_size=40))
def test_exactly_the_repeats_are_duplicates(kinds):
    found = find_near_duplicates([f"text {kind}" for kind in kinds], np.eye(31)[kinds])
    assert found == [at for at, kind in enumerate(kinds) if kind in kinds[:at]]


def test_a_copy_with_one_word_changed_is_a_duplicate_whatever_its_embedding():
    text = "the parcel came late and the eggs in it were all broken again"
    assert find_near_duplicates([text, "Fine.", text.replace("again", "too")], np.eye(3)) == [2]


@given(st.integers(1, 12), st.integers(2, 4))
def test_variety_counts_the_unrelated_texts(kinds, copies):
    assert variety(["a b"] * kinds * copies, np.eye(20)[[*range(kinds)] * copies]).distinct == (
        pytest.approx(kinds)
    )
