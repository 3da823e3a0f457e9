"""Count who is in a panel, beside the shares that were aimed at."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from townhall.core.text import count
from townhall.people.builtin import in_order
from townhall.people.conditions import parse_range
from townhall.people.margins import OTHERS, OUTSIDE, Margin
from townhall.people.pool import OWN_FIELDS, Pool
from townhall.people.values import JOINER, AmbiguousCell

_MOST_VALUES = 12
_QUARTERS = 4


class TraitCount(NamedTuple):
    """How many people have one value of a trait, and the share that was aimed at."""

    trait: str
    value: str
    people: int
    share: float
    """Weighted, among those who have a value."""
    target: float | None = None


def profile(pool: Pool, margins: Sequence[Margin]) -> list[TraitCount]:
    """Count the people by each value of each trait.

    Traits with a target come first. Free text is left out.
    """
    tallies = []
    for margin in margins:
        groups = [[margin.labels[group]] if group != OUTSIDE else [] for group in margin.groups]
        counted = {
            tally.value: tally for tally in _tally_values(margin.trait, groups, pool.weights)
        }
        for label, share in zip(margin.labels, margin.shares, strict=True):
            tally = counted.get(label, TraitCount(margin.trait, label, 0, 0.0))
            tallies.append(tally._replace(target=float(share)))
    covered = {*OWN_FIELDS, *(margin.column for margin in margins)}
    for trait in (trait for trait in pool.told if trait not in covered):
        tallies += _tally_values(trait, _group_cells(pool.columns[trait]), pool.weights)
    return tallies


def _tally_values(
    trait: str, values_by_person: Sequence[list[str]], weights: Sequence[float]
) -> Iterator[TraitCount]:
    people: Counter[str] = Counter()
    weight_of: defaultdict[str, float] = defaultdict(float)
    total = 0.0
    for values, weight in zip(values_by_person, weights, strict=False):
        if values:
            total += weight
        for value in values:
            people[value] += 1
            weight_of[value] += weight
    for value in sorted(
        people,
        key=lambda value: (in_order(value)[0], value.endswith(OTHERS), -weight_of[value], value),
    ):
        yield TraitCount(trait, value, people[value], weight_of[value] / total)


def _group_cells(cells: Sequence[str]) -> list[list[str]]:
    """Return what each person counts under: their values, or a band if there are many numbers."""
    spellings: dict[str, str] = {}
    options = {
        cell: [
            spellings.setdefault(option.casefold(), option)
            for option in cell.split(JOINER)
            if option
        ]
        for cell, _ in Counter(cells).most_common()
    }
    times = Counter(option for cell in cells for option in options[cell])
    if any(len(option) > 100 for option in times):
        return []
    is_ambiguous = any(isinstance(cell, AmbiguousCell) for cell in options)
    bands = {value: None if is_ambiguous else parse_range(value) for value in times}
    if len(times) <= _MOST_VALUES:
        label = {value: value for value in times}
    elif all(band and band.low == band.high for band in bands.values()):
        label = _label_quartiles(times)
    elif all(bands.values()):
        label = {value: value for value in times}
    elif len(times) > times.total() / 2:
        return []
    else:
        common = dict(times.most_common(_MOST_VALUES - 1))
        rest = count(len(times) - len(common), "other")
        label = {value: value if value in common else rest for value in times}
    grouped = {cell: list(dict.fromkeys(map(label.__getitem__, options[cell]))) for cell in options}
    return [grouped[cell] for cell in cells]


def _label_quartiles(times: Counter[str]) -> dict[str, str]:
    quarters: defaultdict[int, list[str]] = defaultdict(list)
    below, total = 0, times.total()
    for value in sorted(times, key=in_order):
        quarters[_QUARTERS * below // total].append(value)
        below += times[value]
    return {
        value: " to ".join(dict.fromkeys((quarter[0], quarter[-1])))
        for quarter in quarters.values()
        for value in quarter
    }
