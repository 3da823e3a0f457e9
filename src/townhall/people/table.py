"""Find the table in a sheet: its header below any title, and its rows above any total."""

import functools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.text import name_key, suggest_spelling
from townhall.people import exports
from townhall.people.formats import MOST_ROWS, Sheet, SheetRow, read_sheet
from townhall.people.layout import find_records
from townhall.people.values import decimal_mark, is_number

_HEADER_WITHIN = 30


@dataclass(frozen=True)
class Table:
    """A file's records under their header, with every cell as text."""

    source: str
    names: list[str]
    rows: list[SheetRow]
    """Each as wide as `names`. What is missing is blank."""
    notes: list[str]
    """What was skipped, for the user to check."""
    texts: dict[int, str]
    """A column's question, where the file words it apart from the name."""
    labels: dict[int, list[str]]
    """A column's value labels in the order of their codes, or a multi-select's options."""
    separator: str | None
    """Between the cells of a text file. Other formats store numbers as such."""
    tool: exports.Tool = ""
    """The survey tool that exported it."""

    @functools.cached_property
    def decimal_mark(self) -> str | None:
        """The decimal mark that the file as a whole shows, or None if it shows none."""
        return decimal_mark(map(self.column, range(len(self.names))), self.separator)

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        by_name, by_text = dict[str, list[int]](), dict[str, list[int]]()
        for positions, headings in (
            (by_name, enumerate(self.names)),
            (by_text, self.texts.items()),
        ):
            for index, words in headings:
                positions.setdefault(name_key(words), []).append(index)
        return by_text | by_name

    def find(self, name: str) -> int | None:
        """Return the position of the column with this name, or else with this question."""
        positions = self._positions.get(name_key(name), [])
        if len(positions) > 1:
            raise InputError(
                f"{self.source} has {len(positions)} columns named {name!r}. Rename one."
            )
        return positions[0] if positions else None

    def lacks(self, name: str) -> str:
        """Return the message that there is no such column, with the nearest names."""
        hint = suggest_spelling(name, filter(None, self.names))
        return f"{self.source} has no column {name!r}. {hint}"

    def column(self, index: int) -> list[str]:
        """Return the cells of one column."""
        return [row.cells[index] for row in self.rows]


def read_table(
    path: Path, sheet: str | None = None, expected: Collection[str] = (), most: int = MOST_ROWS
) -> Table:
    """Read the table in a file of any supported format, with at most `most` rows.

    `expected` holds names that the header is likely to have.
    """
    rows = read_sheet(path, sheet, most=most, expected=expected)
    table = find_table(rows, str(path), ["id", *expected])
    if len(table.rows) > most:
        raise InputError(f"{path} is over the limit of {most:,} rows. Use a part of it.")
    return table


def find_table(sheet: Sheet, source: str, expected: Collection[str]) -> Table:
    """Find the header and the records among a sheet's rows.

    The sheet's rows are changed in place, since a copy would double the memory.
    """
    no_rows = InputError(f"{source} has no rows to read. It needs a header, and rows below it.")
    if len(sheet.rows) < 2:
        raise no_rows
    header_row = 0 if sheet.codebook else exports.header_position(sheet.rows[:_HEADER_WITHIN])
    if header_row is None:
        header_row = _header_position(sheet.rows, {name_key(name) for name in expected})
    notes = list(sheet.notes)
    header_row, top = _join_merged_header(sheet, header_row)
    if header_row:
        notes.append(f"{source}: took row {sheet.rows[header_row].number} as the header.")
    header, rows = exports.read_header(top, sheet.codebook)
    rows = find_records(SheetRow(0, header.names), rows, sheet.merges, source, notes)
    if test_rows := exports.find_test_rows(header, rows):
        notes.append(f"{source}: left out the previews, tests and spam ({len(test_rows):,}).")
        rows = [row for row in rows if row.number not in test_rows]
    if not rows:
        raise no_rows
    columns = exports.tidy_columns(header, rows)
    for row, tidied in zip(
        rows, zip(*(column.cells for column in columns), strict=True), strict=True
    ):
        row.cells[:] = tidied
    return Table(
        source,
        [column.name for column in columns],
        rows,
        notes,
        {index: column.text for index, column in enumerate(columns) if column.text},
        {index: column.labels for index, column in enumerate(columns) if column.labels},
        sheet.separator,
        header.tool,
    )


def _join_merged_header(sheet: Sheet, header_row: int) -> tuple[int, list[SheetRow]]:
    """Return where the header starts and the rows from there on, with a header of two rows as one.

    It has two if a name is merged down over both, as `id` is beside `Spend` above two years.
    """
    number = sheet.rows[header_row].number
    tall = (
        merge
        for merge in sheet.merges
        if merge.bottom == merge.top + 1 and number in (merge.top, merge.bottom)
    )
    start = next((header_row - (number - merge.top) for merge in tall), -1)
    if not 0 <= start < len(sheet.rows) - 1:
        return header_row, sheet.rows[header_row:]
    upper, lower = sheet.rows[start : start + 2]
    if lower.number != upper.number + 1:
        return header_row, sheet.rows[header_row:]
    groups = list(upper.cells)
    for merge in sheet.merges:
        if merge.top == upper.number:
            for position in range(merge.left, min(merge.right + 1, len(groups))):
                groups[position] = groups[merge.left]
    names = [" - ".join(filter(None, pair)) for pair in zip(groups, lower.cells, strict=True)]
    return start, [SheetRow(upper.number, names), *sheet.rows[start + 2 :]]


def _header_position(rows: Sequence[SheetRow], expected: set[str]) -> int:
    """Take the first row that names most well-filled columns, unless another has known names."""
    sample = rows[:200]
    filled = Counter(index for row in sample for index, cell in enumerate(row.cells) if cell)
    # A data frame's index is saved as a first column with no name.
    needed = {index for index, count in filled.items() if 2 * count >= len(sample)} - {0}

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
