"""Turn an experiment's answers into scores, and say which thing wins and whether that holds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from townhall.analysis.choices import worths
from townhall.analysis.contrasts import FEWEST, Scores, mean_scores
from townhall.analysis.shares import Array, Estimate, weighted_shares
from townhall.core.events.common import Joined
from townhall.trials.events import Offered, Planned, Rated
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
class Answers:
    """Some people's answers, or a part of them."""

    plan: Planned
    offered: Sequence[Offered]
    own: Sequence[Sequence[Rated]]
    """By person. Each has some."""
    weights: Array
    ids: Sequence[str]

    @classmethod
    def of(
        cls,
        plan: Planned,
        offered: Sequence[Offered],
        people: Sequence[Joined],
        answers: Sequence[Rated],
    ) -> "Answers":
        own = defaultdict(list)
        for answer in answers:
            own[answer.person].append(answer)
        ids = [person.person for person in people if person.person in own]
        weights = np.array([person.weight for person in people if person.person in own])
        return cls(plan, offered, [own[id_] for id_ in ids], weights, ids)

    @property
    def in_log_odds(self) -> bool:
        return self.plan.design in ("maxdiff", "conjoint")

    def among(self, ids: set[str]) -> "Answers":
        at = [place for place, id_ in enumerate(self.ids) if id_ in ids]
        own, kept = [self.own[place] for place in at], [self.ids[place] for place in at]
        return Answers(self.plan, self.offered, own, self.weights[at], kept)

    @cached_property
    def table(self) -> Array:
        """A row for each person, with their mean value for each thing."""
        likings = map(mean_liking, self.own)
        return np.array([[it.get((o.id,), np.nan) for o in self.offered] for it in likings])

    @cached_property
    def scores(self) -> Scores:
        if not self.in_log_odds:
            return mean_scores(self.table, self.weights)
        place = {it.id: at for at, it in enumerate(self.offered)}
        tasks = [answer for own in self.own for answer in own]
        return worths(
            np.array([[[place[id_] for id_ in thing] for thing in it.shown] for it in tasks]),
            np.array([it.values for it in tasks]),
            np.array([-1.0 if it.worst else 1.0 for it in tasks]),
            np.repeat(np.arange(len(self.own)), [len(own) for own in self.own]),
            self.weights,
            len(self.offered),
        )

    @cached_property
    def checks(self) -> dict[str, Scores]:
        """The scores in each order and each wording alone."""
        # Within one wording, people differ in their order. Each order must count the same.
        halves = np.array([own[0].order ^ own[0].wording for own in self.own])
        weights = self.weights / np.bincount(halves, self.weights)[halves]
        found = {}
        for name, (field, value) in _CHECKS.items():
            if not self.plan.stated if field == "order" else len(set(self.plan.wordings)) > 1:
                own = [[it for it in mine if getattr(it, field) == value] for mine in self.own]
                found[name] = Answers(self.plan, self.offered, own, weights, self.ids).scores
        return found

    @property
    def first_place_share(self) -> float:
        """How often the option shown first is picked as the best."""
        return float(np.mean([it.values[0] for own in self.own for it in own if not it.worst]))


@dataclass(frozen=True)
class Row:
    offer: Offered
    score: Estimate
    behind: Estimate | None
    """How far it is behind the first."""
    effect_size: float | None
    share: Estimate | None
    """Of people who would buy at a price."""
    contends: bool


