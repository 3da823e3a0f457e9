"""Tell a table's records from what people put among them: units, headings, totals and footnotes.

A row is judged against the rows around it, so little here depends on the language. Every row
that is left out is named in a note.
"""

import bisect
import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence

from townhall.core.errors import InputError
from townhall.core.text import count
from townhall.people.formats import Merge, SheetRow
from townhall.people.values import has_digit, is_number, number_readings, split_unit, stated_values

_SAMPLE, _LONGEST_FOOTER = 200, 30
_FEWEST_SUMMED = 8
"""With fewer rows, someone's own numbers could equal the sums above them by chance."""
_TOTAL = re.compile(
    r"(grand |sub-?|zwischen|gesamt)?(total[se]?|totaal|summe|gesamt|insgesamt|razem|celkem|toplam"
    r"|összesen|итого|всего|合计|合計|总计|總計|합계|総計|総合計|小計|小计|총계|총합계|소계"
    r"|gesamtergebnis|teilergebnis|ogółem|łącznie|suma końcowa|eindtotaal|totalsumma|yhteensä"
    r"|genel toplam|общий итог)( g[eé]n[eé]ral| geral| complessivo)?:?",
    re.IGNORECASE,
)
"""The label of a row of totals, in several languages: "Grand total", "Summe"."""
_SUMMARY = re.compile(
    rf"(\w+ ){{0,2}}({_TOTAL.pattern}|sum|suma|summa|average|avg|mean|median|count|durchschnitt"
    r"|mittelwert|moyenne|promedio|m[eé]dia|średnia|gemiddelde|среднее|平均値?|平均值|中央値|평균)"
    r"( \w+)?[.:]?( [\d(].{0,30})?",
    re.IGNORECASE,
)
"""Words that may head a total, but may as well be a name or a rating."""
_UNIT = re.compile(
    r"[(\[].*[)\]]|(in )?([$€£¥%#]|[kcm]?m|kg|g|lbs?|ft|eur|usd|gbp|chf|euros?|dollars?|years?|yrs"
    r"|jahre|ans|años|anos|months|days|h|hours|min|minutes|count|number|integer|percent)"
    r"( ?(/|per ).+)?",
    re.IGNORECASE,
)
"""A cell that gives only a unit: "(years)", "in EUR", "kg"."""
_FOOTNOTE_MARK = re.compile(
    r"[`*#†‡¹²³©※]|\(\d\) |(sources?|notes?|quelle|fuente|fonte) ?:|n ?= ?\d", re.IGNORECASE
)
"""The start of a note under a table: "*", "Source:", "n = 120"."""
_PROSE = re.compile(r":( |$)|：|( \S+){3}")
_DASHES = re.compile(r":?[-–—=]*:?")


def find_records(
    header: SheetRow,
    rows: Sequence[SheetRow],
    merges: Sequence[Merge],
    source: str,
    notes: list[str],
) -> list[SheetRow]:
    """Return the records among the rows below a header, each as wide as it, with merges filled."""
    width, rows = len(header.cells), list(rows)
    for row in rows:
        row.cells.extend([""] * (width - len(row.cells)))

    def leave_out(unwanted: Sequence[SheetRow], what: str) -> None:
        if numbers := {row.number for row in unwanted}:
            notes.append(f"{source}: left out {_name_rows(sorted(numbers))} ({what}).")
            rows[:] = [row for row in rows if row.number not in numbers]

    if len(rows) > 1 and all(map(_DASHES.fullmatch, rows[0].cells)):
        leave_out(rows[:1], "only dashes")
    if width > 1:
        leave_out([row for row in rows[1:] if row.cells == header.cells], "the header again")
    if len(rows) > 1:
        leave_out(_find_headings(rows, merges), "a heading or a remark")
    if filled := _fill_merges(rows, merges):
        notes.append(f"{source}: filled {count(filled, 'merged cell')} with the value shown there.")
    leave_out(rows[_footer_start(rows) :], "a total or a footnote")
    leave_out(_find_subtotals(rows), "a subtotal")
    if len(rows) > 1 and _is_units(rows[0], _NearbyRecords(rows[1:_SAMPLE]), source):
        leave_out(rows[:1], "units")
    for row in rows:
        if any(row.cells[width:]):
            raise InputError(
                f"{source}, row {row.number}: it has more cells than the header has names "
                f"({width}). Name every column, and put quotes around a value that holds the "
                "separator."
            )
        del row.cells[width:]
    return rows


