"""Turn an experiment's answers into scores, and say which thing wins and whether that holds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from townhall.analysis.choices import fit_utilities
from townhall.analysis.contrasts import FEWEST, Scores, mean_scores
from townhall.analysis.shares import Array, IntervalEstimate, weighted_shares
from townhall.core.events.common import Joined
from townhall.trials.events import DesignChosen, Offered, Rated
from townhall.trials.trial import mean_liking

MARGIN = 0.02
"""The least lead that makes a winner, on a scale from 0 to 1."""
LOG_ODDS_SPAN = 4.0
"""Between two evenly matched things, a gap in log-odds is so many times the gap in their shares."""
_CHECKS = {
    "first order": ("order", 0),
    "reversed order": ("order", 1),
    "first wording": ("wording", 0),
    "other wording": ("wording", 1),
}


@dataclass(frozen=True)
class TrialAnswers:
    """The answers that some people gave in an experiment, and the scores that follow."""

    plan: DesignChosen
    offered: Sequence[Offered]
    by_person: Sequence[Sequence[Rated]]
    """Each person's answers. Nobody is listed who has none."""
    weights: Array
    ids: Sequence[str]

    @classmethod
    def of(
        cls,
        plan: DesignChosen,
        offered: Sequence[Offered],
        people: Sequence[Joined],
        answers: Sequence[Rated],
    ) -> "TrialAnswers":
        """Group answers by person, in the order of `people`."""
        by_person = defaultdict(list)
        for answer in answers:
            by_person[answer.person].append(answer)
        ids = [person.person for person in people if person.person in by_person]
        weights = np.array([person.weight for person in people if person.person in by_person])
        return cls(plan, offered, [by_person[id_] for id_ in ids], weights, ids)

    @property
    def in_log_odds(self) -> bool:
        """Whether scores are log-odds from a choice model, and not means from 0 to 1."""
        return self.plan.design in ("maxdiff", "conjoint")

    def among(self, ids: set[str]) -> "TrialAnswers":
        """Return the answers of the people with these ids."""
        places = [place for place, id_ in enumerate(self.ids) if id_ in ids]
        answers, kept = (
            [self.by_person[place] for place in places],
            [self.ids[place] for place in places],
        )
        return TrialAnswers(self.plan, self.offered, answers, self.weights[places], kept)

    @cached_property
    def table(self) -> Array:
        """A row for each person, with their mean value for each thing."""
        likings = map(mean_liking, self.by_person)
        return np.array(
            [[liking.get((offer.id,), np.nan) for offer in self.offered] for liking in likings]
        )

    @cached_property
    def scores(self) -> Scores:
        """The score of each thing that was offered."""
        if not self.in_log_odds:
            return mean_scores(self.table, self.weights)
        place = {offer.id: index for index, offer in enumerate(self.offered)}
        tasks = [answer for answers in self.by_person for answer in answers]
        return fit_utilities(
            np.array([[[place[id_] for id_ in thing] for thing in task.shown] for task in tasks]),
            np.array([task.values for task in tasks]),
            np.array([-1.0 if task.worst else 1.0 for task in tasks]),
            np.repeat(np.arange(len(self.by_person)), [len(answers) for answers in self.by_person]),
            self.weights,
            len(self.offered),
        )

    @cached_property
    def checks(self) -> dict[str, Scores]:
        """The scores in each order and each wording alone."""
        # Within one wording, people differ in their order. Each order must count the same.
        halves = np.array([answers[0].order ^ answers[0].wording for answers in self.by_person])
        weights = self.weights / np.bincount(halves, self.weights)[halves]
        scores = {}
        for name, (field, value) in _CHECKS.items():
            varies = not self.plan.stated if field == "order" else len(set(self.plan.wordings)) > 1
            if varies:
                subset = [
                    [answer for answer in answers if getattr(answer, field) == value]
                    for answers in self.by_person
                ]
                scores[name] = TrialAnswers(
                    self.plan, self.offered, subset, weights, self.ids
                ).scores
        return scores

    @property
    def first_place_share(self) -> float:
        """How often the option shown first is picked as the best."""
        return float(
            np.mean(
                [
                    answer.values[0]
                    for answers in self.by_person
                    for answer in answers
                    if not answer.worst
                ]
            )
        )