class Comparison:
    """The things of one experiment, or the levels of one attribute."""

    def __init__(self, answers: Answers, attribute: str = "") -> None:
        self.answers, self.attribute, self.design = answers, attribute, answers.plan.design
        self._at = [at for at, it in enumerate(answers.offered) if it.attribute == attribute]
        self.offered = [answers.offered[at] for at in self._at]
        self._gains = np.array(
            [1 if it.price is None else it.price - answers.plan.cost for it in self.offered]
        )
        self.scores = self._own(answers.scores)
        gain = abs(self._gains[self.scores.ranking()[0]])
        self._contenders = self.scores.contenders(
            MARGIN * (LOG_ODDS_SPAN if answers.in_log_odds else gain)
        )

    def _own(self, scores: Scores) -> Scores:
        scores = scores.among(self._at).times(self._gains)
        return scores.centred() if self.answers.in_log_odds else scores

    @property
    def first(self) -> Offered:
        return self.offered[self._contenders[0]]

    @property
    def winner(self) -> Offered | None:
        """There is none if anything has no score, for that might have won."""
        alone = len(self._contenders) == 1 and len(self.scores.ranking()) == len(self.offered)
        return self.first if alone and not self._unbounded else None

    @property
    def _unbounded(self) -> str:
        """Say why no price can be called the best, if none can."""
        if self.design != "price":
            return ""
        if self.answers.scores.lead(0, len(self.offered) - 1).low <= MARGIN:
            return "these people barely react to price"
        return "the highest price still earns most" * (self.first is self.offered[-1])

    @cached_property
    def rows(self) -> list[Row]:
        """From the best down."""
        first, rows = self._contenders[0], []
        for at in self.scores.ranking():
            score, share = self.scores.estimate(at), None
            if self.design == "price":
                column = self.answers.table[:, at]
                known = ~np.isnan(column)
                (share,) = weighted_shares(column[known, None], self.answers.weights[known])
                ends = sorted(self._gains[at] * end for end in (share.low, share.high))
                score = Estimate(score.share, *map(float, ends))
            elif not self.answers.in_log_odds:
                score = Estimate(score.share, max(score.low, 0), min(score.high, 1))
            behind = self.scores.lead(first, at) if at != first else None
            size = behind and not self.answers.in_log_odds and self.scores.effect_size(first, at)
            contends = at in self._contenders
            rows.append(Row(self.offered[at], score, behind, size or None, share, contends))
        return rows

    @cached_property
    def checks(self) -> dict[str, tuple[Offered, bool]]:
        """For each order and wording alone: what comes first, and whether the first holds."""
        found = {}
        for name, scores in self.answers.checks.items():
            values, first = (own := self._own(scores)).values, self._contenders[0]
            rivals = [values[at] for at in own.ranking() if at != first]
            holds = bool(values[first] > max(rivals, default=-math.inf) + 1e-9)
            found[name] = self.offered[own.ranking()[0]], holds
        return found

    @property
    def differs(self) -> bool:
        """Whether the first is surely ahead of anything."""
        return len(self._contenders) < len(self.scores.ranking())

    def survives(self, what: str) -> bool | None:
        """Tell whether the winner comes first in each `order` or `wording`; None if untried."""
        held = [holds for name, (_, holds) in self.checks.items() if name.endswith(what)]
        return all(held) if held and self.winner else None

    def amount(self, value: float, *, gap: bool = False) -> str:
        if self.design == "price":
            return f"{value:,.2f}"
        if self.answers.in_log_odds:
            return f"{value:z.2f}" if gap else f"{value:+z.2f}"
        return (
            f"{100 * value:.1f}" if gap else f"{100 * value:.0f}{'%' * (self.design == 'paired')}"
        )

    def name(self, offer: Offered) -> str:
        return offer.text if offer.attribute else offer.id

    def _called(self, offer: Offered) -> str:
        name = self.name(offer)
        return f"“{name}”" if " " in name and self.design != "price" else name

    def _listed(self, rows: Sequence[Row]) -> str:
        names = [self._called(row.offer) for row in rows]
        *most, last = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
        return f"{', '.join(most)} and {last} are" if most else f"{last} is"

    def _why_none(self) -> str:
        if len(self.rows) < len(self.offered):
            return "not everything has been scored."
        if self.scores.sizes.min() < FEWEST:
            return "it takes three people or more to tell."
        if self._unbounded:
            return f"{self._unbounded}. Try a wider range."
        close, behind = ([row for row in self.rows if row.contends is it] for it in (True, False))
        rest = f" {self._listed(behind)} behind." if behind else ""
        return f"{self._listed(close)} too close to call.{rest}"

    def verdict(self) -> str:
        if not (winner := self.winner):
            return f"No winner: {self._why_none()}"
        second = self.rows[1]
        assert second.behind
        failed = [what for what in ("order", "wording") if self.survives(what) is False]
        tried = [what for what in ("order", "wording") if self.survives(what)]
        verb = "earns most" if self.design == "price" else "leads" if failed else "wins"
        rival, gaps = self._called(second.offer), vars(second.behind).values()
        if self.answers.in_log_odds:
            lead, low, high = (f"{math.exp(min(it, 20)):,.1f}" for it in gaps)
            how = f"with {lead} times the odds of {rival}"
        else:
            lead, low, high = (self.amount(it, gap=True) for it in gaps)
            how = f"ahead of {rival} by {lead} {'a person' if self.design == 'price' else 'points'}"
        ahead = f"{self._called(winner)} {verb}, {how} ({low} to {high})"
        if failed:
            return f"{ahead}, but not in another {' or '.join(failed)}. Do not rely on it."
        return f"{ahead}." + f" This survives another {' and '.join(tried)}." * bool(tried)

    def as_json(self) -> dict[str, Any]:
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
