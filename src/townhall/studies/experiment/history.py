"""Read a table of past tests: a row for each text in each test, with its real result."""

import math
import re
from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, NamedTuple

from pydantic import Field, model_validator

from townhall.core.data import Data, Line
from townhall.core.errors import InputError
from townhall.core.inputs import InputFile
from townhall.core.text import count
from townhall.people import Table, read_table
from townhall.people.values import Ambiguous, is_number, standardise

MOST_ROWS, FEWEST_TESTS = 30_000, 20
_USUAL = {
    "test": ("test", "test_id", "test_name", "experiment", "experiment_id", "campaign"),
    "text": ("text", "headline", "ad", "ad_text", "copy", "subject", "subject_line", "title"),
    "trials": ("trials", "impressions", "views", "visitors", "sent", "delivered"),
    "successes": ("successes", "clicks", "conversions", "opens"),
    "result": ("result", "rate", "ctr", "score", "open_rate", "click_rate", "conversion_rate"),
}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'’\s]\d{3})+")


class History(Data):
    """Each of the columns is found by its usual names, unless it is named here."""

    file: InputFile
    sheet: Line | None = None
    test: Line = ""
    text: Line = ""
    trials: Line = ""
    successes: Line = ""
    """How many saw the text, and how many of them did what was hoped."""
    result: Line = ""
    """Instead of those two: any number of which more is better."""
    replay: Annotated[int, Field(ge=0, le=5000)] = 20
    """How many past tests the panel is shown, to learn what it is worth."""

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str | PathLike) else given


class Arm(NamedTuple):
    text: str
    successes: float
    trials: float | None
    """Without them, `successes` is the result."""

    @property
    def result(self) -> float:
        return self.successes / (self.trials or 1)


class PastTest(NamedTuple):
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


def read_history(history: History, notes: list[str]) -> list[PastTest]:
    named = [name for role in _USUAL if (name := getattr(history, role))]
    expected = [*named, *(name for names in _USUAL.values() for name in names)]
    table = read_table(history.file, history.sheet, expected, MOST_ROWS)
    notes += table.notes
    tests, texts = (table.column(_needed(table, history, role)) for role in ("test", "text"))
    successes, trials = _results(table, history)

    arms: dict[str, dict[str, list[tuple[float, float | None]]]] = {}
    test, blank = "", 0
    for row, given, text, won, tried in zip(
        table.rows, tests, texts, successes, trials, strict=True
    ):
        if not (test := given or test):  # A merged cell is filled in its first row only.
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
    past = [_pooled(id_, own) for id_, own in arms.items()]
    usable = [it for it in past if it.arms[0].result < it.arms[-1].result]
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


def _pooled(id_: str, rows: Mapping[str, list[tuple[float, float | None]]]) -> PastTest:
    arms = []
    for text, own in rows.items():
        won, tried = sum(row[0] for row in own), sum(row[1] or 0 for row in own)
        arms.append(Arm(text, won, tried) if tried else Arm(text, won / len(own), None))
    return PastTest(id_, sorted(arms, key=lambda arm: (arm.result, arm.text)))


def _results(table: Table, history: History) -> tuple[list[float | None], list[float | None]]:
    """Counts are preferred to a rate, since they tell a sure result from a lucky one."""
    counts = [] if history.result else [_find(table, history, r) for r in ("successes", "trials")]
    if counts and counts[0] is not None and counts[1] is not None:
        trials = [number or 0 for number in _numbers(table, counts[1], whole=True)]
        return _numbers(table, counts[0], whole=True), [*trials]
    if history.successes or history.trials:
        _needed(table, history, "successes" if history.trials else "trials")
    results = _numbers(table, _needed(table, history, "result"), whole=False)
    return results, [None] * len(results)


def _find(table: Table, history: History, role: str) -> int | None:
    if name := getattr(history, role):
        if (at := table.find(name)) is None:
            raise InputError(table.lacks(name))
        return at
    found = sorted({at for name in _USUAL[role] if (at := table.find(name)) is not None})
    if len(found) > 1:
        first, second = (table.names[at] for at in found[:2])
        raise InputError(
            f"{table.source}: either {first!r} or {second!r} could be the {role}. Say which, as "
            f"with `{role}: {first}` under `history`."
        )
    return found[0] if found else None


def _needed(table: Table, history: History, role: str) -> int:
    if (at := _find(table, history, role)) is None:
        counts = " (or `trials` and `successes`)" * (role == "result")
        raise InputError(
            f"{table.source}: no column is plainly the {role}. Set `{role}`{counts} under "
            f"`history` to one of: {', '.join(filter(None, table.names[:30]))}."
        )
    return at


def _numbers(table: Table, at: int, *, whole: bool) -> list[float | None]:
    given = table.column(at)
    cells = [cell.removesuffix("%").strip() for cell in given]
    if whole:
        cells = [re.sub(r"\D", "", it) if _THOUSANDS.fullmatch(it) else it for it in cells]
    elif len({cell.endswith("%") for cell in given if any(map(str.isdigit, cell))}) > 1:
        raise InputError(f"{table.source}: only some of {table.names[at]} has %. Use one form.")
    try:
        cells = standardise(cells, table.decimal_mark)
    except Ambiguous as doubt:
        raise InputError(f"{table.source}, {table.names[at]}: {doubt}.") from None
    numbers: list[float | None] = []
    for row, cell in zip(table.rows, cells, strict=True):
        if cell and not is_number(cell):
            raise InputError(
                f"{table.source}, row {row.number}: {table.names[at]} is {cell!r}. Write a "
                "number, or leave it empty."
            )
        try:
            numbers.append(float(cell) if cell else None)
        except ValueError:
            numbers.append(None)  # Only if another cell is no number, which is refused above.
    return numbers
