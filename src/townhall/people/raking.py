"""Weight people so that they match several margins at once: iterative proportional fitting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from townhall.core.text import count
from townhall.people.margins import OUTSIDE, Margin
from townhall.people.pool import Pool

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ROUNDS, _SETTLED = 200, 1e-7
_NOTICEABLE = 0.005


def rake(pool: Pool, margins: Sequence[Margin], trim: float | None, notes: list[str]) -> Pool:
    """Return the pool with weights that match the margins, and note how well they do."""
    from townhall.analysis.shares import effective_size

    weights, gaps = fit_weights(pool.weights, margins, trim)
    for margin in margins:
        present = set(margin.groups)
        groups = enumerate(zip(margin.labels, margin.shares, strict=True))
        if empty := [label for group, (label, share) in groups if share and group not in present]:
            notes.append(
                f"Raking: nobody has {margin.trait} {_list_some(empty)}, "
                "so the others stand in. Draw more people."
            )
        cells = zip(pool.columns[margin.column], margin.groups, strict=True)
        if unlisted := sorted({cell for cell, group in cells if cell and group == OUTSIDE}):
            notes.append(
                f"Raking: no share is given for {margin.trait} {_list_some(unlisted)}, "
                "so those people count as having no value."
            )
    if (gap := max(gaps)) > _NOTICEABLE:
        remedy = "Raise trim" if trim else "Rake to fewer groups"
        notes.append(
            f"Raking did not settle: {margins[gaps.index(gap)].trait} is still {100 * gap:.1f} "
            f"points off. {remedy}, or draw more people."
        )
    effective = effective_size(weights)
    notes.append(
        f"Raked to {count(len(margins), 'margin')}. Weights run from {weights.min():.2f} to "
        f"{weights.max():.2f}, which makes {len(pool):,} people as precise as {effective:,.0f}."
    )
    # Six digits are the same on every processor, as the journal's keys must be.
    return replace(pool, weights=[float(f"{weight:.6g}") for weight in weights])


def fit_weights(
    start: Sequence[float], margins: Sequence[Margin], trim: float | None = None
) -> tuple["NDArray[Any]", list[float]]:
    """Return weights with a mean of 1, and each margin's largest miss.

    Whoever is outside a margin is not moved by it, and an empty group's share goes to the rest.
    """
    import numpy as np

    weights = np.array(start, float) / np.mean(start)
    # Shifted by one, so that those outside come first.
    layout = [
        (np.array(margin.groups) + 1, np.array([0, *margin.shares], float)) for margin in margins
    ]

    def compare(groups: Any, shares: Any) -> tuple[Any, Any]:
        actual = np.bincount(groups, weights, len(shares))
        actual[0] = 0
        target = np.where(actual > 0, shares, 0.0)
        return (actual / actual.sum(), target / target.sum()) if target.any() else (target, target)

    for _ in range(_ROUNDS):
        for groups, shares in layout:
            actual, target = compare(groups, shares)
            weights *= np.divide(target, actual, out=np.ones(len(target)), where=actual > 0)[groups]
        while trim and weights.max() > trim * weights.mean() * (1 + _SETTLED):
            weights = np.minimum(weights, trim * weights.mean())
            if trim * np.count_nonzero(weights) <= len(weights):
                break  # Too many have no weight for the cap ever to hold.
        weights /= weights.mean()
        gaps = [float(abs(np.subtract(*compare(*margin))).max()) for margin in layout]
        if max(gaps, default=0) < _SETTLED:
            break
    return weights, gaps


def _list_some(labels: Sequence[str]) -> str:
    return ", ".join([*labels[:8], "..."] if len(labels) > 8 else labels)
