"""Make people of a table's rows."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from townhall.core.errors import InputError
from townhall.core.text import count, name_key
from townhall.people.contacts import contact_columns, name_column, unused_id
from townhall.people.exports import id_position, is_bookkeeping
from townhall.people.pool import Pool, spellings
from townhall.people.population import Population, SettingError
from townhall.people.table import Table
from townhall.people.values import Ambiguous, decimal_mark, standardise

_CODE = re.compile(r"(q|qid|v|var)_?\d\w*", re.IGNORECASE)
"""A column's name that would tell the model nothing."""


def pool_of(
    table: Table, wanted: Population, used: Iterable[str], hidden: Collection[str], notes: list[str]
) -> Pool:
    """`used` names the columns that settings refer to, and `hidden` those not to be told."""
    notes += table.notes
    told = _told_columns(table, wanted, notes)
    if not wanted.weight and "weight" in told and wanted.columns is None:
        notes.append(
            f"{table.source}: 'weight' is told as a trait. To weight by it, set it as weight."
        )
    read = dict(told)
    for trait in used:
        found = (index for key in spellings(trait) if (index := table.find(key)) is not None)
        at, own = next(found, None), {name_key(name): index for name, index in read.items()}
        if (
            at is not None
            and name_key(trait) not in own
            and at not in map(own.get, spellings(trait))
        ):
            read[trait] = at
    mark = table.decimal_mark or decimal_mark(map(table.column, range(len(table.names))))

    columns: dict[str, Sequence[str]] = {}
    known: dict[str, Sequence[str]] = {name: () for name in table.names if name}
    for name, index in read.items():
        try:
            columns[name] = standardise(table.column(index), mark)
        except Ambiguous as doubt:
            columns[name] = table.column(index)
            notes.append(
                f"{table.source}, column {name!r}: {doubt}, so the model sees it as typed. To be "
                "sure, write numbers like 1234.5 and dates like 2024-01-31."
            )
        known[name] = list(dict.fromkeys([*table.labels.get(index, ()), *columns[name]]))
    # An answer is still an answer under another name.
    leaks = [
        n for n, i in told.items() if _is_asked(table, i, hidden) and name_key(n) not in hidden
    ]
    if leaks:
        notes.append(withheld(leaks))
    weights = _weights(table, wanted.weight, mark)
    return Pool(table.ids(), weights, columns, [name for name in told if name not in leaks], known)


def withheld(traits: Iterable[str]) -> str:
    return f"The model is not told {', '.join(traits)}: the survey asks for that."


def renamed(columns: Mapping[str, str] | Sequence[str]) -> list[tuple[str | int, str, str]]:
    """Give each column's place in the setting, the name to tell, and its name in the source."""
    if isinstance(columns, Mapping):
        return [(told, told.lower(), name) for told, name in columns.items()]
    return [(position, name.lower(), name) for position, name in enumerate(columns)]


def _is_asked(table: Table, index: int, hidden: Collection[str]) -> bool:
    """A grid's items and what was typed under Other belong to their question."""
    names = (name.split(" - ") for name in (table.names[index], table.texts.get(index, "")))
    return any(name_key(" ".join(n[: end + 1])) in hidden for n in names for end in range(len(n)))


def _told_columns(table: Table, wanted: Population, notes: list[str]) -> dict[str, int]:
    columns = wanted.columns
    if columns is None:
        names = [n for n in table.names if n and name_key(n) != name_key(wanted.weight or "")]
        private = list(filter(is_bookkeeping, names)) if id_position(names) is not None else []
        if private:
            kept = count(len(private), "column")
            notes.append(f"{table.source}: the survey tool's own {kept} will not be told.")
        if contacts := [it for it in contact_columns(table) if it not in private]:
            notes.append(
                f"{table.source}: contact details will not be told ({', '.join(contacts)})."
            )
        columns = tuple(name for name in names if name not in (*private, *contacts))
    if unused := unused_id(table):
        notes.append(f"{table.source}: to know people by {unused!r}, rename that column id.")
    told, ids, called = dict[str, int](), table.id_column(), name_column(table)
    for place, label, name in renamed(columns):
        if (index := table.find((name_key(name) == "name" and called) or name)) is not None:
            wording = table.texts.get(index, "").lower()
            is_code = isinstance(place, int) and _CODE.fullmatch(name)
            if isinstance(place, int) and table.names[index] == called:
                told["name"] = index
                if name_key(name) != "name":
                    notes.append(f"{table.source}: {name!r} is told and referred to as name.")
            elif index != ids:
                told[wording if is_code and wording and wording not in told else label] = index
        elif parts := [n for n in table.names if name_key(n).startswith(f"{name_key(name)}.")]:
            told |= {label + part.lower()[len(name) :]: table.names.index(part) for part in parts}
        else:
            raise SettingError(table.lacks(name), "people", "columns", place)
    return told


def _weights(table: Table, name: str | None, mark: str | None) -> Sequence[float]:
    if name is None:
        return [1.0] * len(table.rows)
    if (index := table.find(name)) is None:
        raise SettingError(table.lacks(name), "people", "weight")
    try:
        cells = standardise(table.column(index), mark)
    except Ambiguous as doubt:
        raise InputError(
            f"{table.source}, column {name!r}: {doubt}. Write the weights with no thousands "
            "separator, and at least one with other than three decimals."
        ) from None
    # A column with one bad cell is not respelled, so look for the cell that is bad in itself.
    for lenient in (True, False):
        for row, cell in zip(table.rows, cells, strict=True):
            if not _is_weight(cell.replace(",", ".") if lenient else cell):
                raise InputError(
                    f"{table.source}, row {row.number}: the weight is {row.cells[index]!r}. "
                    "Write a number, 0 or more, with the same decimal mark as the others."
                )
    return [float(cell) for cell in cells]


def _is_weight(text: str) -> bool:
    try:
        return 0 <= float(text) < math.inf
    except ValueError:
        return False
