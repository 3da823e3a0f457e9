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
        self.plan, self.ratings, self.explained = read_ratings(revision)
        self.offered = {offer.id: offer for offer in revision.all(Offered)}
        self.person = {person.person: person for person in self.people}
        self.comparisons: list[Comparison] = []
        if self.plan and self.ratings:
            answers = TrialAnswers.of(
                self.plan, [*self.offered.values()], self.people, self.ratings
            )
            attributes = dict.fromkeys(offer.attribute for offer in self.offered.values())
            self.comparisons = [Comparison(answers, attribute) for attribute in attributes]
        chosen = [self.trait(name) for name in by or self.study.get("by", ()) if self.people]
        self.by = chosen or self.grouping_traits()

    @property
    def title(self) -> str:
        return self.study.get("title") or "Experiment"

    @property
    def missing(self) -> int:
        return len(self.people) * self.plan.answers - len(self.ratings) if self.plan else 0

    @property
    def trust(self) -> str:
        verdict = self.approach.verdict if self.approach else None
        if self.plan and self.plan.design in ("monadic", "paired"):
            return (verdict and verdict.on_ads) or _UNTRIED
        return describe_verdict(verdict)

    @property
    def sampled(self) -> bool:
        """Whether any answer was sampled, because the server gave no probabilities."""
        return any(rating.method == "sampled" for rating in self.ratings)

    @cached_property
    def segments(self) -> dict[str, dict[str, ScoredSegment]]:
        """The scores within each group, by trait and then by the group's label."""
        groups = {
            trait: {
                label: {self.people.ids[row] for row in rows}
                for label, rows in self.grouped(trait).items()
            }
            for trait in self.by
        }
        return segments(self.comparisons[0].answers, groups) if self.comparisons else {}

    @cached_property
    def tastes(self) -> Tastes | None:
        """Each person's fitted preferences, if the design is a conjoint."""
        is_conjoint = self.comparisons and self.comparisons[0].design == "conjoint"
        return Tastes(self.comparisons[0].answers) if is_conjoint else None

    @property
    def importance(self) -> dict[str, float]:
        """Each attribute's share of what matters to people, if the design is a conjoint."""
        return self.tastes.importance if self.tastes else {}

    @property
    def _attributes_matter(self) -> bool:
        """Whether any level surely differs from another, for everyone or for some."""
        return any(comparison.differs for comparison in self.comparisons) or bool(
            self.tastes and self.tastes.split
        )

    @property
    def warnings(self) -> list[str]:
        """A sentence for each reason to doubt the results."""
        if not (self.plan and self.comparisons):
            return []
        warnings, whole = [], self.comparisons[0]
        if self.plan.design == "price":
            demand, prices = whole.answers.scores, len(whole.offered)
            if whole.winner is whole.offered[0]:
                warnings.append(f"{whole.first.id} earns most, and no lower price was tried.")
            if any(demand.lead(index + 1, index).low > MARGIN for index in range(prices - 1)):
                warnings.append(
                    "More would buy at a higher price than at a lower. Doubt the curve."
                )
        elif self.importance and not self._attributes_matter:
            warnings.append("No level surely differs from another, so the importances are noise.")
        elif self.plan.design == "paired":
            share = whole.answers.first_place_share
            if abs(share - 0.5) > 0.2:
                warnings.append(
                    f"The model picked whatever came {'first' if share > 0.5 else 'second'} "
                    f"{max(share, 1 - share):.0%} of the time. `design: monadic` avoids that."
                )
        return warnings

    def findings(self) -> list[tuple[str, str]]:
        return self.panel_findings(self.plan.wordings[0] if self.plan else "The panel")

    def panel_findings(self, whole: str) -> list[tuple[str, str]]:
        """Return what the panel found. `whole` is the subject of a finding about all the things."""
        findings = []
        attributes_matter = self._attributes_matter
        for comparison in sorted(
            self.comparisons, key=lambda comparison: -self.importance.get(comparison.attribute, 0)
        ):
            importance = self.importance.get(comparison.attribute)
            if comparison.attribute and not attributes_matter:
                subject = comparison.attribute
            elif importance is None:
                subject = whole
            else:
                subject = f"{comparison.attribute} ({importance:.0%} of what matters)"
            verdict = self.tastes.verdict(comparison) if self.tastes else comparison.verdict()
            findings.append((subject, verdict))
        return findings + [("Mind", warning) for warning in self.warnings]

    def measures(self) -> dict[str, float]:
        return {
            f"{row.offer.id}: score": row.score.share
            for comparison in self.comparisons
            for row in comparison.rows
        }

    def details(self) -> dict[str, Any]:
        if not self.plan:
            return {"winner": None}
        result: dict[str, Any] = {"design": self.plan.design, "basis": "simulated", "winner": None}
        result["wordings"] = self.plan.wordings
        if self.tastes:
            result["attributes"] = {
                comparison.attribute: {
                    "importance": round(self.importance[comparison.attribute], 4),
                    "favourites": self.tastes.split.get(comparison.attribute),
                    **comparison.as_json(),
                }
                for comparison in self.comparisons
            }
        elif self.comparisons:
            result |= self.comparisons[0].as_json()
        result["by"] = {
            trait: {label: segment.as_json() for label, segment in table.items()}
            for trait, table in self.segments.items()
        }
        result["reasons"] = [
            {
                "id": self.people.public_id(reason.person),
                "thing": reason.thing,
                "stance": reason.stance,
                "text": reason.text,
            }
            for reason in self.explained
        ]
        result["warnings"] = self.warnings
        return result

    def score_rows(self) -> Iterator[list[Any]]:
        """Yield the header of `scores.csv`, and then a row for each thing that was compared."""
        yield ["id", "text", "score", "low", "high", "behind", "behind_low", "behind_high"]
        for row in (row for comparison in self.comparisons for row in comparison.rows):
            behind = row.behind.as_json().values() if row.behind else [None] * 3
            yield [row.offer.id, row.offer.text, *row.score.as_json().values(), *behind]

    def files(self) -> Iterator[str]:
        yield to_csv(self.score_rows())
        yield to_csv(self._choice_rows())

    def _choice_rows(self) -> Iterator[Sequence[object]]:
        yield "id", "number", "asked_for", "order", "wording", "place", "shown", "value"
        for number, rating in enumerate(self.ratings, 1):
            choice = "worst" if rating.worst else "best"
            asked_for = "rating" if len(rating.shown) == 1 else choice
            task = rating.person, number, asked_for, rating.order + 1, rating.wording + 1
            for place, (thing, value) in enumerate(
                zip(rating.shown, rating.values, strict=True), 1
            ):
                yield *task, place, ", ".join(thing), value
