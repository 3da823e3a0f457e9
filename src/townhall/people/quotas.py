"""Choose people so that every quota is met exactly.

People with the same group in each quota make a cell. Raking the cells gives each the part of the
sample that keeps traits varying together as they do in the source: quotas for age and for work
do not call for young pensioners. Rounding then leaves a few misses, which swaps take away.
"""

import random
from collections import Counter
from collections.abc import Sequence

from townhall.core.scope import seeded_random
from townhall.people.margins import OUTSIDE, Margin
from townhall.people.population import SettingError
from townhall.people.raking import fit_weights
from townhall.people.shares import deal

_MOST_SWAPS = 20_000

Cell = tuple[int, ...]


class UnmetQuotas(SettingError):
    """The people at hand cannot fill the quotas."""


def fill_quotas(margins: Sequence[Margin], size: int, seed: int) -> list[int]:
    """Return `size` rows of a shuffled pool that meet the quotas, or raise `UnmetQuotas`."""
    rows_of: dict[Cell, list[int]] = {}
    for row, cell in enumerate(zip(*(margin.groups for margin in margins), strict=True)):
        if OUTSIDE not in cell:
            rows_of.setdefault(cell, []).append(row)
    cells = sorted(rows_of)
    stock = [len(rows_of[cell]) for cell in cells]
    by_cell = [
        margin._replace(groups=[cell[position] for cell in cells])
        for position, margin in enumerate(margins)
    ]
    due = [_places_per_group(margin, stock, size, seed) for margin in by_cell]

    parts, _ = fit_weights(stock, by_cell)
    starts = [seeded_random(seed, "cell", str(cell)).random() for cell in cells]

    def due_time(cell: int, seat: int) -> float:
        return float((seat + starts[cell]) / max(parts[cell], 1e-12))

    seats = sorted(
        (due_time(index, seat), index)
        for index, available in enumerate(stock)
        for seat in range(min(available, size))
    )
    first = Counter(cell for _, cell in seats[:size])
    taken = _swap_until_met(
        [first[index] for index in range(len(cells))],
        stock,
        cells,
        due,
        seeded_random(seed, "swaps"),
    )
    if taken is None:
        raise UnmetQuotas(
            f"found no {size:,} people who meet the quotas for "
            f"{' and '.join(margin.trait for margin in margins)} together. Drop a quota, or "
            "lower the sample.",
            "people",
            "quotas",
        )
    chosen = (
        (due_time(index, seat), rows_of[cells[index]][seat])
        for index, places in enumerate(taken)
        for seat in range(places)
    )
    return [row for _, row in sorted(chosen)]


def _places_per_group(margin: Margin, stock: Sequence[int], size: int, seed: int) -> list[int]:
    due = Counter(deal(margin.shares, size, seed, "quota", margin.column))
    for group, label in enumerate(margin.labels):
        available = sum(
            people for people, within in zip(stock, margin.groups, strict=True) if within == group
        )
        if available < due[group]:
            raise UnmetQuotas(
                f"the quota for {margin.trait} {label!r} takes {due[group]:,} people, and there "
                f"are {available:,}. Lower the sample or that share.",
                "people",
                "quotas",
                margin.trait,
            )
    return [due[group] for group in range(len(margin.labels))]


def _swap_until_met(
    start: list[int], stock: list[int], cells: list[Cell], due: list[list[int]], rng: random.Random
) -> list[int] | None:
    """Move one place at a time from a cell whose groups are too full to one whose are not."""
    import numpy as np

    taken, available = np.array(start), np.array(stock)
    groups = np.array(cells) + np.cumsum([0, *map(len, due[:-1])])
    excess = -np.concatenate(due)
    np.add.at(excess, groups, taken[:, None])
    for _ in range(_MOST_SWAPS):
        if not excess.any():
            return list(map(int, taken))
        pressure = excess[groups].sum(axis=1)
        # Mostly the fullest cells give way, but any may, since the way out can be roundabout.
        is_fullest = pressure >= pressure[taken > 0].max() - 1
        givers = np.flatnonzero(np.where(is_fullest, taken, 0))
        givers = givers if rng.random() < 0.7 else np.flatnonzero(taken)
        (giver,) = rng.choices(givers.tolist(), taken[givers].tolist())
        change = pressure - pressure[giver] + (groups != groups[giver]).sum(axis=1)
        room = (taken < available) & (np.arange(len(cells)) != giver)
        if not room.any():
            continue
        takers = np.flatnonzero(room & (change == change[room].min()))
        (taker,) = rng.choices(takers.tolist(), available[takers].tolist())
        if change[taker] <= 0 or rng.random() < 0.05 ** change[taker]:
            taken[[giver, taker]] += (-1, 1)
            excess[groups[giver]] -= 1
            excess[groups[taker]] += 1
    return None
