"""An experiment's scores within groups of people."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from townhall.analysis.differences import gap_in_errors, significant
from townhall.reports.comparison import Answers
from townhall.reports.crosstabs import FEWEST


@dataclass
class Segment:
    size: int
    scores: dict[str, float]
    """By the id of what was offered. For a price, the share who would buy."""
    marks: dict[str, int] = field(default_factory=dict)
    """1 or -1 where the group favours a thing more or less than everyone else does."""

    def as_json(self) -> dict[str, Any]:
        differs = {id_: "higher" if sign > 0 else "lower" for id_, sign in self.marks.items()}
        scores = {id_: round(score, 6) for id_, score in self.scores.items()}
        return {"n": self.size, "scores": scores, "differs": differs}


def segments(
    answers: Answers, groups: Mapping[str, Mapping[str, set[str]]]
) -> dict[str, dict[str, Segment]]:
    """`groups` holds the people's ids by trait and label. All cells are tested as one family."""
    gaps: dict[tuple[str, str, str], float] = {}
    tables: dict[str, dict[str, Segment]] = {trait: {} for trait in groups}
    for trait, labelled in groups.items():
        for label, ids in labelled.items():
            if not (ours := answers.among(ids)).ids:
                continue
            known = ours.scores.ranking()
            scores = {answers.offered[at].id: float(ours.scores.values[at]) for at in sorted(known)}
            tables[trait][label] = Segment(len(ours.ids), scores)
            if FEWEST <= len(ours.ids) <= len(answers.ids) - FEWEST:
                found = _gaps(ours, answers.among(set(answers.ids) - ids))
                gaps |= {(trait, label, id_): gap for id_, gap in found.items()}
    for (trait, label, id_), sign in significant(gaps).items():
        tables[trait][label].marks[id_] = sign
    return tables


def _gaps(ours: Answers, theirs: Answers) -> dict[str, float]:
    """A group that rates everything higher favours nothing, so ratings are centred first."""
    first, second = ours.scores, theirs.scores
    if ours.plan.design == "monadic":
        first, second = first.centred(), second.centred()
    return {
        ours.offered[at].id: gap_in_errors(first.estimate(at), second.estimate(at))
        for at in set(first.ranking()) & set(second.ranking())
        if abs(first.values[at] - second.values[at]) > 0.01
    }
