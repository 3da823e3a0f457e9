"""Find the table in a sheet: its header below any title, and its rows above any total."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.text import name_key, nearest
from townhall.people import exports
from townhall.people.formats import MOST_ROWS, Row, Sheet, read_sheet
from townhall.people.values import is_number, stated_values

_HEADER_WITHIN = 30
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average)\b:?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    rows: list[Row]
    """Each as wide as `names`. What is missing is blank."""
    notes: list[str]
    """What was passed over, for the user to check."""
    texts: dict[int, str]
    """A column's question, where the file words it apart from the name."""
    labels: dict[int, list[str]]
    """A column's value labels in the order of their codes, or a multi-select's options."""
    decimal_mark: str | None
    """The one that the format implies, if it does."""

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        by_name, by_text = dict[str, list[int]](), dict[str, list[int]]()
        for found, given in ((by_name, enumerate(self.names)), (by_text, self.texts.items())):
            for index, words in given:
                found.setdefault(name_key(words), []).append(index)
        return by_text | by_name

    def find(self, name: str) -> int | None:
        """Find a column by its name, or else by its question."""
        found = self._positions.get(name_key(name), [])
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns named {name!r}. Rename one.")
        return found[0] if found else None

    def lacks(self, name: str) -> str:
        return f"{self.source} has no column {name!r}. {nearest(name, filter(None, self.names))}"

    def column(self, index: int) -> list[str]:
        return [row.cells[index] for row in self.rows]

    def id_column(self) -> int | None:
        own = self.find("id")
        return exports.id_position(self.names) if own is None else own

    def ids(self) -> list[str]:
        """Give each row's id: from its column if there is one, or else the row's position."""
        if (index := self.id_column()) is None:
            return [str(number) for number in range(1, len(self.rows) + 1)]
        rows: dict[str, int] = {}
        for row in self.rows:
            given = row.cells[index]
            if given.endswith((".0", ",0")) and given[:-2].isdecimal():
                given = given[:-2]
            if not given or given in rows:
                fault = f"id {given!r} is also on row {rows[given]}" if given else "the id is empty"
                raise InputError(
                    f"{self.source}, row {row.number}: {fault}. Give each person an id of their "
                    "own, or delete the row if it is not a person."
                )
            rows[given] = row.number
        return list(rows)


def read_table(
    path: Path, sheet: str | None = None, expected: Collection[str] = (), most: int = MOST_ROWS
) -> Table:
    """`expected` holds names that the header is likely to have."""
    table = find_table(read_sheet(path, sheet, most=most), str(path), ["id", *expected])
    if len(table.rows) > most:
        raise InputError(f"{path} is over the limit of {most:,} rows. Use a part of it.")
    return table


def find_table(sheet: Sheet, source: str, expected: Collection[str]) -> Table:
    """It takes the sheet's rows over, since a copy would double the memory."""
    nobody = InputError(f"{source} has no rows to read. It needs a header, and rows below it.")
    if len(sheet.rows) < 2:
        raise nobody
    at = 0 if sheet.codebook else exports.header_position(sheet.rows[:_HEADER_WITHIN])
    if at is None:
        at = _header_position(sheet.rows, {name_key(name) for name in expected})
    notes = [f"{source}: took row {sheet.rows[at].number} as the header."] if at else []
    header, rows = exports.read_header(sheet.rows[at:], sheet.codebook)
    width = len(header.names)
    for row in rows:
        if any(row.cells[width:]):
            raise InputError(
                f"{source}, row {row.number}: it has more cells than the header has names "
                f"({width}). Name every column, and put quotes around a value that holds the "
                "separator."
            )
    rows = list(rows)
    for row in rows:
        row.cells[:] = (row.cells + [""] * width)[:width]
    if len(rows) > 1 and {""} < set(rows[0].cells) <= {"", "-", "–", "—"}:
        notes.append(f"{source}: left out row {rows.pop(0).number}, which has only dashes.")
    while len(rows) > 1 and (_is_total(rows[-1]) or _is_footnote(rows[-1], rows[0])):
        notes.append(f"{source}: left out row {rows.pop().number}, a total or a footnote.")
    if rows and not sheet.codebook and _is_second_header(rows):
        raise InputError(
            f"{source}, row {rows[0].number}: it looks like units or a second header, not a "
            "person. Delete that row."
        )
    if trials := exports.trials(header, rows):
        notes.append(f"{source}: left out the previews, tests and spam ({len(trials):,}).")
        rows = [row for row in rows if row.number not in trials]
    if not rows:
        raise nobody
    columns = exports.tidy(header, rows)
    for row, tidied in zip(rows, zip(*(it.cells for it in columns), strict=True), strict=True):
        row.cells[:] = tidied
    return Table(
        source,
        [column.name for column in columns],
        rows,
        notes,
        {index: column.text for index, column in enumerate(columns) if column.text},
        {index: column.labels for index, column in enumerate(columns) if column.labels},
        sheet.decimal_mark,
    )


def _header_position(rows: Sequence[Row], expected: set[str]) -> int:
    """Take the first row that names most well-filled columns, unless another has known names."""
    sample = rows[:200]
    filled = Counter(index for row in sample for index, cell in enumerate(row.cells) if cell)
    # A data frame's index is saved as a first column with no name.
    needed = {i for i, count in filled.items() if 2 * count >= len(sample)} - {0}

    def merit(position: int) -> tuple[int, bool, bool, int]:
        row = rows[position]
        names = [name_key(cell) for cell in row.cells if cell]
        named = sum(index < len(row.cells) and bool(row.cells[index]) for index in needed)
        spans, known = named >= 0.75 * len(needed), len(expected.intersection(names))
        lone_title = len(names) == 1 and rows[position + 1].number > row.number + 1
        return (
            known if spans or known > 1 else 0,
            spans and not lone_title,
            spans and not any(map(is_number, names[:3])),
            -position,
        )

    return max(range(min(_HEADER_WITHIN, len(rows) - 1)), key=merit)


def _is_total(row: Row) -> bool:
    label, *rest = filter(None, row.cells)
    return bool(_TOTAL.fullmatch(label)) and all(map(is_number, rest))


def _is_footnote(row: Row, first: Row) -> bool:
    """Spot a remark alone in the first cell, where a person would have a short id or name."""
    lone = not any(row.cells[1:]) and sum(map(bool, first.cells)) > 1
    return lone and bool(re.search(r"^[`*#]|: |( \S+){3}", row.cells[0]))


def _is_second_header(rows: Sequence[Row]) -> bool:
    """Spot a first row with no number at all above columns that hold nothing else."""
    first, *rest = rows[:50]
    numeric = [
        cell
        for index, cell in enumerate(first.cells)
        if (below := [row.cells[index] for row in rest if row.cells[index]])
        and all(map(is_number, below))
    ]
    return len(rest) > 1 and len(stated_values(numeric)) > 1 and not any(map(is_number, numeric))
