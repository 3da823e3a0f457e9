"""Choose the sheet of a workbook that holds the table, or ask which."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from townhall.core.errors import InputError
from townhall.core.text import name_key

Preview = Sequence[Sequence[Any]]
"""The first rows of a sheet that are not empty."""

_ABOUT = re.compile(r"cover|notes?|read_?me|about|info|instructions|contents|legend|code_?book")
"""Names of sheets that describe the data."""
_IN_ANY_TABLE = {"id", "name", "age", "weight"}


def choose_sheet(source: str, previews: Mapping[str, Preview], expected: Collection[str]) -> str:
    """Return the name of the sheet to read, or raise `InputError` if that is not plain.

    `expected` holds names that the table's header is likely to have.
    """
    filled = [name for name, rows in previews.items() if len(rows) > 1] or list(previews)[:1]
    data = [name for name in filled if not _ABOUT.fullmatch(name_key(name))] or filled
    tables = [name for name in data if _holds_table(previews[name])] or data
    wanted = set(map(name_key, expected)) - _IN_ANY_TABLE
    known_names = {
        name: wanted & {name_key(str(cell)) for row in previews[name] for cell in row}
        for name in tables
    }
    for name in tables:
        if all(known_names[other] < known_names[name] for other in tables if other != name):
            return name
    raise InputError(
        f"{source} has a table on {len(tables)} sheets: {', '.join(tables[:20])}. Say which, with "
        f"`sheet: {tables[0]}` beside `file`. Or else save that sheet as a file of its own."
    )


def _holds_table(rows: Preview) -> bool:
    """Tell a table from a sheet of notes, which has a few lines with one cell each."""
    texts = [[str(cell) for cell in row if cell != ""] for row in rows]
    is_list = len(rows) > 4 and all(len(cells[0].split()) < 4 for cells in texts)
    return is_list or sum(len(cells) > 1 for cells in texts) > 1
