"""Give numbers and dates one spelling, however a spreadsheet or a person wrote them.

A column is judged whole, because one value often settles the rest: `0,75` shows that `1,250`
is one and a quarter. Where nothing settles it, nothing is guessed.
"""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from townhall.core.data import LONGEST_TEXT
from townhall.core.text import one_line

DEEPEST = 20
JOINER = "; "
"""Between the options chosen in a multi-select, and the items of a list."""

_BROKEN = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)")
_NO_NUMBER = {"", "-", ".", "na", "n/a", "nan", "null"}
"""Blank among numbers or dates. Among words, `NA` may be North America."""
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%Y-%m-%d 00:00:00"),
)

Reader = Callable[[str], str]
"""Gives a value's standard spelling, or raises ValueError."""


class Ambiguous(ValueError):
    """A column that can be read in two ways."""


def as_text(value: Any, depth: int = 0) -> str:
    """Spell a cell of a workbook, a JSON record or a data frame as a CSV file would have it."""
    match value:
        case str():
            if len(value) > LONGEST_TEXT:
                raise ValueError(f"a value is over the limit of {LONGEST_TEXT:,} characters")
            return "" if _BROKEN.fullmatch(text := one_line(value)) else text
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return "" if math.isnan(value) else f"{value:.15g}"
        case Mapping() | list() | tuple() if depth >= DEEPEST:
            raise ValueError(f"the nesting passes the limit of {DEEPEST} levels")
        case Mapping():
            return "; ".join(f"{as_text(k)}: {as_text(v, depth + 1)}" for k, v in value.items())
        case list() | tuple():
            return ", ".join(as_text(item, depth + 1) for item in value)
        case _:
            return one_line(str(value)).removesuffix(" 00:00:00")


def _number_reader(point: str, thousands: str) -> Reader:
    # A leading zero marks a code, such as 007 or a postcode, which must stay as it is.
    whole = rf"0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+"
    pattern = re.compile(rf"(-?)({whole})?(?:[{point}](\d+))?([eE][-+]\d\d?)?", re.ASCII)

    def read(text: str) -> str:
        if text.isascii() and text.isdecimal() and text[0] != "0":
            return text
        found = pattern.fullmatch(unicodedata.normalize("NFKC", text).replace("\u2212", "-"))
        if not found or not (found[2] or found[3]):
            raise ValueError(text)
        digits = re.sub(r"\D", "", found[2] or "0")
        spelled = f"{Decimal(f'{found[1]}{digits}.{found[3] or 0}{found[4] or str()}'):f}"
        return spelled.rstrip("0").removesuffix(".") if "." in spelled else spelled

    return read


def _date_reader(form: str) -> Reader:
    """A workbook's own dates come in ISO form, beside any that were typed as text."""

    def read(text: str) -> str:
        is_iso = re.fullmatch(r"\d{4}-\d\d-\d\d", text)
        return text if is_iso else datetime.datetime.strptime(text, form).date().isoformat()

    return read


_WITH_POINT, _WITH_COMMA = _number_reader(".", ", '"), _number_reader(",", ". ")
_READERS = (_WITH_POINT, _WITH_COMMA, *map(_date_reader, _DATE_FORMATS))


def is_number(text: str) -> bool:
    return bool(_readings([text], (_WITH_POINT, _WITH_COMMA)))


def decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """Give the decimal mark that a table's columns of numbers show, if they agree on one."""
    marks = set()
    for column in columns:
        values = stated_values(column)
        fitting = [m for m, r in ((".", _WITH_POINT), (",", _WITH_COMMA)) if _readings(values, [r])]
        if len(fitting) == 1:
            marks.update(fitting)
    return marks.pop() if len(marks) == 1 else None


def standardise(column: Sequence[str], mark: str | None) -> list[str]:
    """Respell a column of numbers or dates; any other comes back as it is.

    `mark` is the decimal mark to assume for values such as `1,234` that fit both.
    """
    values = stated_values(column)
    readings = _readings(values, _READERS) if values else []
    if not readings:
        return list(column)
    first, last = readings[0], readings[-1]
    if doubtful := next((value for value in values if first[value] != last[value]), None):
        if not (mark and is_number(doubtful)):
            raise Ambiguous(f"{doubtful!r} could be {first[doubtful]} or {last[doubtful]}")
        first = first if mark == "." else last
    return [first.get(cell, "") for cell in column]


def read_weight(given: Any) -> Any:
    """Accept a decimal comma in a weight that stands alone."""
    if isinstance(given, str) and "," in given:
        return standardise([given], None)[0]
    return given


def stated_values(column: Sequence[str]) -> list[str]:
    """List the distinct values, less those that stand for a missing number."""
    return [cell for cell in dict.fromkeys(column) if cell.lower() not in _NO_NUMBER]


def _readings(values: Sequence[str], readers: Sequence[Reader]) -> list[dict[str, str]]:
    readings = []
    for read in readers:
        try:
            readings.append({value: read(value) for value in values})
        except ValueError:
            continue
    return readings
