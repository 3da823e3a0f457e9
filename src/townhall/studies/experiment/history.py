"""Read a table of past tests: a row for each text in each test, with its real result."""

import math
import re
from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, NamedTuple

from pydantic import Field, model_validator

from townhall.analysis.missing_codes import find_missing_codes
from townhall.core.data import Data, Line
from townhall.core.errors import InputError
from townhall.core.inputs import InputFile
from townhall.core.text import count
from townhall.people import Table, read_table
from townhall.people.values import AmbiguousColumn, is_number, standardise

MOST_ROWS, FEWEST_TESTS = 30_000, 20
_USUAL_NAMES = {
    "test": ("test", "test_id", "test_name", "experiment", "experiment_id", "campaign"),
    "text": ("text", "headline", "ad", "ad_text", "copy", "subject", "subject_line", "title"),
    "trials": ("trials", "impressions", "views", "visitors", "sent", "delivered"),
    "successes": ("successes", "clicks", "conversions", "opens"),
    "result": ("result", "rate", "ctr", "score", "open_rate", "click_rate", "conversion_rate"),
}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'’\s]\d{3})+")


class PastTests(Data):
    """A table of past tests to learn from. Columns with the usual names need not be named."""

    file: InputFile
    """The table, with a row for each text in each test."""
    sheet: Line | None = None
    """The sheet to read from a workbook. It is needed if several sheets hold a table."""
    test: Line = ""
    """The column that says which test a row belongs to."""
    text: Line = ""
    """The column of the texts that were tested."""
    trials: Line = ""
    """The column of how many people saw each text."""
    successes: Line = ""
    """The column of how many of them did what was hoped, such as clicking."""
    result: Line = ""
    """In place of `trials` and `successes`, a column of any number of which more is better."""
    replay: Annotated[int, Field(ge=0, le=5000)] = 20
    """How many past tests the panel is shown, to learn what it is worth."""

    @model_validator(mode="before")
    @classmethod
    def _expand_path(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | PathLike) else value


class Arm(NamedTuple):
    """One text in a past test, and how it did."""

    text: str
    successes: float
    trials: float | None
    """Without them, `successes` is the result."""

    @property
    def result(self) -> float:
        """Its rate of success, or its own result where the table has no counts."""
        return self.successes / (self.trials or 1)


class PastTest(NamedTuple):
    """A past test in which several texts were compared."""

    id: str
    arms: list[Arm]
    """From the worst up."""

    @property
    def z(self) -> float | None:
        """How far apart the best and the worst are, in standard errors."""
        worst, best = self.arms[0], self.arms[-1]
        if not (worst.trials and best.trials):
            return None
        both = (worst.successes + best.successes) / (worst.trials + best.trials)
        error = math.sqrt(both * (1 - both) * (1 / worst.trials + 1 / best.trials))
        return (best.result - worst.result) / error


def read_history(history: PastTests, notes: list[str]) -> list[PastTest]:
    """Return the past tests in which some text did better than another."""
    named = [name for role in _USUAL_NAMES if (name := dict(history)[role])]
    expected = [*named, *(name for names in _USUAL_NAMES.values() for name in names)]
    table = read_table(history.file, history.sheet, expected, MOST_ROWS)
    notes += table.notes
    tests, texts = (
        table.column(_require_column(table, history, role)) for role in ("test", "text")
    )
    successes, trials = _read_results(table, history)

    arms: dict[str, dict[str, list[tuple[float, float | None]]]] = {}
    test, blank = "", 0
    for row, test_cell, text, won, tried in zip(
        table.rows, tests, texts, successes, trials, strict=True
    ):
        if not (test := test_cell or test):  # A merged cell is filled in its first row only.
            raise InputError(f"{table.source}, row {row.number}: it names no test. Fill that in.")
        if not text or won is None or tried == 0:
            blank += 1
        elif tried is not None and not 0 <= won <= tried:
            raise InputError(
                f"{table.source}, row {row.number}: {won:g} successes in {tried:g} trials cannot "
                "be. Mend it, or name the right columns under `history`."
            )
        else:
            arms.setdefault(test, {}).setdefault(text, []).append((won, tried))
    past = [_pool_repeats(id_, rows) for id_, rows in arms.items()]
    usable = [
        past_test for past_test in past if past_test.arms[0].result < past_test.arms[-1].result
    ]
    if blank or len(usable) < len(past):
        notes.append(
            f"{table.source}: left out {count(blank, 'row')} with no text or result, and "
            f"{count(len(past) - len(usable), 'test')} with nothing to compare."
        )
    if len(usable) < FEWEST_TESTS:
        raise InputError(
            f"{table.source} has {count(len(usable), 'test')} of two or more texts with different "
            f"results. Learning takes at least {FEWEST_TESTS}: add more, or remove `history`."
        )
    return usable


