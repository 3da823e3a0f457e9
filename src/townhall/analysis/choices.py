"""What each thing is worth to people, from what they picked: the multinomial logit."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from townhall.analysis.contrasts import Scores
from townhall.analysis.shares import Array, effective_size

_PRECISION = 0.04
"""Of a weak prior. It keeps the worth of a thing that is always picked finite."""
_STEPS = 60


def worths(
    parts: NDArray[np.intp],
    picks: Array,
    signs: Array,
    owners: NDArray[np.intp],
    weights: ArrayLike,
    things: int,
) -> Scores:
    """Give each thing's worth, in log-odds.

    `parts[task, place]` holds the things that made up the option at that place, and
    `picks[task, place]` its probability. A task's sign is -1 if the worst was asked for.
    `owners` holds each task's person. The pull of each place is fitted too, and left out.
    The intervals come from leaving out one person at a time, since their picks go together.
    """
    tasks, places, _ = parts.shape
    slot = things + np.arange(places) + places * (signs[:, None] < 0)
    columns = np.concatenate([parts, slot[..., None]], axis=2)
    signed = np.ones(columns.shape)
    signed[..., :-1] = signs[:, None, None]
    size, present = things + 2 * places, np.unique(owners)
    own = np.asarray(weights, float)
    counted = own[owners] / own[present].mean()

    def chances(beta: Array) -> Array:
        utility = (beta[columns] * signed).sum(axis=2)
        odds: Array = np.exp(utility - utility.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def slopes(fitted: Array, at: NDArray[np.intp]) -> tuple[Array, Array]:
        """Give the gradient and the curvature of some tasks' log-likelihood."""
        rows = np.zeros((len(at), places, size))
        np.put_along_axis(rows, columns[at], signed[at], axis=2)
        rows -= (fitted[at, :, None] * rows).sum(axis=1, keepdims=True)
        flat, weight = rows.reshape(-1, size), counted[at, None]
        return flat.T @ (weight * picks[at]).ravel(), (
            flat.T * (weight * fitted[at]).ravel()
        ) @ flat

    def loss(beta: Array) -> float:
        fit = counted @ (picks * np.log(chances(beta) + 1e-300)).sum(axis=1)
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
    sway = [np.linalg.solve(curvature, _PRECISION * beta)]
    order = np.argsort(owners, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        slope, curve = slopes(fitted, at)
        sway.append(np.linalg.solve(curvature - curve, slope))
    seen = np.isin(np.arange(things), parts)
    return Scores(
        np.where(seen, beta[:things], np.nan),
        np.array(sway[::-1])[:, :things],
        np.full(things, effective_size(own[present])),
    )
