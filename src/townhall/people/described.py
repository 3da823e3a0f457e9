"""Assign traits to people who are described in words. A model writes their backgrounds later."""

import random
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from townhall.core.scope import seeded_random
from townhall.core.text import count, name_key
from townhall.people import words
from townhall.people.conditions import parse_range, select
from townhall.people.description import ParsedDescription, read_description
from townhall.people.margins import OTHERS, TargetShares, groups_of
from townhall.people.pool import Pool, make_numbered_pool, spellings
from townhall.people.population import Population, SettingError
from townhall.people.template import Setting, TraitShare, plan_traits, with_traits

MOST_PEOPLE = 10_000
_WORKING_AGES = 21, 65
_AGES = [str(age) for age in range(13, 86)]


def make_described_people(
    wanted: Population, study_quotas: TargetShares, seed: int, notes: list[str]
) -> tuple[Pool, TargetShares]:
    """Return people who fit the setting `describe`, and the quotas that they meet.

    The study's own `traits` and `quotas` take precedence over the description.
    """
    reading = _read_and_check(wanted)
    overridden = {key for trait in (*wanted.traits, *study_quotas) for key in spellings(trait)}
    quotas = {
        trait: quota for trait, quota in reading.quotas.items() if name_key(trait) not in overridden
    }
    for trait, quota in study_quotas.items():
        if "sex" in spellings(trait):
            quota = {words.sex_of(value) or value: share for value, share in quota.items()}
        quotas[trait] = quota
    named = {key: trait for trait in (*quotas, *wanted.traits) for key in spellings(trait)}
    sex, who = named.get("sex", "sex"), reading.who
    defaults: dict[str, Setting] = {
        "group": reading.group or "people",
        "age": reading.ages or _usual_ages(who, quotas.get(named.get("age", ""), {})),
        sex: words.implied_sex(who) or list(words.SEXES),
    }
    is_set = {key for trait in wanted.traits for key in spellings(trait)}
    traits = {
        name: setting for name, setting in defaults.items() if name_key(name) not in is_set
    } | wanted.traits
    parts = plan_traits(traits, quotas)
    pool = with_traits(make_numbered_pool(0, reading.size or 0), parts, seed)

    ages = list(quotas.get(named.get("age", ""), ()))
    is_free = {"age": not reading.ages and "age" not in is_set}
    is_free[sex] = "sex" not in named and not words.implied_sex(who)
    labels = _labels(pool, [trait for trait in quotas if trait not in (sex, named.get("age"))])
    for trait, all_values, find_needed, groups in (
        ("age", _AGES, _needed_ages, ages),
        (sex, list(words.SEXES), _needed_sex, [] if is_free[sex] else None),
    ):
        name = pool.name_of(trait)
        values = all_values if is_free[trait] else pool.known[name]
        group_of = groups_of(values if groups is None else groups, values, trait, "quotas")
        peers = {
            value: [peer for peer in values if group_of.get(peer) == group_of.get(value)]
            for value in values
        }
        needs = [find_needed(person_labels, values) for person_labels in labels]
        cells, unlikely = _reconcile(
            pool.columns[name], needs, peers, seeded_random(seed, "fit", name)
        )
        pool = pool.telling({name: cells}, {name: pool.known[name]})
        if unlikely:
            notes.append(
                f"To meet the shares, {count(unlikely, 'person has', 'people have')} an unlikely "
                f"{name}."
            )
    notes.append(_summarise(pool, parts, quotas, is_free))
    notes += (
        f"Not read as a share, so no quota is set for it: “{clause}”. To set one, write it like "
        "“a third under 30” between commas, or use quotas."
        for clause in reading.unread
    )
    return pool, quotas


def _read_and_check(wanted: Population) -> ParsedDescription:
    try:
        reading = read_description(wanted.describe or "", wanted.sample)
    except ValueError as error:
        raise SettingError(f"describe: {error}. Reword it.", "people", "describe") from None
    for ages in reading.quotas.get("age", ()) if reading.ages else ():
        if not select(ages, select(reading.ages or "", _AGES)):
            message = f"describe: nobody can be both {reading.ages} and {ages}. Reword it."
            raise SettingError(message, "people", "describe")
    if not reading.size:
        raise SettingError(
            "say how many people to describe, with `sample: 12` or --sample 12.", "people"
        )
    if reading.size > MOST_PEOPLE:
        message = f"a description takes a call for each person, up to a limit of {MOST_PEOPLE:,}."
        raise SettingError(f"{message} For more, use traits or a population.", "people", "sample")
    return reading


