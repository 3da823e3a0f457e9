"""Return numbers and dates one spelling, however a spreadsheet or a person wrote them.

A column is judged whole, because one value often settles the rest: `0,75` shows that `1,250`
is one and a quarter. Failing that, the rest of the file may. Nothing is guessed.
"""

import datetime
import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
_UNIT = re.compile(r"((?:[A-Z]{0,2}[$€£¥₹₽₺]|[A-Z]{3} ) ?)?(.*?)( ?[$€£¥₹₽₺%]| [A-Z]{3})?")
_PLAIN_DECIMAL = re.compile(r"(0|[1-9]\d*)\.(\d\d?|\d{4,})", re.ASCII)
"""The commonest case, which is worth a short cut."""
_CODES = re.compile(r"[1-9]\d?(,[1-9]\d?)+")
_EVIDENCE = 1000
"""How many of a column's values are looked at for the decimal mark of its file."""

Readings = dict[str, str]
"""A number's spelling with a decimal point, for each decimal mark that its text could have."""


class AmbiguousColumn(ValueError):
    """A column that can be read in two ways."""


class AmbiguousCell(str):
    """A cell such as `1.800` that nothing settles. It is told as typed, and never measured."""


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
            raise ValueError(f"the nesting exceeds the limit of {DEEPEST} levels")
        case Mapping():
            return "; ".join(
                f"{as_text(key)}: {as_text(item, depth + 1)}" for key, item in value.items()
            )
        case list() | tuple():
            return ", ".join(as_text(item, depth + 1) for item in value)
        case _:
            return one_line(str(value)).removesuffix(" 00:00:00")


def _number_reader(point: str, thousands: str) -> Callable[[str], str | None]:
    # A leading zero marks a code, such as 007 or a postcode, which must stay as it is.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if point == "." else ""
    pattern = re.compile(
        rf"(-?)(0|[1-9]\d*|{grouped}{indian})?(?:[{point}](\d+))?([eE][-+]\d\d?)?", re.ASCII
    )

    def read(text: str) -> str | None:
        match = pattern.fullmatch(text)
        if not match or not (match[2] or match[3]):
            return None
        sign, whole, fraction, exponent = match.groups("")
        digits = re.sub(r"\D", "", whole) or "0"
        spelled = f"{sign}{digits}.{fraction}".removesuffix(".")
        return trim_zeros(f"{Decimal(spelled + exponent):f}") if exponent else spelled

    return read


_NUMBER_READERS = {".": _number_reader(".", ", '’"), ",": _number_reader(",", ". ")}


@functools.lru_cache(maxsize=1 << 14)
def number_readings(text: str) -> Readings:
    """Read a number with each decimal mark that fits it. Zeros at its end are kept."""
    if text.isascii() and text.isdecimal() and text[0] != "0":
        return {".": text, ",": text}
    if _PLAIN_DECIMAL.fullmatch(text):
        return {".": text}
    plain = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    return {mark: number for mark, read in _NUMBER_READERS.items() if (number := read(plain))}


def is_number(text: str) -> bool:
    """Tell whether a text is a number with either decimal mark."""
    return bool(number_readings(text))


def is_ambiguous(text: str) -> bool:
    """Tell whether a number's value depends on the decimal mark, as that of `1.800` does."""
    return len(set(number_readings(text).values())) > 1


def trim_zeros(number: str) -> str:
    """Remove the zeros that end a number's decimals."""
    return number.rstrip("0").removesuffix(".") if "." in number else number


def split_unit(text: str) -> tuple[str, str, str]:
    """Split `$5`, `5 €` or `5%` into what is before the number, the number and what is after."""
    match = _UNIT.fullmatch(text) if len(text) < 50 and text.strip("0123456789.,") else None
    return (match[1] or "", match[2], match[3] or "") if match else ("", text, "")


def could_be_codes(values: Collection[str]) -> bool:
    """Tell whether a column such as `1,2`, `3` and `2,10` could list the codes of options."""
    lists = [value for value in values if "," in value]
    singles = (value for value in values if "," not in value and has_digit(value))
    return (
        bool(lists)
        and all(map(_CODES.fullmatch, lists))
        and all(value.isdecimal() and len(value) <= 2 for value in singles)
    )


def has_digit(text: str) -> bool:
    """Tell whether a text has a digit in any script."""
    return re.search(r"\d", text) is not None


def doubt_about(text: str) -> str:
    """Name the two things that an ambiguous cell could mean, and how to settle which."""
    number = split_unit(text)[1]
    readings = number_readings(number)
    if not is_ambiguous(number):
        return (
            f"{text!r} could be the number {readings[',']} or a list of codes. Write numbers with "
            "a decimal point, and lists like 1; 2"
        )
    with_point, with_comma = (trim_zeros(readings[mark]) for mark in ".,")
    if "." in number:
        examples = f"{number},00 if it is {with_comma}, or {number}0 if it is {with_point}"
    else:
        examples = f"{number}.00 if it is {with_point}, or {number}0 if it is {with_comma}"
    return f"{text!r} could be {with_point} or {with_comma}. To settle the column, write {examples}"


