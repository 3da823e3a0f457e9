"""Assign made-up traits at random, each from its values, ranges or shares, and independently."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from townhall.core.text import name_key, suggest_spelling
from townhall.people.conditions import parse_range, select
from townhall.people.margins import OTHERS, TargetShares, groups_of
from townhall.people.pool import Pool, spellings
from townhall.people.population import SettingError
from townhall.people.shares import deal, read_shares

ADULTS = range(18, 86)
"""The ages that an open range such as `65+` is closed with."""
_OPPOSITES = [("Yes", "No"), ("Female", "Male"), ("Woman", "Man"), ("Women", "Men"), ("F", "M")]
_OPPOSITE = {a.lower(): b for pair in _OPPOSITES for a, b in (pair, pair[::-1])}
_MOST_STEPS = 200

Setting = str | Sequence[str] | Mapping[str, str]


class TraitShare(NamedTuple):
    """A share of the people who have one value, or who are shared out further."""

    label: str
    share: Fraction
    within: Sequence["TraitShare"] = ()


def plan_traits(traits: Mapping[str, Setting], quotas: TargetShares) -> dict[str, list[TraitShare]]:
    """Work out the share of people who get each value of each trait.

    A quota fixes its groups' shares, and the trait's own setting fills each group.
    """
    parts = {
        trait: _split_into_parts(trait, _shares_in(setting)) for trait, setting in traits.items()
    }
    for trait, quota in quotas.items():
        names_by_key = {name_key(name): name for name in parts}
        name = next((names_by_key[key] for key in spellings(trait) if key in names_by_key), None)
        parts[name or trait] = (
            _apply_quota(name, parts[name], quota) if name else _split_into_parts(trait, quota)
        )
    return parts


def deal_values(parts: Sequence[TraitShare], size: int, seed: int, *path: str) -> list[str]:
    """Return one value for each of `size` people, in a random order and in the planned shares."""
    groups = deal([part.share for part in parts], size, seed, *path)
    inner = {
        group: iter(deal_values(parts[group].within, number, seed, *path, parts[group].label))
        for group, number in Counter(groups).items()
        if parts[group].within
    }
    return [next(inner[group]) if group in inner else parts[group].label for group in groups]


def with_traits(pool: Pool, parts: Mapping[str, Sequence[TraitShare]], seed: int) -> Pool:
    """Return the pool with traits assigned. In a text, `{town}` becomes the person's own town."""
    columns = {
        trait: deal_values(shares, len(pool), seed, name_key(trait))
        for trait, shares in parts.items()
    }
    pool = pool.telling(columns, {trait: values_of(shares) for trait, shares in parts.items()})
    for trait in parts:
        cells = pool.columns[pool.name_of(trait)]
        if any("{" in cell for cell in set(cells)):
            filled = [_fill_placeholders(pool, trait, row, cell) for row, cell in enumerate(cells)]
            pool = pool.telling({trait: filled})
    return pool


def values_of(parts: Sequence[TraitShare]) -> dict[str, Fraction]:
    """Return the share of each value that can be dealt."""
    values: dict[str, Fraction] = {}
    for part in parts:
        for value, share in (values_of(part.within) or {part.label: Fraction(1)}).items():
            values[value] = values.get(value, Fraction()) + part.share * share
    return values


def _fill_placeholders(pool: Pool, trait: str, row: int, text: str) -> str:
    def value(match: re.Match[str]) -> str:
        if (name := pool.find(match[1])) is None:
            message = (
                f"{trait}: there is no trait {match[0]}. {suggest_spelling(match[1], pool.columns)}"
            )
            raise SettingError(message, "people", "traits", trait)
        return pool.columns[name][row][:1000]  # Texts that quote each other could grow for ever.

    return re.sub(r"\{([\w -]{1,60})\}", value, text, count=50)


def _shares_in(setting: Setting) -> dict[str, Fraction]:
    if isinstance(setting, Mapping):
        return read_shares(setting)
    listed = [setting] if isinstance(setting, str) else setting
    return {value: Fraction(times, len(listed)) for value, times in Counter(listed).items()}


def _split_into_parts(trait: str, shares: Mapping[str, Fraction]) -> list[TraitShare]:
    parts = [
        TraitShare(value, share, _equal_parts(_numbers_in_range(trait, value)))
        for value, share in shares.items()
    ]
    if rest := 1 - sum(shares.values(), Fraction()):
        taken = values_of(parts)
        ages = [str(age) for age in ADULTS if str(age) not in taken]
        if name_key(trait) == "age" and all(map(str.isdigit, taken)) and ages:
            return [*parts, TraitShare(OTHERS, rest, _equal_parts(ages))]
        other = _OPPOSITE.get(parts[0].label.lower(), "") if len(parts) == 1 else ""
        parts.append(TraitShare(other, rest))
    return parts


def _apply_quota(
    trait: str, parts: Sequence[TraitShare], quota: Mapping[str, Fraction]
) -> list[TraitShare]:
    values = {value: share for value, share in values_of(parts).items() if share}
    group_of = groups_of(list(quota), list(values), trait, "quotas")

    def among(group: int | None) -> list[TraitShare]:
        chosen = {value: share for value, share in values.items() if group_of.get(value) == group}
        total = sum(chosen.values())
        return [TraitShare(value, share / total) for value, share in chosen.items()]

    bound = [
        TraitShare(label, share, among(group) or _equal_parts(_numbers_in_range(trait, label)))
        for group, (label, share) in enumerate(quota.items())
    ]
    if rest := 1 - sum(quota.values(), Fraction()):
        if not among(None):
            message = f"{trait}: the shares leave {float(rest):.0%} of the people with no value."
            raise SettingError(f"{message} Make them add up to 100%.", "people", "quotas", trait)
        bound.append(TraitShare(OTHERS, rest, among(None)))
    return bound


def _numbers_in_range(trait: str, text: str) -> list[str]:
    """List a range's numbers. Anything else, such as `$20 to $40`, is a value in itself."""
    if name_key(trait) == "age" and (ages := parse_range(text)) and ages.low < ages.high:
        is_closed = ages.high - ages.low < 120
        lowest = ADULTS.start if ages.high > ADULTS.start else 5
        every = range(121) if is_closed else range(lowest, 100)
        inside = [age for age in every if select(text, [str(age)])]
        usual = [age for age in inside if is_closed or age < ADULTS.stop]
        return list(map(str, usual or inside))
    match = re.fullmatch(r"(0|[1-9]\d{0,11}) ?(?:-|–|to|\.\.) ?([1-9]\d{0,11})", text)
    if not match or (low := int(match[1])) >= (high := int(match[2])):
        return []
    step = 10 ** max(math.ceil(math.log10((high - low) / _MOST_STEPS)), 0)
    return list(map(str, range(-(-low // step) * step, high + 1, step)))


def _equal_parts(values: Sequence[str]) -> list[TraitShare]:
    return [TraitShare(value, Fraction(1, len(values))) for value in values]
