"""The results of putting things before people, as an experiment or a meeting's test does."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from townhall.journal import Revision
from townhall.polling.report import PollReport, describe_verdict
from townhall.reporting.spreadsheet import to_csv
from townhall.trials.comparison import MARGIN, Comparison, TrialAnswers
from townhall.trials.events import Offered
from townhall.trials.segments import ScoredSegment, segments
from townhall.trials.stored_scales import read_ratings
from townhall.trials.tastes import Tastes

_UNTRIED = "Until it is checked against past tests, its taste may be no better than a coin's."


class TrialReport(PollReport):
    """Scores the things that were compared, for everyone and within groups."""

    file_names = ("scores.csv", "choices.csv")

    def __init__(
        self, revision: Revision, by: Sequence[str] = (), *, testers: bool = False
    ) -> None:
        super().__init__(revision, testers=testers)
        self.plan, self.weighed, self.explained = read_ratings(revision)
        self.offered = {it.id: it for it in revision.all(Offered)}
        self.person = {person.person: person for person in self.people}
        self.comparisons: list[Comparison] = []
        if self.plan and self.weighed:
            answers = TrialAnswers.of(
                self.plan, [*self.offered.values()], self.people, self.weighed
            )
            attributes = dict.fromkeys(it.attribute for it in self.offered.values())
            self.comparisons = [Comparison(answers, attribute) for attribute in attributes]
        chosen = [self.trait(name) for name in by or self.study.get("by", ()) if self.people]
        self.by = chosen or self.grouping_traits()

    @property
    def title(self) -> str:
        return self.study.get("title") or "Experiment"

    @property
    def missing(self) -> int:
        return len(self.people) * self.plan.answers - len(self.weighed) if self.plan else 0

    @property
    def trust(self) -> str:
        verdict = self.approach.verdict if self.approach else None
        if self.plan and self.plan.design in ("monadic", "paired"):
            return (verdict and verdict.on_ads) or _UNTRIED
        return describe_verdict(verdict)

    @property
    def sampled(self) -> bool:
        return any(it.method == "sampled" for it in self.weighed)

    @cached_property
    def segments(self) -> dict[str, dict[str, ScoredSegment]]:
        groups = {
            trait: {
                label: {self.people.ids[i] for i in at} for label, at in self.grouped(trait).items()
            }
            for trait in self.by
        }
        return segments(self.comparisons[0].answers, groups) if self.comparisons else {}

    @cached_property
    def tastes(self) -> Tastes | None:
        is_conjoint = self.comparisons and self.comparisons[0].design == "conjoint"
        return Tastes(self.comparisons[0].answers) if is_conjoint else None

    @property
    def importance(self) -> dict[str, float]:
        return self.tastes.importance if self.tastes else {}

    @property
    def _attributes_matter(self) -> bool:
        """Whether any level surely differs from another, for everyone or for some."""
        return any(it.differs for it in self.comparisons) or bool(self.tastes and self.tastes.split)

    @property
    def warnings(self) -> list[str]:
        if not (self.plan and self.comparisons):
            return []
        found, whole = [], self.comparisons[0]
        if self.plan.design == "price":
            demand, prices = whole.answers.scores, len(whole.offered)
            if whole.winner is whole.offered[0]:
                found.append(f"{whole.first.id} earns most, and no lower price was tried.")
            if any(demand.lead(at + 1, at).low > MARGIN for at in range(prices - 1)):
                found.append("More would buy at a higher price than at a lower. Doubt the curve.")
        elif self.importance and not self._attributes_matter:
            found.append("No level surely differs from another, so the importances are noise.")
        elif self.plan.design == "paired":
            share = whole.answers.first_place_share
            if abs(share - 0.5) > 0.2:
                found.append(
                    f"The model picked whatever came {'first' if share > 0.5 else 'second'} "
                    f"{max(share, 1 - share):.0%} of the time. `design: monadic` avoids that."
                )
        return found

    def findings(self) -> list[tuple[str, str]]:
        return self.panel_findings(self.plan.wordings[0] if self.plan else "The panel")

    def panel_findings(self, whole: str) -> list[tuple[str, str]]:
        """Return what the panel found. `whole` is the subject of a finding about all the things."""
        found = []
        telling = self._attributes_matter
        for it in sorted(self.comparisons, key=lambda it: -self.importance.get(it.attribute, 0)):
            part = self.importance.get(it.attribute)
            subject = whole if part is None else f"{it.attribute} ({part:.0%} of what matters)"
            verdict = self.tastes.verdict(it) if self.tastes else it.verdict()
            found.append((subject if telling or not it.attribute else it.attribute, verdict))
        return found + [("Mind", warning) for warning in self.warnings]

    def measures(self) -> dict[str, float]:
        return {
            f"{row.offer.id}: score": row.score.share for it in self.comparisons for row in it.rows
        }

    def details(self) -> dict[str, Any]:
        if not self.plan:
            return {"winner": None}
        result: dict[str, Any] = {"design": self.plan.design, "basis": "simulated", "winner": None}
        result["wordings"] = self.plan.wordings
        if self.tastes:
            result["attributes"] = {
                it.attribute: {
                    "importance": round(self.importance[it.attribute], 4),
                    "favourites": self.tastes.split.get(it.attribute),
                    **it.as_json(),
                }
                for it in self.comparisons
            }
        elif self.comparisons:
            result |= self.comparisons[0].as_json()
        result["by"] = {
            trait: {label: segment.as_json() for label, segment in table.items()}
            for trait, table in self.segments.items()
        }
        result["reasons"] = [
            {
                "id": self.people.public_id(it.person),
                "thing": it.thing,
                "stance": it.stance,
                "text": it.text,
            }
            for it in self.explained
        ]
        result["warnings"] = self.warnings
        return result

    def score_rows(self) -> Iterator[list[Any]]:
        yield ["id", "text", "score", "low", "high", "behind", "behind_low", "behind_high"]
        for row in (row for it in self.comparisons for row in it.rows):
            behind = row.behind.as_json().values() if row.behind else [None] * 3
            yield [row.offer.id, row.offer.text, *row.score.as_json().values(), *behind]

    def files(self) -> Iterator[str]:
        yield to_csv(self.score_rows())
        header = "id", "number", "asked_for", "order", "wording", "place", "shown", "value"
        rows = (
            (it.person, number, asked, it.order + 1, it.wording + 1, place, ", ".join(thing), value)
            for number, it in enumerate(self.weighed, 1)
            for asked in ["rating" if len(it.shown) == 1 else "worst" if it.worst else "best"]
            for place, (thing, value) in enumerate(zip(it.shown, it.values, strict=True), 1)
        )
        yield to_csv([header, *rows])
