"""Target shares for traits, as quotas and raking use them: read them, and match them to people."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from townhall.core.errors import InputError
from townhall.core.text import name_key
from townhall.people.conditions import explain_misfit, select
from townhall.people.pool import Pool
from townhall.people.population import SettingError
from townhall.people.shares import read_shares
from townhall.people.table import read_table
from townhall.people.values import AmbiguousColumn, standardise

OUTSIDE = -1
"""The group of someone with no value, or with one that shares of 100% leave no room for."""
OTHERS = "others"
MOST_ROWS = 10_000

_HEADINGS = (
    ("variable", "trait", "column"),
    ("value", "category", "level"),
    ("share", "proportion", "percent", "percentage", "target", "count", "total"),
)

TargetShares = dict[str, dict[str, Fraction]]
"""For each trait, conditions with their shares."""


class Margin(NamedTuple):
    """One trait's groups, with the share that each should have and who is in it."""

    trait: str
    column: str
    labels: list[str]
    shares: list[Fraction]
    """They add up to 1."""
    groups: list[int]
    """For each row of the pool."""


def read_margins(setting: Mapping[str, Mapping[str, str]] | Path | None) -> TargetShares:
    """Return the target shares of each trait, from a study's setting or from a file."""
    if not isinstance(setting, Path):
        return {trait: read_shares(shares) for trait, shares in (setting or {}).items()}
    table = read_table(setting, None, [name for names in _HEADINGS for name in names], MOST_ROWS)
    columns = []
    for names in _HEADINGS:
        positions = (index for name in names if (index := table.find(name)) is not None)
        if (position := next(positions, None)) is None:
            raise InputError(f"{table.lacks(names[0])} It needs variable, value and share.")
        columns.append(table.column(position))
    try:
        columns[2] = standardise(columns[2], table.decimal_mark)
    except AmbiguousColumn as doubt:
        raise InputError(f"{setting}: the share {doubt}.") from None
    listed: dict[str, dict[str, str]] = {}
    trait, spelt = "", dict[str, str]()
    for row, variable, value, share in zip(table.rows, *columns, strict=True):
        # A spreadsheet often names a variable only on its first row.
        trait = spelt.setdefault(name_key(variable), variable) if variable else trait
        if not (trait and value and share) or value in listed.setdefault(trait, {}):
            problem = (
                "this value is given twice" if trait and value and share else "a cell is empty"
            )
            raise InputError(f"{setting}, row {row.number}: {problem}. Mend or delete the row.")
        listed[trait][value] = share
    wanted = {}
    for trait, shares in listed.items():
        try:
            wanted[trait] = read_shares(shares)
        except ValueError as error:
            raise InputError(f"{setting}, {trait}: {error}.") from None
    return wanted


def find_margins(
    pool: Pool,
    wanted: TargetShares,
    setting: str,
    file: object = None,
    notes: list[str] | None = None,
) -> list[Margin]:
    """Return each trait's target shares, with the group that each person falls in.

    `setting` is named in errors. A `file` of shares serves many studies, so a trait in it that
    these people lack is only noted.
    """
    margins, lacking = [], []
    for trait, shares in wanted.items():
        if isinstance(file, Path) and pool.find(trait) is None:
            lacking.append(trait)
            continue
        name = pool.name_of(trait, setting)
        labels, group_shares = list(shares), list(shares.values())
        group_of = groups_of(labels, pool.known[name], trait, setting)
        others = [value for value in pool.known[name] if value and value not in group_of]
        problem = next(
            filter(None, (explain_misfit(label, pool.known[name]) for label in labels)), None
        )
        # A value that nobody has is a slip, unless a file covers all these people and more.
        if problem and (others or not isinstance(file, Path)):
            source = f"{file}, " if isinstance(file, Path) else ""
            raise SettingError(f"{source}{trait}: {problem}", "people", setting, trait)
        if (rest := 1 - sum(group_shares, Fraction())) > 0:
            group_of |= dict.fromkeys(others, len(labels))
            labels, group_shares = (
                [*labels, others[0] if len(others) == 1 else OTHERS],
                [*group_shares, rest],
            )
        groups = [group_of.get(cell, OUTSIDE) for cell in pool.columns[name]]
        margins.append(Margin(trait, name, labels, group_shares, groups))
    if lacking and not margins:
        message = f"the people have none of the variables in {file}: {', '.join(lacking)}."
        raise SettingError(f"{message} Give the columns the same names.", "people", setting)
    if lacking and notes is not None:
        notes.append(f"{file}: passed over {', '.join(lacking)}, which the people lack.")
    return margins


def groups_of(
    conditions: Sequence[str], values: Sequence[str], trait: str, setting: str
) -> dict[str, int]:
    """Map each value to the position of the condition that it meets, if it meets one."""
    group_of: dict[str, int] = {}
    for group, condition in enumerate(conditions):
        for value in sorted(select(condition, values, values)):
            if group_of.setdefault(value, group) != group:
                both = f"{conditions[group_of[value]]!r} and {condition!r}"
                message = f"{trait}: {value!r} is in both {both}. Make the groups distinct."
                raise SettingError(message, "people", setting, trait)
    return group_of
