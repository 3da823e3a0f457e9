"""Tell whether a column of a table all but gives away the answers to a question.

A follow-up that only some were asked, a recoded copy and a finer version of the same fact all do.
A trait that merely predicts well does not: one that splits people 90% to 10% on a yes or a no
explains 64% of the variance, and a leak must explain 70%.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from townhall.analysis.groups import NUMBER
from townhall.analysis.shares import Array

_LEAST_EXPLAINED = 0.7
_FEWEST_CASES = 5
"""With fewer people on either side of a split, a perfect match may be chance."""
_MOST_THRESHOLDS = 50
_LEAST_RULED_OUT = 0.15
"""The share of people whose answers a filled or an empty cell must rule out to be a leak."""
_LEAST_UPTAKE = 0.2
"""The share of those who gave the other answers who must have such a cell."""
_FEWEST_EXPECTED = 8
"""If so many cases are expected, chance gives none of them about once in 3,000 times."""
_EMPTY = re.compile(r"|[-–.?]|n/?a|none|null|missing|skipped|not (asked|applicable)")
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f]+"
)
"""Scripts in which a word is not set off by spaces, such as Japanese, Chinese and Thai."""

Codes = NDArray[np.intp]


def is_filled(cell: str) -> bool:
    """Tell whether a cell holds a value, and not just a mark that there is none."""
    return not _EMPTY.fullmatch(cell.strip().casefold())


class LeakCandidate:
    """A column's cells, prepared for checking against any number of questions."""

    def __init__(self, cells: Sequence[str]) -> None:
        cells = [cell.casefold() for cell in cells]
        self._filled = np.array([is_filled(cell) for cell in cells])
        self._values = _codes_of_common_values(cells)
        self._clue_rows, self._clues = _clues_in(cells)

    def gives_away(self, answers: Codes) -> bool:
        """Tell whether this column all but reveals the answers to a question.

        `answers` holds each row's option, from 0, or -1 if that person did not answer.
        """
        answered = answers >= 0
        if np.count_nonzero(answered) < 2 * _FEWEST_CASES:
            return False
        chosen, options = answers[answered], int(answers.max()) + 1
        totals = np.bincount(chosen, minlength=options).astype(float)
        by_value = _crosstab(self._values[answered], chosen, options)
        by_presence = _crosstab(self._filled[answered].astype(np.intp), chosen, options)
        kept = answered[self._clue_rows]
        by_clue = _crosstab(self._clues[kept], answers[self._clue_rows[kept]], options)
        return (
            _is_explained(by_value.T, by_value.sum(axis=1))  # An option, by the values.
            or _is_explained(np.vstack([by_presence, by_clue]), totals)  # A clue, by the options.
            or any(_rules_out_answers(counts, totals) for counts in by_presence)
        )


def _codes_of_common_values(cells: Sequence[str]) -> Codes:
    """Number the values. Rare ones share a number, or free text would seem to explain anything."""
    common = [value for value, times in Counter(cells).items() if times >= 3]
    codes = {value: code for code, value in enumerate(common, 1)}
    return np.array([codes.get(cell, 0) for cell in cells], np.intp)


def _clues_in(cells: Sequence[str]) -> tuple[Codes, Codes]:
    """List pairs of a row and a clue that it shows: a value, a word, or a number above a limit."""
    numbers = [float(cell) for cell in cells if NUMBER.fullmatch(cell)]
    parts = np.linspace(0, 1, _MOST_THRESHOLDS, endpoint=False)
    limits = np.unique(np.quantile(numbers, parts, method="lower")) if numbers else np.zeros(0)
    codes: dict[object, int] = {}
    shown: dict[str, list[int]] = {}
    for cell in dict.fromkeys(cells):
        clues: list[object] = [("value", cell), *dict.fromkeys(_words_in(cell))]
        if NUMBER.fullmatch(cell):
            clues += range(int(np.searchsorted(limits, float(cell))))
        shown[cell] = [codes.setdefault(clue, len(codes)) for clue in clues]
    rows = np.repeat(np.arange(len(cells)), [len(shown[cell]) for cell in cells])
    return rows, np.array([clue for cell in cells for clue in shown[cell]], np.intp)


def _words_in(cell: str) -> list[str]:
    """Return a cell's words. In unspaced text, any one to three characters may be a word."""
    words = re.findall(r"\w+", _UNSPACED.sub(" ", cell))
    for run in _UNSPACED.findall(cell):
        for size in (1, 2, 3):
            words += [run[start : start + size] for start in range(len(run) - size + 1)]
    return words


def _crosstab(rows: Codes, columns: Codes, width: int) -> Array:
    size = (int(rows.max(initial=0)) + 1) * width
    return np.bincount(rows * width + columns, minlength=size).reshape(-1, width).astype(float)


def _is_explained(counts: Array, sizes: Array) -> bool:
    """Tell whether groups of these `sizes` explain who has any one feature (adjusted R squared).

    `counts` has a row for each feature, with how many in each group have it.
    """
    counts, sizes = counts[:, sizes > 0], sizes[sizes > 0]
    people, cases = sizes.sum(), counts.sum(axis=1)
    testable = np.minimum(cases, people - cases) >= _FEWEST_CASES
    counts, cases = counts[testable], cases[testable]
    within = (counts * (1 - counts / sizes)).sum(axis=1) / max(people - len(sizes), 1)
    overall = cases * (1 - cases / people) / (people - 1)
    return bool((within <= (1 - _LEAST_EXPLAINED) * overall).any())


def _rules_out_answers(counts: Array, totals: Array) -> bool:
    """Tell whether some people all but never give answers that are common among everyone.

    This finds a follow-up that many of those who were asked left blank.
    """
    expected = totals * counts.sum() / totals.sum()
    absent = counts <= 0.05 * expected
    return bool(
        totals[absent].sum() >= _LEAST_RULED_OUT * totals.sum()
        and expected[absent].sum() >= _FEWEST_EXPECTED
        and counts.sum() >= _LEAST_UPTAKE * totals[~absent].sum()
    )