def _certain_marks(numbers: Iterable[str]) -> set[str]:
    """Return the decimal marks shown by numbers that fit only one, such as `0,75`."""
    return {
        mark
        for readings in map(number_readings, numbers)
        if len(readings) == 1
        for mark in readings
    }


def _likely_marks(numbers: Collection[str]) -> set[str]:
    """Return the decimal mark that `1.800` beside `650` shows, which is the comma.

    Whatever padded 1.8 with zeros would have padded 650 too, so that point is between thousands.
    """
    if not any(len(number) == 3 and number.isdecimal() for number in numbers):
        return set()
    padded = (number for number in numbers if number.endswith("0") and is_ambiguous(number))
    return {"," if "." in number else "." for number in padded}


def column_mark(numbers: Collection[str], file_mark: str | None) -> str | None:
    """Return the decimal mark of a column, or None if the evidence is missing or at odds."""
    marks = _certain_marks(numbers) or _likely_marks(numbers) | set(file_mark or "")
    return marks.pop() if len(marks) == 1 else None


def decimal_mark(columns: Iterable[Iterable[str]], separator: str | None) -> str | None:
    """Return the decimal mark of a file, or None if the evidence is missing or at odds.

    `separator` is what stands between its cells, or None in a format that stores numbers as such.
    """
    if separator is None:
        return "."
    certain, likely = set[str](), set[str]()
    for column in columns:
        values = itertools.islice(filter(has_digit, dict.fromkeys(column)), _EVIDENCE)
        numbers = [split_unit(value)[1] for value in values]
        if all(map(is_number, numbers)) and not could_be_codes(numbers):
            certain |= _certain_marks(numbers)
            likely |= _likely_marks(numbers)
        elif separator == ";" and all(map(is_number, numbers)):
            likely.add(",")
    marks = certain or ({"."} if separator == "," else likely)
    return marks.pop() if len(marks) == 1 else None


def read_number(text: str, mark: str | None) -> str:
    """Spell a number with a decimal point. `mark` decides one such as `1,234`, which fits both."""
    readings = number_readings(text)
    if not is_ambiguous(text):
        return next(iter(readings.values()))
    if mark is None:
        raise AmbiguousColumn(doubt_about(text))
    return readings[mark]


def standardise(column: Sequence[str], mark: str | None) -> list[str]:
    """Respell a column of numbers, of amounts in one currency, or of dates.

    Any other comes back as it is. `mark` is the decimal mark of the file.
    """
    values = stated_values(column)
    parts = [split_unit(value) for value in values]
    units = {(before + after).strip() for before, _, after in parts} - {""}
    numbers = {value: number for value, (_, number, _) in zip(values, parts, strict=True)}
    if values and len(units) <= 1 and "%" not in units and all(map(is_number, numbers.values())):
        mark = column_mark(numbers.values(), mark)
        spelled = {value: trim_zeros(read_number(numbers[value], mark)) for value in values}
    elif not (spelled := read_dates(values)):
        return list(column)
    return [spelled.get(cell, "") for cell in column]


def read_dates(values: Sequence[str]) -> dict[str, str]:
    """Return each value's date in ISO form, or nothing unless all are dates in one format."""
    readings = []
    for date_format in _DATE_FORMATS:
        try:
            readings.append({value: _read_date(value, date_format) for value in values})
        except ValueError:
            continue
    if not readings:
        return {}
    first, last = readings[0], readings[-1]
    if doubtful := next((value for value in values if first[value] != last[value]), None):
        raise AmbiguousColumn(
            f"{doubtful!r} could be {first[doubtful]} or {last[doubtful]}. Write dates like "
            "2024-01-31"
        )
    return first


def _read_date(text: str, date_format: str) -> str:
    """Return a date in ISO form, or raise ValueError if it is not in this format.

    A workbook's own dates come in ISO form, beside any that were typed as text.
    """
    is_iso = re.fullmatch(r"\d{4}-\d\d-\d\d", text)
    return text if is_iso else datetime.datetime.strptime(text, date_format).date().isoformat()


def read_weight(weight: Any) -> Any:
    """Accept a decimal comma in a weight that stands alone."""
    if isinstance(weight, str) and "," in weight:
        return standardise([weight], None)[0]
    return weight


def stated_values(column: Iterable[str]) -> list[str]:
    """List the distinct values, less those that stand for a missing number."""
    return [cell for cell in dict.fromkeys(column) if cell.lower() not in _NO_NUMBER]