@dataclass(frozen=True)
class ScoreRow:
    """One thing's line in the table of results."""

    offer: Offered
    score: IntervalEstimate
    behind: IntervalEstimate | None
    """How far it is behind the first."""
    effect_size: float | None
    share: IntervalEstimate | None
    """Of people who would buy at a price."""
    contends: bool
    """Whether it is too close to the first to be ruled out."""


class Comparison:
    """Compares the things of one experiment, or the levels of one attribute."""

    def __init__(self, answers: TrialAnswers, attribute: str = "") -> None:
        self.answers, self.attribute, self.design = answers, attribute, answers.plan.design
        self._columns = [
            index for index, offer in enumerate(answers.offered) if offer.attribute == attribute
        ]
        self.offered = [answers.offered[index] for index in self._columns]
        self._gains = np.array(
            [
                1 if offer.price is None else offer.price - answers.plan.cost
                for offer in self.offered
            ]
        )
        self.scores = self._select(answers.scores)
        gain = abs(self._gains[self.scores.ranking()[0]])
        self._contenders = self.scores.contenders(
            MARGIN * (LOG_ODDS_SPAN if answers.in_log_odds else gain)
        )

    def _select(self, scores: Scores) -> Scores:
        """Return the scores of the things compared. Those of prices become earnings per person."""
        scores = scores.among(self._columns).times(self._gains)
        return scores.centred() if self.answers.in_log_odds else scores

    @property
    def first(self) -> Offered:
        """The thing with the highest score, whether or not its lead is sure."""
        return self.offered[self._contenders[0]]

    @property
    def winner(self) -> Offered | None:
        """The thing that is surely ahead of all the others, if every one has a score."""
        alone = len(self._contenders) == 1 and len(self.scores.ranking()) == len(self.offered)
        return self.first if alone and not self._why_no_best_price else None

    @property
    def _why_no_best_price(self) -> str:
        """Say why no price can be called the best, if none can."""
        if self.design != "price":
            return ""
        if self.answers.scores.lead(0, len(self.offered) - 1).low <= MARGIN:
            return "these people barely react to price"
        return "the highest price still earns most" if self.first is self.offered[-1] else ""

    @cached_property
    def rows(self) -> list[ScoreRow]:
        """A row for each thing that has a score, from the best down."""
        first, rows = self._contenders[0], []
        for index in self.scores.ranking():
            score, share = self.scores.estimate(index), None
            if self.design == "price":
                column = self.answers.table[:, index]
                known = ~np.isnan(column)
                (share,) = weighted_shares(column[known, None], self.answers.weights[known])
                ends = sorted(self._gains[index] * end for end in (share.low, share.high))
                score = IntervalEstimate(score.share, *map(float, ends))
            elif not self.answers.in_log_odds:
                score = IntervalEstimate(score.share, max(score.low, 0), min(score.high, 1))
            behind = self.scores.lead(first, index) if index != first else None
            size = behind and not self.answers.in_log_odds and self.scores.effect_size(first, index)
            contends = index in self._contenders
            rows.append(ScoreRow(self.offered[index], score, behind, size or None, share, contends))
        return rows

    @cached_property
    def checks(self) -> dict[str, tuple[Offered, bool]]:
        """For each order and wording alone: what comes first, and whether the first holds."""
        outcomes = {}
        for name, scores in self.answers.checks.items():
            selected = self._select(scores)
            values, first = selected.values, self._contenders[0]
            rivals = [values[index] for index in selected.ranking() if index != first]
            holds = bool(values[first] > max(rivals, default=-math.inf) + 1e-9)
            outcomes[name] = self.offered[selected.ranking()[0]], holds
        return outcomes

    @property
    def differs(self) -> bool:
        """Whether the first is surely ahead of anything."""
        return len(self._contenders) < len(self.scores.ranking())

    def survives(self, what: str) -> bool | None:
        """Tell whether the winner comes first in each `order` or `wording`; None if untried."""
        held = [holds for name, (_, holds) in self.checks.items() if name.endswith(what)]
        return all(held) if held and self.winner else None

    def amount(self, value: float, *, gap: bool = False) -> str:
        """Format a score, or with `gap` a difference between scores, in this design's unit."""
        if self.design == "price":
            return f"{value:,.2f}"
        if self.answers.in_log_odds:
            return f"{value:z.2f}" if gap else f"{value:+z.2f}"
        if gap:
            return f"{100 * value:.1f}"
        return f"{100 * value:.0f}%" if self.design == "paired" else f"{100 * value:.0f}"

    def name(self, offer: Offered) -> str:
        """Return what a report calls a thing: a level's text, or else its id."""
        return offer.text if offer.attribute else offer.id

    def _quote(self, offer: Offered) -> str:
        name = self.name(offer)
        return f"“{name}”" if " " in name and self.design != "price" else name

    def _join_names(self, rows: Sequence[ScoreRow]) -> str:
        names = [self._quote(row.offer) for row in rows]
        *most, last = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
        return f"{', '.join(most)} and {last} are" if most else f"{last} is"

    def _explain_no_winner(self) -> str:
        if len(self.rows) < len(self.offered):
            return "not everything has been scored."
        if self.scores.sizes.min() < FEWEST:
            return "it takes three people or more to tell."
        if self._why_no_best_price:
            return f"{self._why_no_best_price}. Try a wider range."
        close = [row for row in self.rows if row.contends]
        behind = [row for row in self.rows if not row.contends]
        rest = f" {self._join_names(behind)} behind." if behind else ""
        return f"{self._join_names(close)} too close to call.{rest}"

    def verdict(self) -> str:
        """Say in a sentence or two what wins and whether that holds, or why nothing does."""
        if not (winner := self.winner):
            return f"No winner: {self._explain_no_winner()}"
        second = self.rows[1]
        assert second.behind
        failed = [what for what in ("order", "wording") if self.survives(what) is False]
        tried = [what for what in ("order", "wording") if self.survives(what)]
        verb = "earns most" if self.design == "price" else "leads" if failed else "wins"
        rival, gaps = self._quote(second.offer), astuple(second.behind)
        if self.answers.in_log_odds:
            lead, low, high = (f"{math.exp(min(gap, 20)):,.1f}" for gap in gaps)
            how = f"with {lead} times the odds of {rival}"
        else:
            lead, low, high = (self.amount(gap, gap=True) for gap in gaps)
            how = f"ahead of {rival} by {lead} {'a person' if self.design == 'price' else 'points'}"
        ahead = f"{self._quote(winner)} {verb}, {how} ({low} to {high})"
        if failed:
            return f"{ahead}, but not in another {' or '.join(failed)}. Do not rely on it."
        return f"{ahead}. This survives another {' and '.join(tried)}." if tried else f"{ahead}."

    def as_json(self) -> dict[str, Any]:
        """Return the winner and the scores as `results.json` has them."""
        things = {}
        for row in self.rows:
            things[self.name(row.offer)] = {
                **(
                    {"text": row.offer.text}
                    if self.design in ("monadic", "paired", "maxdiff")
                    else {}
                ),
                **row.score.as_json("score"),
                **({"buy": row.share.as_json()} if row.share else {}),
                **({"behind": row.behind.as_json("by")} if row.behind else {}),
                **({"effect_size": round(row.effect_size, 3)} if row.effect_size else {}),
            }
        return {
            "winner": self.winner and self.name(self.winner),
            "survives": {what: self.survives(what) for what in ("order", "wording")},
            "scores": things,
        }
