"""Break questions down by the people's traits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from townhall.analysis.differences import gap_in_errors, significant
from townhall.analysis.shares import Estimate
from townhall.reports.calibration import with_best
from townhall.reports.tally import Tally

FEWEST = 10
"""A smaller group is not tested."""


@dataclass
class Segment:
    """One group's answers to one question."""

    tally: Tally
    gaps: dict[tuple[str, str], float]
    """From everyone else, in standard errors, by ("option", its text) or ("measure", its key)."""
    marks: dict[tuple[str, str], int] = field(default_factory=dict)
    """1 or -1 for the gaps that stand."""

    def as_json(self) -> dict[str, Any]:
        result = self.tally.as_json()
        for (kind, name), sign in self.marks.items():
            cell = result["options"][name] if kind == "option" else result[name]
            cell["differs"] = "higher" if sign > 0 else "lower"
        return result


Crosstab = dict[str, Segment]


def crosstabs(wholes: Sequence[Tally], groups: Mapping[str, Sequence[int]]) -> list[Crosstab]:
    """Give a table for each question, for one trait."""
    parents = [whole for whole in wholes for _ in groups]
    parts = iter(with_best([w.among(rows) for w in wholes for rows in groups.values()], parents))
    tables = []
    for whole in wholes:
        table = {}
        for label, rows in groups.items():
            part, gaps = next(parts), {}
            if _base(part) >= FEWEST and _base(whole) - _base(part) >= FEWEST:
                others = np.ones(len(whole.weights), bool)
                others[np.asarray(rows)] = False
                ours, theirs = (
                    _figures(whole.among(rows)),
                    _figures(whole.among(np.flatnonzero(others))),
                )
                gaps = {key: gap_in_errors(ours[key], theirs[key]) for key in ours if key in theirs}
            table[label] = Segment(part, gaps)
        tables.append(table)
    return tables


def mark(tables: Sequence[Crosstab]) -> None:
    """Test all the cells of one question's tables as one family."""
    segments = [segment for table in tables for segment in table.values()]
    gaps = {(at, key): gap for at, it in enumerate(segments) for key, gap in it.gaps.items()}
    standing = significant(gaps)
    for at, segment in enumerate(segments):
        segment.marks = {key: standing[at, key] for key in segment.gaps if (at, key) in standing}


def _base(tally: Tally) -> int:
    return tally.real_n if tally.calibrated else tally.n


def _figures(tally: Tally) -> dict[tuple[str, str], Estimate]:
    options = {("option", option): estimate for option, estimate in tally.unbiased.items()}
    return options | {("measure", measure.key): measure.estimate for measure in tally.measures}
