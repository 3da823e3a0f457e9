"""A best estimate of shares: a small sample's counts, drawn towards what was expected.

What was expected is a `base` that needs no model, plus some multiple of the model's `lean` away
from it. How far to follow the model, and how many answers the expectation is worth, are learned
from all the cases together (empirical Bayes over a grid of Dirichlet priors). A model that is
wrong is therefore ignored.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from townhall.analysis.shares import Array

OVERALL = (1.0, 3.0, 8.0, 20.0, 50.0)
"""How many answers an expectation of everyone's shares may be worth."""
WITHIN_GROUPS = (3.0, 12.0, 40.0, 80.0, 160.0)
"""The same for a group, whose base is everyone's shares. Most groups differ by a few points."""
_LEAN_MULTIPLES = (0.0, 0.5, 1.0, 1.5)
_PSEUDO_CASES = 3.0
"""Imaginary cases spread over the grid, so that one or two real ones do not decide everything."""
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True)
class Case:
    """One question's real counts, the shares expected without a model, and the model's lean."""

    counts: Array
    base: Array
    lean: Array


def best_estimates(cases: Sequence[Case], worths: Sequence[float]) -> list[Array]:
    """Return each case's posterior mean shares.

    `worths` lists the strengths of prior to weigh up, each as a number of answers.
    """
    if not cases:
        return []
    priors = [_priors(case, worths) for case in cases]
    fits = np.array(
        [
            _relative_likelihoods(case.counts, prior)
            for case, prior in zip(cases, priors, strict=True)
        ]
    )
    beliefs = fits / fits.sum(axis=1, keepdims=True)
    for _ in range(30):
        beliefs = fits * (beliefs.sum(axis=0) + _PSEUDO_CASES / fits.shape[1])
        beliefs /= beliefs.sum(axis=1, keepdims=True)
    posteriors = (prior + case.counts for case, prior in zip(cases, priors, strict=True))
    return [
        belief @ (posterior / posterior.sum(axis=1, keepdims=True))
        for belief, posterior in zip(beliefs, posteriors, strict=True)
    ]


def tilt_to_mean(shares: Array, positions: Array, mean: float) -> Array:
    """Move shares along a scale, keeping their shape as far as can be, to this mean."""
    under, over = -30.0, 30.0
    for _ in range(30):
        middle = (under + over) / 2
        moved: Array = np.maximum(shares, 1e-6) * np.exp(middle * positions)
        moved /= moved.sum()
        under, over = (under, middle) if moved @ positions > mean else (middle, over)
    return moved


def clip_to_bounds(shares: Array, low: Array, high: Array) -> Array:
    """Shift shares as little as will keep each in its bounds, with their sum still 1."""
    under, over = -1.0, 1.0
    for _ in range(50):
        middle = (under + over) / 2
        too_much = np.clip(shares + middle, low, high).sum() > 1
        under, over = (under, middle) if too_much else (middle, over)
    return np.clip(shares + under, low, high)


def _priors(case: Case, worths: Sequence[float]) -> Array:
    expected = np.maximum(case.base + np.outer(_LEAN_MULTIPLES, case.lean), case.base / 5 + 1e-6)
    expected /= expected.sum(axis=1, keepdims=True)
    return np.concatenate([worth * expected for worth in worths])


def _relative_likelihoods(counts: Array, priors: Array) -> Array:
    """Return the counts' likelihood under each prior, relative to the best."""
    totals = priors.sum(axis=1)
    logs = (_log_gamma(priors + counts) - _log_gamma(priors)).sum(axis=1)
    logs += _log_gamma(totals) - _log_gamma(totals + counts.sum())
    fit: Array = np.exp(logs - logs.max())
    return fit