def _usual_ages(who: str, quota: Collection[str]) -> str:
    """Widen the usual ages to hold every group of a quota."""
    low, high = map(float, words.implied_ages(who) or _WORKING_AGES)
    for ages in filter(None, map(parse_range, quota)):
        low = min(low, ages.low if ages.low > 0 else max(ages.high - 5, min(18, ages.high - 4)))
        high = max(high, ages.high if ages.high < 120 else ages.low + 15)
        # The others need ages too.
        high = max(high, ages.high + 10) if ages.low <= low and ages.high < 120 else high
        low = min(low, max(ages.low - 10, 18)) if ages.high >= high else low
    return f"{max(round(low), 5)}-{min(round(high), 99)}"


def _labels(pool: Pool, traits: Sequence[str]) -> list[list[str]]:
    """Return the words that the quotas attach to each person, such as `retired`."""
    columns = {trait: pool.columns[pool.name_of(trait)] for trait in traits}
    return [
        [
            words.head(trait if cells[row] == "Yes" else cells[row])
            for trait, cells in columns.items()
        ]
        for row in range(len(pool))
    ]


def _needed_ages(labels: Sequence[str], values: Sequence[str]) -> set[str]:
    needed = set(values)
    for low, high in filter(None, map(words.implied_ages, labels)):
        needed = select(f"{low}-{high}", needed) or (needed if needed < set(values) else set())
    return needed


def _needed_sex(labels: Sequence[str], values: Sequence[str]) -> set[str]:
    sexes = set(filter(None, map(words.implied_sex, labels)))
    return {value for value in values if not sexes or words.sex_of(value) in sexes}


def _reconcile(
    dealt: Sequence[str],
    needs: Sequence[set[str]],
    peers: Mapping[str, Sequence[str]],
    rng: random.Random,
) -> tuple[list[str], int]:
    """Return values adjusted to suit each person, and how many people nothing suits.

    Every group keeps its size.

    A value may become any of its `peers`; failing that, two people swap groups.
    """
    cells, unlikely = list(dealt), 0

    def suits(row: int, value: str) -> bool:
        return not needs[row].isdisjoint(peers.get(value, ()))

    for row in (row for row in range(len(cells)) if needs[row] and cells[row] in peers):
        if not suits(row, cells[row]):
            others = (
                candidate
                for candidate in range(len(cells))
                if suits(row, cells[candidate]) and suits(candidate, cells[row])
            )
            other = next(others, row)
            cells[row], cells[other] = cells[other], cells[row]
    for row, value in enumerate(cells):
        if suits(row, value) and value not in needs[row]:
            cells[row] = rng.choice([peer for peer in peers[value] if peer in needs[row]])
        unlikely += value in peers and not suits(row, value)
    return cells, unlikely


def _summarise(
    pool: Pool,
    parts: Mapping[str, Sequence[TraitShare]],
    quotas: TargetShares,
    is_free: Mapping[str, bool],
) -> str:
    """Return a note that tells the user how the description was understood."""
    lines = [f"Understood as {count(len(pool), 'person', 'people')}:"]
    for trait in parts:
        cells = pool.columns[pool.name_of(trait)]
        quota = next(
            (shares for name, shares in quotas.items() if name_key(trait) in spellings(name)), {}
        )
        if name_key(trait) == "age" and all(map(str.isdigit, cells)):
            group_of = groups_of(list(quota), list(set(cells)), trait, "quotas")
            labels = [*quota, OTHERS]
            times = Counter(labels[group_of.get(cell, -1)] for cell in cells if quota)
            ages = sorted(map(int, cells))
            phrases = [f"{label} ({times[label]})" for label in labels if times[label]]
            phrases.append(f"from {ages[0]} to {ages[-1]}")
        else:
            times = Counter(cell or OTHERS for cell in cells)
            phrases = [
                f"{value} ({people})" if people < len(cells) else value
                for value, people in times.most_common(8)
            ]
        remark = " [assumed]" if is_free.get(trait) else ""
        lines.append(f"  {trait}: {', '.join(phrases)}{remark}")
    return "\n".join(lines)
