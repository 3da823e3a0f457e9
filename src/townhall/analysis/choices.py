"""Estimate the utility of each item from people's choices, with a multinomial logit."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from townhall.analysis.contrasts import Scores
from townhall.analysis.shares import Array, effective_size

_PRECISION = 0.04
"""The precision of a weak prior. It keeps the worth of a thing that is always picked finite."""
_STEPS = 60


def fit_utilities(
    parts: NDArray[np.intp],
    picks: Array,
    signs: Array,
    owners: NDArray[np.intp],
    weights: ArrayLike,
    things: int,
) -> Scores:
    """Return each item's utility, in log-odds.

    `parts[task, place]` holds the things that made up the option at that place, and `picks[task,
    place]` its probability. A task's sign is -1 if the worst was asked for. `owners` holds each
    task's person. The pull of each place is fitted too, and left out. The intervals come from
    leaving out one person at a time, since their picks go together.
    """
    tasks, places, _ = parts.shape
    slot = things + np.arange(places) + np.where(signs[:, None] < 0, places, 0)
    columns = np.concatenate([parts, slot[..., None]], axis=2)
    signed = np.ones(columns.shape)
    signed[..., :-1] = signs[:, None, None]
    size, present = things + 2 * places, np.unique(owners)
    person_weights = np.asarray(weights, float)
    task_weights = person_weights[owners] / person_weights[present].mean()

    def chances(beta: Array) -> Array:
        utility = (beta[columns] * signed).sum(axis=2)
        odds: Array = np.exp(utility - utility.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def slopes(fitted: Array, batch: NDArray[np.intp]) -> tuple[Array, Array]:
        """Return the gradient and the curvature of some tasks' log-likelihood."""
        rows = np.zeros((len(batch), places, size))
        np.put_along_axis(rows, columns[batch], signed[batch], axis=2)
        rows -= (fitted[batch, :, None] * rows).sum(axis=1, keepdims=True)
        flat, weight = rows.reshape(-1, size), task_weights[batch, None]
        gradient = flat.T @ (weight * picks[batch]).ravel()
        curvature = (flat.T * (weight * fitted[batch]).ravel()) @ flat
        return gradient, curvature

    def loss(beta: Array) -> float:
        fit = task_weights @ (picks * np.log(chances(beta) + 1e-300)).sum(axis=1)
        return float(_PRECISION / 2 * beta @ beta - fit)

    beta = np.zeros(size)
    for _ in range(_STEPS):
        fitted, gradient, curvature = chances(beta), -_PRECISION * beta, _PRECISION * np.eye(size)
        for block in np.array_split(np.arange(tasks), tasks // 2000 + 1):
            slope, curve = slopes(fitted, block)
            gradient, curvature = gradient + slope, curvature + curve
        step, before = np.linalg.solve(curvature, gradient), loss(beta)
        while np.abs(step).max() > 1e-7 and loss(beta + step) > before:
            step /= 2
        if np.abs(step).max() <= 1e-7:
            break
        beta = beta + step

    # The last row is the prior's pull, so that the intervals allow for it.
    influence = [np.linalg.solve(curvature, _PRECISION * beta)]
    order = np.argsort(owners, kind="stable")
    for batch in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        slope, curve = slopes(fitted, batch)
        influence.append(np.linalg.solve(curvature - curve, slope))
    seen = np.isin(np.arange(things), parts)
    return Scores(
        np.where(seen, beta[:things], np.nan),
        np.array(influence[::-1])[:, :things],
        np.full(things, effective_size(person_weights[present])),
    )