class _NearbyRecords:
    """What the records near some row have in each column."""

    def __init__(self, nearby: Sequence[SheetRow]) -> None:
        rows = [row for row in nearby if _could_be_record(row)] or nearby
        self.size = len(rows)
        by_column = itertools.zip_longest(*(row.cells for row in rows), fillvalue="")
        self._columns = list(map(stated_values, by_column))
        self.numeric = {
            position
            for position, values in enumerate(self._columns)
            if values and all(map(_is_amount, values))
        }
        filled = [_filled(row) for row in rows]
        times = Counter(position for cells in filled for position in cells)
        self._always_filled = {position for position in times if times[position] == len(rows)}
        self.usual_width = sorted(map(len, filled))[len(rows) // 2]

    def values(self, position: int) -> list[str]:
        return self._columns[position] if position < len(self._columns) else []

    def fits(self, row: SheetRow) -> bool:
        """Tell whether a row has a number under numbers, or a value that its column has."""
        return any(
            _is_amount(cell) if position in self.numeric else cell in self.values(position)
            for position, cell in _filled(row).items()
        )

    def has_gap(self, row: SheetRow) -> bool:
        """Tell whether a row lacks something that all the records have."""
        return not self._always_filled <= _filled(row).keys()

    def is_thin(self, row: SheetRow) -> bool:
        return len(_filled(row)) <= max(1, self.usual_width // 2)


def _name_rows(numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers[:10]))
    more = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    return f"rows {listed}{more}" if len(numbers) > 1 else f"row {listed}"


def _filled(row: SheetRow) -> dict[int, str]:
    return {position: cell for position, cell in enumerate(row.cells) if cell}


def _is_amount(cell: str) -> bool:
    return is_number(split_unit(cell)[1])


def _could_be_record(row: SheetRow) -> bool:
    first, *others = filter(None, row.cells)
    return bool(others) and not _TOTAL.fullmatch(first)


def _find_headings(rows: Sequence[SheetRow], merges: Sequence[Merge]) -> list[SheetRow]:
    """Find lone texts that are merged across the table, or stand in a first column of numbers."""
    lone = [row for row in rows if row.cells.count("") == len(row.cells) - 1]
    if not lone or (body := _NearbyRecords(rows[:_SAMPLE])).usual_width == 1:
        return []
    across = {
        merge.top for merge in merges if 2 * (merge.right - merge.left + 1) > body.usual_width
    }
    is_numbered = 0 in body.numeric and body.usual_width > 2
    return [
        row
        for row in lone
        if row.number in across
        or (is_numbered and stated_values(row.cells[:1]) and not _is_code(row.cells[0]))
    ]


def _is_code(cell: str) -> bool:
    return _is_amount(cell) or (has_digit(cell) and " " not in cell)


def _fill_merges(rows: Sequence[SheetRow], merges: Sequence[Merge]) -> int:
    """Copy each merged value, which is stored at its top left, to the rest of its cells."""
    numbers, filled = [row.number for row in rows] if merges else [], 0
    for merge in merges:
        start = bisect.bisect_left(numbers, merge.top)
        inside = rows[start : bisect.bisect_right(numbers, merge.bottom)]
        if not inside or inside[0].number != merge.top:
            continue
        value = "".join(inside[0].cells[merge.left : merge.left + 1])
        for row in inside if value else ():
            for position in range(merge.left, min(merge.right + 1, len(row.cells))):
                filled += not row.cells[position]
                row.cells[position] = row.cells[position] or value
    return filled


def _footer_start(rows: Sequence[SheetRow]) -> int:
    """Find the first of the totals and footnotes that end a table."""
    start = len(rows)
    for position in reversed(range(max(len(rows) - _LONGEST_FOOTER, 1), len(rows))):
        row, nearby = rows[position], rows[max(position - _SAMPLE, 0) : position]
        body = _NearbyRecords(nearby)
        if _is_total(row, rows[:position], body) or _is_footnote(row, nearby, body):
            start = position
        elif body.fits(row) or not body.is_thin(row) or body.usual_width == 1:
            break  # Any other line belongs to the footer if one above it does.
    return start


def _is_total(row: SheetRow, above: Sequence[SheetRow], body: _NearbyRecords) -> bool:
    """Tell whether a row is a total or a mean of the rows above it."""
    labels = [cell for cell in stated_values(row.cells) if not _is_amount(cell)]
    if len(set(labels)) > 1 or (body.usual_width == 1 and not _TOTAL.fullmatch("".join(labels))):
        return False
    label = "".join(labels)
    if _TOTAL.fullmatch(label) and not any(label in other.cells for other in above[-_SAMPLE:]):
        return True
    among_numbers = [cell for position, cell in _filled(row).items() if position in body.numeric]
    is_odd = body.has_gap(row) or label in among_numbers
    if _has_summary_word(label):
        return is_odd or any(_check_sums(row, above, or_means=True))
    if is_odd and len(above) > 2 and set(_check_sums(row, above, or_means=False)) == {True}:
        return True
    # Under a label in no known language, the numbers alone must show it.
    is_new_label = bool(label) and not any(label in other.cells for other in above[-_SAMPLE:])
    if not is_new_label or len(above) < _FEWEST_SUMMED:
        return False
    if set(_check_sums(row, above, or_means=True)) != {True}:
        return False
    return is_odd or (len(among_numbers) > 1 and any(_check_sums(row, above, or_means=False)))


@functools.lru_cache(maxsize=4096)
def _has_summary_word(cell: str) -> bool:
    return len(cell) < 60 and not cell.endswith("?") and bool(_SUMMARY.fullmatch(cell))


def _check_sums(row: SheetRow, above: Sequence[SheetRow], *, or_means: bool) -> list[bool]:
    """Tell, for each of a row's first ten numbers, whether it is the sum of those above it."""
    amounts = [(position, cell) for position, cell in _filled(row).items() if _is_amount(cell)]
    verdicts = []
    for position, cell in amounts[:10]:
        column = Counter("".join(other.cells[position : position + 1]) for other in above)
        verdicts.append(any(_sums_up(cell, column, mark, or_means=or_means) for mark in ".,"))
    return verdicts


def _sums_up(cell: str, column: Counter[str], mark: str, *, or_means: bool) -> bool:
    def value(text: str) -> float:
        return float(number_readings(split_unit(text)[1]).get(mark, "nan"))

    parts = [(value(text), times) for text, times in column.items() if _is_amount(text)]
    if sum(times for number, times in parts if number) < 2:
        return False
    total = sum(number * times for number, times in parts)
    mean = total / sum(times for _, times in parts)
    # A mean that is a whole number is too easily someone's own value.
    is_mean = or_means and value(cell) % 1 > 0 and math.isclose(value(cell), mean, abs_tol=0.051)
    return is_mean or math.isclose(value(cell), total, rel_tol=1e-9, abs_tol=0.011)


def _find_subtotals(rows: Sequence[SheetRow]) -> list[SheetRow]:
    """Find the rows that are named as totals and do add up those since the last one."""
    subtotals, start = list[SheetRow](), 0
    for position, row in enumerate(rows):
        if any(map(_has_summary_word, row.cells[:3])) and any(map(_TOTAL.search, row.cells[:3])):
            group, start = rows[start:position], position + 1
            if any(_check_sums(row, group, or_means=False)) or (
                group and _NearbyRecords(group[-_SAMPLE:]).has_gap(row) and _has_only_a_total(row)
            ):
                subtotals.append(row)
    return subtotals


def _has_only_a_total(row: SheetRow) -> bool:
    label, *others = filter(None, row.cells)
    return bool(_TOTAL.search(label) and others) and all(map(_is_amount, others))


def _is_footnote(row: SheetRow, above: Sequence[SheetRow], body: _NearbyRecords) -> bool:
    """Tell whether a row near the end of a table is a remark and not a record."""
    position, text = next(iter(_filled(row).items()))
    column, is_thin = body.values(position), body.is_thin(row)
    if _FOOTNOTE_MARK.match(text) and not any(map(_FOOTNOTE_MARK.match, column)):
        return is_thin or body.has_gap(row) or not body.fits(row)
    if body.usual_width == 1 or text.endswith("?"):
        return False
    is_no_code = bool(column) and all(map(_is_code, column)) and not _is_code(text)
    if is_no_code and body.has_gap(row) and _follows_gap(row, above):
        return True
    if body.fits(row):
        return False
    is_prose = bool(_PROSE.search(text)) and not any(map(_PROSE.search, column))
    if is_thin:
        return is_prose or is_no_code or _follows_gap(row, above)
    return is_no_code and (is_prose or (position == 0 and body.has_gap(row)))


def _follows_gap(row: SheetRow, above: Sequence[SheetRow]) -> bool:
    """Tell whether there is an empty row above this one, in a table that has few."""
    gaps = [
        lower.number - upper.number > 1 + sum(cell.count("\n") for cell in upper.cells)
        for upper, lower in itertools.pairwise([*above, row])
    ]
    return gaps[-1] and 2 * sum(gaps[:-1]) < max(len(gaps) - 1, 1)


def _is_units(row: SheetRow, body: _NearbyRecords, source: str) -> bool:
    """Spot a first row that has words, and no number, above the columns of numbers."""
    cells = {position: cell for position, cell in _filled(row).items() if stated_values([cell])}
    words = [cell for position, cell in cells.items() if position in body.numeric]
    if not words or body.fits(row):
        return False
    if all(map(_UNIT.fullmatch, words)) and (
        len(words) > 1 or body.has_gap(row) or all(map(_UNIT.fullmatch, cells.values()))
    ):
        return True
    if any(map(_is_code, words)):
        return False
    if len(words) == len(cells) and body.has_gap(row):
        return True
    if body.size > 1 and len(set(words)) > 1:
        raise InputError(
            f"{source}, row {row.number}: it has words where the others have numbers, so it may be "
            "units or a second header. If so, delete it. If not, move it further down."
        )
    return False