def _pool_repeats(id_: str, rows: Mapping[str, list[tuple[float, float | None]]]) -> PastTest:
    arms = []
    for text, outcomes in rows.items():
        won, tried = sum(row[0] for row in outcomes), sum(row[1] or 0 for row in outcomes)
        arms.append(Arm(text, won, tried) if tried else Arm(text, won / len(outcomes), None))
    return PastTest(id_, sorted(arms, key=lambda arm: (arm.result, arm.text)))


def _read_results(
    table: Table, history: PastTests
) -> tuple[list[float | None], list[float | None]]:
    """Return each row's successes and trials, or its result and None.

    Counts are preferred to a rate, since they tell a sure result from a lucky one.
    """
    counts = (
        []
        if history.result
        else [_find_column(table, history, role) for role in ("successes", "trials")]
    )
    if counts and counts[0] is not None and counts[1] is not None:
        trials = [number or 0 for number in _read_numbers(table, counts[1], whole=True)]
        return _read_numbers(table, counts[0], whole=True), [*trials]
    if history.successes or history.trials:
        _require_column(table, history, "successes" if history.trials else "trials")
    position = _require_column(table, history, "result")
    results = _read_numbers(table, position, whole=False)
    _refuse_missing_codes(table, position, results)
    return results, [None] * len(results)


def _refuse_missing_codes(table: Table, position: int, results: list[float | None]) -> None:
    """Raise `InputError` for a result such as -99, which would pass for a test's worst or best."""
    cells = ["" if result is None else f"{result:.15g}" for result in results]
    codes = find_missing_codes(cells)
    for row, cell in zip(table.rows, cells, strict=True):
        if cell in codes:
            raise InputError(
                f"{table.source}, row {row.number}: {table.names[position]} is {cell}, which may "
                "be a code for no result. If it is, leave such cells empty. If it is a real "
                f"result, write {cell}.0001."
            )


def _find_column(table: Table, history: PastTests, role: str) -> int | None:
    if name := dict(history)[role]:
        if (position := table.find(name)) is None:
            raise InputError(table.lacks(name))
        return position
    positions = sorted(
        {position for name in _USUAL_NAMES[role] if (position := table.find(name)) is not None}
    )
    if len(positions) > 1:
        first, second = (table.names[position] for position in positions[:2])
        raise InputError(
            f"{table.source}: either {first!r} or {second!r} could be the {role}. Say which, as "
            f"with `{role}: {first}` under `history`."
        )
    return positions[0] if positions else None


def _require_column(table: Table, history: PastTests, role: str) -> int:
    if (position := _find_column(table, history, role)) is None:
        counts = " (or `trials` and `successes`)" if role == "result" else ""
        raise InputError(
            f"{table.source}: no column is plainly the {role}. Set `{role}`{counts} under "
            f"`history` to one of: {', '.join(filter(None, table.names[:30]))}."
        )
    return position


def _read_numbers(table: Table, position: int, *, whole: bool) -> list[float | None]:
    typed = table.column(position)
    cells = [cell.removesuffix("%").strip() for cell in typed]
    if whole:
        cells = [re.sub(r"\D", "", cell) if _THOUSANDS.fullmatch(cell) else cell for cell in cells]
    elif len({cell.endswith("%") for cell in typed if any(map(str.isdigit, cell))}) > 1:
        raise InputError(
            f"{table.source}: only some of {table.names[position]} has %. Use one form."
        )
    try:
        cells = standardise(cells, table.decimal_mark)
    except AmbiguousColumn as doubt:
        raise InputError(f"{table.source}, {table.names[position]}: {doubt}.") from None
    numbers: list[float | None] = []
    for row, cell in zip(table.rows, cells, strict=True):
        if cell and not is_number(cell):
            raise InputError(
                f"{table.source}, row {row.number}: {table.names[position]} is {cell!r}. Write a "
                "number, or leave it empty."
            )
        try:
            numbers.append(float(cell) if cell else None)
        except ValueError:
            numbers.append(None)  # Only if another cell is no number, which is refused above.
    return numbers
