"""Write CSV that a spreadsheet opens as data."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    text = stream.getvalue()
    # Excel needs a byte-order mark to see UTF-8. Some programs trip on it, so ASCII gets none.
    return text if text.isascii() else f"\ufeff{text}"


def _inert(cell: object) -> object:
    """An apostrophe makes a spreadsheet take what would be a formula as text."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
