"""Turn a table's column into a trait: what the model is told, and what conditions compare."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from townhall.analysis.missing_codes import find_missing_codes
from townhall.people.exports import asks_for_several
from townhall.people.table import Table
from townhall.people.values import (
    JOINER,
    AmbiguousCell,
    AmbiguousColumn,
    column_mark,
    could_be_codes,
    doubt_about,
    has_digit,
    is_number,
    number_readings,
    read_dates,
    read_number,
    split_unit,
    stated_values,
    trim_zeros,
)

_LONGEST_LIST = 2000
_WORD = re.compile("[a-z]{2}")
"""No amount has one, so most text is skipped at once."""
_COMMA = re.compile(r"(,(?!\d{3}\b)(?![^()]{0,200}\)) ?)")
"""A comma that is neither between thousands nor in brackets."""
_WIDE_COMMA = re.compile(r"[、，､](?!\d{3})(?![^()（）]{0,200}[)）]) ?")
"""The same in Japanese and Chinese."""


def read_trait(table: Table, index: int, name: str, notes: list[str]) -> list[str]:
    """Return a column's cells, with numbers, dates and multi-selects each in one spelling."""
    column, place = table.column(index), f"{table.source}, column {name!r}"
    values = stated_values(column)
    try:
        spelled = read_dates(values) or _read_numbers(values, table)
    except AmbiguousColumn as doubt:
        notes.append(f"{place}: {doubt}. Until then the model sees it as typed.")
        return column
    if doubtful := next(
        (value for value in spelled.values() if isinstance(value, AmbiguousCell)), None
    ):
        notes.append(
            f"{place}: {doubt_about(doubtful)}. Until then the model sees it as typed, and it is "
            "not compared as a number."
        )
    if codes := find_missing_codes(spelled.values()):
        notes.append(
            f"{place}: if {' or '.join(codes)} means no answer, blank it. Until then the model "
            "sees it as typed."
        )
    if values and len(spelled) == len(values):
        return [spelled.get(cell, "") for cell in column]  # `n/a` among numbers is missing.
    if not spelled and index not in table.labels and table.tool != "surveymonkey":
        question = table.texts.get(index, table.names[index])
        is_form = table.tool in ("google forms", "typeform") or asks_for_several(question)
        if spelled := _read_lists(values, is_form=is_form):
            notes.append(
                f"{place}: read as a multi-select, like {min(spelled.values(), key=len)!r}."
            )
    return [spelled.get(cell, cell) for cell in column]


def _read_numbers(values: Sequence[str], table: Table) -> dict[str, str]:
    """Spell those values that are numbers with a decimal point. Some may be words, as `refused`."""
    parts = {value: split_unit(value) for value in values if not _WORD.search(value)}
    numbers = {value: number for value, (_, number, _) in parts.items() if is_number(number)}
    if not numbers:
        return {}
    if could_be_codes(values) and not _are_decimals(values, table):
        if any(value.count(",") > 1 for value in values):
            return {value: value for value in values}
        return {value: AmbiguousCell(value) if "," in value else value for value in numbers}
    mark = column_mark(numbers.values(), table.decimal_mark)
    # Beside the likes of `1.2.3` or `007`, a value such as `1.200` may not be a quantity at all.
    has_codes = any(has_digit(value) for value in values if value not in numbers)
    spelled: dict[str, str] = {}
    for value, number in numbers.items():
        before, _, after = parts[value]
        try:
            read = read_number(number, None if has_codes and mark == "," else mark)
        except AmbiguousColumn:
            spelled[value] = AmbiguousCell(value)
            continue
        is_clear = number_readings(number).get(".") == read
        is_kept = has_codes or (is_clear and bool(before or after))
        spelled[value] = value if is_kept else before + read + after
    # The zero of version 3.10 matters. A data frame's 34.0, or that of 1,234.50, does not.
    plain = [
        value
        for value in numbers
        if numbers[value] == value and not isinstance(spelled[value], AmbiguousCell)
    ]
    has_zeros = any(re.search(r"\.\d*[1-9]0+$", spelled[value]) for value in plain)
    is_grouped = any(len(spelled[value]) < len(value) for value in plain)
    if (is_grouped or not has_zeros) and not has_codes:
        spelled |= {value: trim_zeros(spelled[value]) for value in plain}
    return spelled


def _are_decimals(values: Sequence[str], table: Table) -> bool:
    """Tell whether values such as `1,2`, which could be lists of codes, are decimal numbers."""
    fractions = [value.partition(",")[2] for value in values if "," in value]
    # No number format writes both 1,2 and 2,10.
    is_uneven = len(set(map(len, fractions))) > 1 and any(part[-1] == "0" for part in fractions)
    has_three = any("," in part for part in fractions)
    has_commas = table.decimal_mark == "," or (table.separator == ";" and not table.decimal_mark)
    return has_commas and not is_uneven and not has_three


def _read_lists(values: Sequence[str], *, is_form: bool) -> dict[str, str]:
    """Respell the lists of a multi-select such as `Bus;Train`. Return nothing if it is not one.

    `is_form` says that the column comes from a questionnaire, where less evidence is needed.
    """
    values = [value for value in values if len(value) <= _LONGEST_LIST]
    if any(re.search("[;|；｜]", value) for value in values):
        lists = {value: re.split(r" ?[;|；｜] ?", value) for value in values}
        if _is_multi_select(lists.values(), in_any_place=True):
            return _join_options(lists)
    if any(_WIDE_COMMA.search(value) for value in values):
        lists = {value: [value] if "。" in value else _WIDE_COMMA.split(value) for value in values}
        if _is_multi_select(lists.values(), in_any_place=False):
            return _join_options(lists)
    if not any("," in value for value in values):
        return {}
    lists = {value: _split_at_commas(value, ()) for value in values}
    if not _is_multi_select(lists.values(), in_any_place=is_form):
        return {}
    options = {option for chosen in lists.values() for option in chosen}
    return _join_options({value: _split_at_commas(value, options) for value in values})


def _split_at_commas(value: str, options: Collection[str]) -> list[str]:
    """Split a value into the options that it lists.

    A small letter goes on with the phrase, as in `Yes, often`, unless an option ends there.
    """
    first, *rest = _COMMA.split(value)
    chosen = [first]
    for comma, piece in zip(rest[::2], rest[1::2], strict=True):
        goes_on = value[0].isupper() and piece[:1].islower()
        if goes_on and chosen[-1] not in options and piece not in options:
            chosen[-1] += comma + piece
        else:
            chosen.append(piece)
    return chosen


def _is_multi_select(answers: Collection[Sequence[str]], *, in_any_place: bool) -> bool:
    """Tell whether answers that were split into pieces are lists of options.

    Most lists of a multi-select hold an option that other answers have too.

    The state in `Salem, OR` comes back as well, but always last. So unless `in_any_place`, an
    option must come back alone or at the other end of a list.
    """
    places = defaultdict[str, set[object]](set)
    for number, chosen in enumerate(answers):
        for position, option in enumerate(chosen):
            ends = position == 0, position == len(chosen) - 1
            places[option].add(number if in_any_place else ends)
    lists = [chosen for chosen in answers if len(chosen) > 1]
    shared = sum(any(option and len(places[option]) > 1 for option in chosen) for chosen in lists)
    return bool(lists) and 2 * shared >= len(lists)


def _join_options(lists: dict[str, list[str]]) -> dict[str, str]:
    joined = {value: JOINER.join(filter(None, chosen)) for value, chosen in lists.items()}
    return {value: text for value, text in joined.items() if text != value}
