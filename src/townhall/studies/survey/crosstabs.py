"""Break questions down by the people's traits, and find the groups that stand out.

Only real answers can show that a group differs, which gets a mark. A gap among simulated people is
at most a lean.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from townhall.analysis.differences import direction, gap_in_errors, is_large, significant
from townhall.analysis.gaps import FEWEST, Gap
from townhall.analysis.shares import IntervalEstimate
from townhall.polling.tally import QuestionTally
from townhall.studies.survey.calibration import add_best_estimates

Cell = tuple[str, str]
"""A cell of a cross-tab, which is ("option", its text) or ("measure", its key)."""


@dataclass
class Segment:
    """One group's answers to one question."""

    tally: QuestionTally
    gaps: dict[Cell, Gap]
    marks: dict[Cell, int] = field(default_factory=dict)
    """For a calibrated question: 1 or -1 where the group is significantly higher or lower."""
    leans: dict[Cell, int] = field(default_factory=dict)
    """For a simulated question: 1 or -1 where the gap is large as well as beyond noise."""

    def as_json(self) -> dict[str, Any]:
        """Return the group's tally for `results.json`, with each cell's mark or lean."""
        result = self.tally.as_json()
        for key, signs in (("differs", self.marks), ("leans", self.leans)):
            for (kind, name), sign in signs.items():
                cell = result["options"][name] if kind == "option" else result[name]
                cell[key] = direction(sign)
        return result


Crosstab = dict[str, Segment]


def crosstabs(
    wholes: Sequence[QuestionTally], groups: Mapping[str, Sequence[int]]
) -> list[Crosstab]:
    """Return a table for each question, with a segment for each group of one trait."""
    parents = [whole for whole in wholes for _ in groups]
    parts = iter(
        add_best_estimates(
            [whole.among(rows) for whole in wholes for rows in groups.values()], parents
        )
    )
    tables = []
    for whole in wholes:
        table = {}
        for label, rows in groups.items():
            part, gaps = next(parts), {}
            if _base_size(part) >= FEWEST and _base_size(whole) - _base_size(part) >= FEWEST:
                others = np.ones(len(whole.weights), bool)
                others[np.asarray(rows)] = False
                gaps = _gaps(whole.among(rows), whole.among(np.flatnonzero(others)))
            table[label] = Segment(part, gaps)
        tables.append(table)
    return tables


def mark_differences(tables: Sequence[Crosstab]) -> None:
    """Set the marks and leans in one question's tables, testing all their cells as one family."""
    segments = [segment for table in tables for segment in table.values()]
    gaps = {
        (index, cell): gap.in_errors
        for index, segment in enumerate(segments)
        for cell, gap in segment.gaps.items()
    }
    significant_signs = significant(gaps)
    for index, segment in enumerate(segments):
        signs = {
            cell: significant_signs[index, cell]
            for cell in segment.gaps
            if (index, cell) in significant_signs
        }
        if segment.tally.calibrated:
            segment.marks = signs
        else:
            segment.leans = {
                cell: sign for cell, sign in signs.items() if segment.gaps[cell].is_large
            }


def _base_size(tally: QuestionTally) -> int:
    return tally.real_n if tally.calibrated else tally.n


def _gaps(group: QuestionTally, others: QuestionTally) -> dict[Cell, Gap]:
    """Return how far a group is from everyone else in each cell."""
    ours, theirs = _figures(group), _figures(others)
    spans = {("measure", measure.key): measure.span for measure in others.measures}
    return {
        cell: Gap(
            gap_in_errors(ours[cell], theirs[cell]),
            is_large(ours[cell].share - theirs[cell].share, spans.get(cell, 1.0)),
        )
        for cell in ours
        if cell in theirs
    }


def _figures(tally: QuestionTally) -> dict[Cell, IntervalEstimate]:
    options = {("option", option): estimate for option, estimate in tally.unbiased.items()}
    return options | {("measure", measure.key): measure.estimate for measure in tally.measures}
