"""What each level of a conjoint is worth to each person: a hierarchical logit.

A person's worths are everyone's mean plus a deviation of their own. How far people deviate on
each attribute, and how noisy their answers are, is learned from all of them together (empirical
Bayes, by penalised quasi-likelihood). So where people agree, chance in one person's few tasks does
not pass for taste, and where they disagree, their tastes do not cancel out.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from townhall.analysis.shares import Array

_ROUNDS = 25
_VARIANCE_BOUNDS = (1e-6, 25.0)
"""Bounds on the variance of worths between people, in squared log-odds."""
_LEAST_NOISE = 0.01
"""The least noise, relative to that of drawn answers. Probabilities can fit a logit exactly."""
_MEAN_PRECISION = 0.04
"""The precision of a weak prior, which keeps the worth of a level that is always picked finite."""
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class PersonalWorths:
    """Each person's part-worths in a conjoint, and how far people disagree."""

    worths: Array
    """A row for each person and a column for each level, in log-odds."""
    disagreement: Array
    """For each attribute, how surely people differ on it, in standard errors."""


def personal_worths(
    shown: NDArray[np.intp], picks: Array, attribute_of: NDArray[np.intp]
) -> PersonalWorths:
    """Fit each person's worths.

    `shown[person, task, place]` holds the levels of the product at that place, and
    `picks[person, task, place]` its probability, which is 0 throughout for an unanswered task.
    `attribute_of` numbers each level's attribute. The pull of each place is fitted as one more
    attribute, and left out.
    """
    people, tasks, places, attributes = shown.shape
    levels = len(attribute_of)
    slots = np.broadcast_to(levels + np.arange(places)[:, None], (people, tasks, places, 1))
    columns = np.concatenate([shown, slots], axis=3)
    group_of = np.append(attribute_of, np.full(places, attributes))
    size = len(group_of)
    blocks = people * size * max(size, tasks * places) // _CELLS_AT_ONCE + 1
    observations = picks.sum() * (places - 1)
    # A drawn answer has a logit's full noise, however well a person's few tasks can be fitted.
    least_noise = max(np.count_nonzero(picks == 1) / picks.sum(), _LEAST_NOISE)

    mean, worths = np.zeros(size), np.zeros((people, size))
    variances, noise = np.ones(attributes + 1), 1.0
    for _ in range(_ROUNDS):
        precision, covariance = 1 / variances[group_of], np.zeros((size, size))
        for block in np.array_split(np.arange(people), min(blocks, people)):
            posterior = _Posterior(columns[block], picks[block], mean, precision, noise)
            worths[block], covariances = posterior.step_from(worths[block])
            covariance += covariances.sum(axis=0)
        deviations = worths - mean
        information = people * np.diag(precision) - precision[:, None] * covariance * precision
        shift = np.linalg.solve(
            information + _MEAN_PRECISION * np.eye(size),
            precision * deviations.sum(axis=0) - _MEAN_PRECISION * mean,
        )
        # Where a person's answers say little, their worths follow the mean.
        worths += covariance @ (precision * shift) / people
        mean += shift
        # How many worths the answers settle, rather than the prior (MacKay's update).
        settled = np.bincount(group_of, people - precision * np.diag(covariance))
        squares = np.bincount(group_of, ((worths - mean) ** 2).sum(axis=0))
        variances = np.clip(squares / np.maximum(settled, 1e-9), *_VARIANCE_BOUNDS)
        fitted = np.exp(_log_chances(columns, worths)) * picks.sum(axis=2, keepdims=True)
        misfit = ((picks - fitted) ** 2 / np.maximum(fitted, 1e-6)).sum()  # Pearson's.
        noise = float(np.clip(misfit / max(observations - settled.sum(), 1), least_noise, 1))

    free = people * (np.bincount(attribute_of) - 1)
    reliability = np.clip(settled[:attributes] / np.maximum(free, 1), 0, 1 - 1e-9)
    return PersonalWorths(worths[:, :levels], -np.log1p(-reliability) * np.sqrt(free / 2))


@dataclass(frozen=True)
class _Posterior:
    """Some people's answers, and what is expected of anyone's worths."""

    columns: NDArray[np.intp]
    picks: Array
    mean: Array
    precision: Array
    noise: float

    def step_from(self, worths: Array) -> tuple[Array, Array]:
        """Take one damped Newton step for each person. Return their worths and covariances."""
        people, size = worths.shape
        chances = np.exp(_log_chances(self.columns, worths))
        rows = np.zeros((*chances.shape, size))
        np.put_along_axis(rows, self.columns, 1.0, axis=3)
        rows -= (chances[..., None] * rows).sum(axis=2, keepdims=True)
        rows = rows.reshape(people, -1, size)
        expected = (chances * self.picks.sum(axis=2, keepdims=True)).reshape(people, -1, 1)
        curvature = rows.transpose(0, 2, 1) @ (expected * rows) / self.noise
        covariances = np.linalg.inv(curvature + np.diag(self.precision))
        slope = (self.picks.reshape(people, -1, 1) * rows).sum(axis=1) / self.noise
        slope -= self.precision * (worths - self.mean)
        step, before = (covariances @ slope[..., None])[..., 0], self._loss(worths)
        for _ in range(20):
            if not (worse := self._loss(worths + step) > before + 1e-9).any():
                break
            step[worse] /= 2
        return worths + step, covariances

    def _loss(self, worths: Array) -> Array:
        penalty: Array = (worths - self.mean) ** 2 @ self.precision / 2
        fit: Array = (self.picks * _log_chances(self.columns, worths)).sum(axis=(1, 2))
        return penalty - fit / self.noise


def _log_chances(columns: NDArray[np.intp], worths: Array) -> Array:
    utility = worths[np.arange(len(worths))[:, None, None, None], columns].sum(axis=3)
    logs: Array = utility - np.logaddexp.reduce(utility, axis=2, keepdims=True)
    return logs
