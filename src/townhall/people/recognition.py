"""Check that the people of a later study are those who had the same ids in an earlier one."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from townhall.core.text import name_key
from townhall.people.panel import Panel
from townhall.people.person import Person
from townhall.people.values import has_digit
from townhall.people.vocabulary import is_only

Traits = dict[str, str]

_AGEING = range(-1, 16)
"""The years by which someone's stated age can plausibly change between two studies."""
_CORRECTED_SHARE = 0.05
"""The share of records in which a sex or an age may simply have been corrected."""


class _Comparison(NamedTuple):
    """One id's traits in both studies. Only traits that both studies told are kept."""

    person: Person
    now: Traits
    then: Traits

    @property
    def changed(self) -> list[str]:
        return [trait for trait in self.now if self.now[trait] != self.then[trait]]


def normalise_traits(told: Mapping[str, str]) -> Traits:
    """Return traits under names that do not depend on letter case or spacing."""
    return {name_key(trait): value for trait, value in told.items()}


def find_unrecognised(
    people: Sequence[Person], before: Mapping[str, Traits], panel: Panel
) -> Person | None:
    """Return the first of some people, numbered by row, who may not be who had that number.

    A row's number proves nothing, so each needs the same name or traits, which nobody else has.
    """
    everyone = {
        person.id: normalise_traits(
            {"name": panel.withheld_names.get(person.id, ""), **person.told()}
        )
        for person in (panel.source.people() if panel.source else panel.people)
    }

    @functools.cache
    def count_values(traits: tuple[str, ...]) -> Counter[tuple[str, ...]]:
        return Counter(tuple(told.get(trait, "") for trait in traits) for told in everyone.values())

    for person in people:
        now, then = everyone[person.id], before.get(person.id, {})
        # A name may have been invented for the earlier run.
        shared = tuple(trait for trait in then if trait in now and (trait != "name" or person.name))
        if not any(
            all(now[trait] == then.get(trait) for trait in traits)
            and count_values(traits)[tuple(now[trait] for trait in traits)] == 1
            for traits in (("name",), shared)
        ):
            return person
    return None


def find_replaced(
    people: Sequence[Person], before: Mapping[str, Traits], *, is_key_named: bool
) -> Person | None:
    """Return someone whose id seems to have been another person's in the earlier study.

    Where the study names its key, one person's traits may change a good deal. Even so, people do
    not trade traits with each other, and few of them change sex or grow younger.
    """
    comparisons = [_compare(person, before.get(person.id, {})) for person in people]
    if not is_key_named:
        for comparison in comparisons:
            if 2 * len(comparison.changed) > len(comparison.now):
                return comparison.person
    return (
        _find_impossible_change(comparisons)
        or _find_traded(comparisons)
        or _find_wholesale_change(comparisons)
    )


def _compare(person: Person, then: Traits) -> _Comparison:
    now = normalise_traits(person.told())
    shared = [trait for trait in then if trait in now]
    return _Comparison(
        person, {trait: now[trait] for trait in shared}, {trait: then[trait] for trait in shared}
    )


def _find_impossible_change(comparisons: Sequence[_Comparison]) -> Person | None:
    """Find someone with both another sex and another age, or one of many with either."""
    traits = {trait for comparison in comparisons for trait in comparison.now}
    ages = {trait for trait in traits if is_only(trait, "age")}
    # A sex that is spelled in a new way, as `F` for `Female`, has not changed.
    sexes = {
        trait: {comparison.then.get(trait) for comparison in comparisons}
        for trait in traits
        if is_only(trait, "sex")
    }
    suspects = []
    for comparison in comparisons:
        conflicts = 0
        for trait in comparison.changed:
            now, then = comparison.now[trait], comparison.then[trait]
            if trait in ages and now.isdecimal() and then.isdecimal():
                conflicts += int(now) - int(then) not in _AGEING
            elif now and then and now in sexes.get(trait, ()):
                conflicts += 1
        if conflicts > 1:
            return comparison.person
        if conflicts:
            suspects.append(comparison.person)
    return suspects[0] if len(suspects) > max(1, _CORRECTED_SHARE * len(comparisons)) else None


def _find_traded(comparisons: Sequence[_Comparison]) -> Person | None:
    """Find someone who has exactly another's earlier traits, if the same is true of many."""
    # A year's ageing gives many people the age that another had.
    changed = [
        comparison
        for comparison in comparisons
        if any(not is_only(trait, "age") for trait in comparison.changed)
    ]
    earlier = {tuple(comparison.then.values()) for comparison in changed}
    traded = [comparison for comparison in changed if tuple(comparison.now.values()) in earlier]
    are_distinct = len(earlier) > len(changed) / 2
    is_common = len(traded) > max(1, len(comparisons) / 4)
    return traded[0].person if are_distinct and is_common else None


def _find_wholesale_change(comparisons: Sequence[_Comparison]) -> Person | None:
    """Find someone if most people differ in most of their traits, leaving numbers aside."""
    unlike = []
    for comparison in comparisons:
        worded = {trait for trait, value in comparison.then.items() if not has_digit(value)}
        changed = worded.intersection(comparison.changed)
        if len(changed) > max(1, len(worded) / 2):
            unlike.append(comparison.person)
    return unlike[0] if len(unlike) > max(1, len(comparisons) / 2) else None
