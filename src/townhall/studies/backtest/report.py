"""A backtest's results: the model beside guesses that need none, and a verdict."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from townhall.analysis import scoring
from townhall.analysis.groups import NOT_STATED, group
from townhall.analysis.scoring import Group, Guess, Mask, Score, Truth
from townhall.analysis.shares import Array, IntervalEstimate
from townhall.core.console import Console
from townhall.core.events.common import Missed
from townhall.core.text import count, name_key
from townhall.journal import Revision
from townhall.polling.elicitation import (
    CANDIDATES,
    adjust_probabilities,
    describe_way,
    source_of,
    tilt_of,
    tilts_for,
)
from townhall.polling.events import Asked, Leak, Observed, Primed, Probed, Verdict, Way
from townhall.polling.orders import Order
from townhall.polling.questionnaire import merged
from townhall.polling.tally import scale_positions
from townhall.reporting.findings import print_table
from townhall.reporting.report import Report, format_figure
from townhall.reporting.spreadsheet import to_csv
from townhall.studies.backtest.study import FEWEST_QUESTIONS

MODEL, UNIFORM, NOBODY = "model", "uniform", "no_persona"
_SAMPLES, _DRAWS = (25, 50, 100), 20
_LABELS = {MODEL: "The model", UNIFORM: "A uniform guess", NOBODY: "The model with no persona"}
_LABELS |= {f"real_{size}": f"{size} real people" for size in _SAMPLES}
_LABELS["regression"] = "A regression on 100 real people"
_MOST_GROUPS, _FEWEST_SIMULATED = 10, 3


@dataclass(frozen=True)
class Summary:
    """One contender's scores over all the questions. None where there is nothing to measure."""

    distance: float
    group_distance: float | None
    variance: float | None
    gap_size: float | None
    gap_sign: float | None

    @classmethod
    def of(cls, scores: Sequence[Score]) -> "Summary":
        gaps = [gap for score in scores for gap in score.gaps]
        real, found = np.array(gaps).reshape(-1, 2).T
        return cls(
            distance=float(np.mean([score.distance for score in scores])),
            group_distance=_average([score.group_distance for score in scores]),
            # One question on which nearly all agree would swamp a mean.
            variance=_average([score.spread for score in scores], statistics.median),
            gap_size=float(found.sum() / real.sum()) if gaps else None,
            # No gap at all is as good as the toss of a coin.
            gap_sign=_average(((np.sign(found.round(9)) + 1) / 2).tolist()),
        )


class BacktestReport(Report):
    page = "studies/backtest/report.html"
    file_names = ("scores.csv",)

    def __init__(self, revision: Revision, by: Sequence[str] = ()) -> None:
        super().__init__(revision)
        self.real = revision.all(Observed)
        self.primed = merged(revision.all(Primed))
        self._found: dict[tuple[str, str, str], dict[str, Probed]] = {}
        for it in revision.all(Probed):
            self._found.setdefault((it.question, it.source, it.variant), {})[it.person] = it
        self._tilts: dict[tuple[str, Way], dict[Order, Array]] = {}
        self.leaks = revision.all(Leak)
        hidden = {name_key(leak.trait) for leak in self.leaks}
        chosen = [name for name in by or self.study["by"] if name_key(name) not in hidden]
        self.by = [self.trait(name) for name in chosen if self.people]
        self.groups = self.grouping()
        self._rows = {it.person: row for row, it in enumerate(self.real)}
        asked = revision.all(Asked)
        named = [way for way in CANDIDATES if way.name in self.study["asking"]]
        reach = {way: [q for q in asked if self._answered(q, way)] for way in named}
        self.questions = max(reach.values(), key=len)
        self.ways = [way for way in named if reach[way] == self.questions]
        self.failed_ways = sorted({way.name for way in named if way not in self.ways})
        self.truths = {question.id: self._truth(question) for question in self.questions}

    @property
    def title(self) -> str:
        return self.study.get("title") or "Backtest"

    @property
    def missing(self) -> int:
        return len(self.revision.all(Missed))

    def grouping(self) -> dict[Group, Mask]:
        """Say which of the real people are in each group."""
        masks: dict[Group, Mask] = {}
        for trait in self.by or self.traits:
            groups = group([it.told.get(trait, "") for it in self.real])
            groups.pop(NOT_STATED, None)
            for label, at in groups.items() if 2 <= len(groups) <= _MOST_GROUPS else ():
                masks[trait, label] = np.isin(np.arange(len(self.real)), at)
        return masks

    def guess(self, question: Asked, way: Way) -> Guess:
        people, found = self._answered(question, way), self.adjusted(question, way)
        values = np.array([found[id_] for id_ in people])
        rows = [self._rows[id_] for id_ in people]
        groups = {key: inside[rows] for key, inside in self.groups.items()}
        return Guess.of(values, np.array(list(people.values())), groups)

    def score(self, question: Asked, guess: Guess) -> Score:
        return self.truths[question.id].score(guess, self._gaps[question.id])

    @cached_property
    def scores(self) -> dict[Way, list[Score]]:
        return {w: [self.score(q, self.guess(q, w)) for q in self.questions] for w in self.ways}

    @cached_property
    def by_way(self) -> dict[Way, Summary]:
        ranked = sorted(self.ways if self.questions else (), key=lambda w: sum(self._losses(w)))
        return {way: Summary.of(self.scores[way]) for way in ranked}

    def _losses(self, way: Way) -> list[float]:
        return [round(score.loss, 9) for score in self.scores[way]]

    @property
    def best(self) -> Way:
        return next(iter(self.by_way))

    @cached_property
    def held_out(self) -> list[Way]:
        """The way for each question, chosen on the others, so that the choice flatters nothing."""
        losses = np.array([self._losses(way) for way in self.ways])
        return [self.ways[row] for row in scoring.held_out_choices(losses)]

    @cached_property
    def contenders(self) -> dict[str, list[Score]]:
        if not self.questions:
            return {}
        rng, asked = np.random.default_rng(0), self.questions
        chosen = list(zip(asked, self.held_out, strict=True))
        guesses = {
            MODEL: [(q, self.guess(q, way)) for q, way in chosen],
            UNIFORM: [(q, Guess(np.ones(len(q.options)) / len(q.options), {})) for q in asked],
            NOBODY: [(q, guess) for q, way in chosen for guess in self._nobody(q, way)],
        }
        draws = [(q, self.truths[q.id]) for q in asked for _ in range(_DRAWS)]
        for size in _SAMPLES:
            guesses[f"real_{size}"] = [(q, truth.sample(size, rng)) for q, truth in draws]
        guesses["regression"] = [(q, t.regression(100, rng)) for q, t in draws]
        return {
            name: [self.score(*pair) for pair in some] for name, some in guesses.items() if some
        }

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return {name: Summary.of(scores) for name, scores in self.contenders.items()}

    @property
    def gaps(self) -> int:
        return sum(map(len, self._gaps.values()))

    @cached_property
    def lead(self) -> IntervalEstimate:
        """How much closer than a uniform guess the model comes."""
        pairs = zip(self.contenders[UNIFORM], self.contenders[MODEL], strict=True)
        return scoring.mean_over_questions([guess.distance - it.distance for guess, it in pairs])

    @cached_property
    def verdict(self) -> Verdict | None:
        if len(self.questions) < FEWEST_QUESTIONS:
            return None
        ours, uniform = (self.summaries[name].distance for name in (MODEL, UNIFORM))
        truths, worth, words = list(self.truths.values()), None, "no better than a guess"
        if self.lead.low > 1e-9:
            worth, guess = scoring.worth(truths, ours), scoring.worth(truths, uniform)
            words = f"worth about {count(worth, 'real respondent')} on these questions"
            words += f", where a uniform guess is worth {guess}"
        source = self.study["people"]["file"] if self.study["people"] else self.study["observed"]
        source = source["file"] if isinstance(source, dict) else source
        return Verdict(
            words=words,
            tested_on=self.study.get("title") or str(source),
            questions=len(self.questions),
            people=len(self.people),
            distance=round(ours, 4),
            uniform=round(uniform, 4),
            worth=worth,
            way=self.best,
        )

    def sensitivity(self, variant: str) -> float | None:
        """How far the same person's probabilities move, under the best way, when asked again."""
        moves = []
        for question in self.questions:
            first, again = (self.adjusted(question, self.best, v) for v in ("", variant))
            moves += [scoring.distance(first[p], again[p]) for p in again if p in first]
        return _average(moves)

    def findings(self) -> list[tuple[str, str]]:
        if not self.verdict:
            return [("Verdict", f"None: it takes {FEWEST_QUESTIONS} questions with answers.")]
        lead, verdict = self.lead, self.verdict
        failed = f" Left out for lack of usable replies: {', '.join(self.failed_ways)}."
        return [
            ("Verdict", f"{self.model} is {verdict.words}."),
            (
                "Distance from the real shares",
                f"{verdict.distance:.3f}, against {verdict.uniform:.3f} for a uniform guess: a "
                f"lead of {lead.share:+.3f} ({lead.low:+.3f} to {lead.high:+.3f}).",
            ),
            ("Best way of asking", f"{describe_way(self.best)}.{failed * bool(self.failed_ways)}"),
        ]

    def tables(self) -> tuple[list[list[str]], list[list[str]]]:
        """Give the contenders' scores, and those of each way of asking."""
        ways = {_label(way): summary for way, summary in self.by_way.items()}
        return list(score_rows(self.summaries)), list(score_rows(ways))

    def details(self) -> dict[str, Any]:
        if not self.questions:
            return {"real_people": len(self.real), "verdict": None}
        return {
            "real_people": len(self.real),
            "hidden": {leak.trait: [*leak.questions] for leak in self.leaks},
            "verdict": self.verdict and asdict(self.verdict),
            "lead": self.lead.as_json("estimate"),
            "real_gaps": self.gaps,
            "scores": {name: asdict(summary) for name, summary in self.summaries.items()},
            "asking": [asdict(way) | asdict(summary) for way, summary in self.by_way.items()],
            "sensitivity": {
                "order": self.sensitivity("reordered"),
                "wording": self.sensitivity("reworded"),
            },
        }

    def compared(self) -> Iterator[tuple[Asked, Array, Array, Score, Score]]:
        """Give each question, its real and simulated shares, and its scores: ours and uniform."""
        for at, question in enumerate(self.questions):
            shares = self.truths[question.id].real.shares
            simulated = self.guess(question, self.held_out[at]).shares
            ours, uniform = self.contenders[MODEL][at], self.contenders[UNIFORM][at]
            yield question, shares, simulated, ours, uniform

    def files(self) -> Iterator[str]:
        rows: list[Sequence[object]] = [["question", "option", "real", "simulated"]]
        for question, real, simulated, *_ in self.compared():
            shares = zip(question.options, real.round(6), simulated.round(6), strict=True)
            rows += [(question.id, *row) for row in shares]
        yield to_csv(rows)

    def _answered(self, question: Asked, way: Way) -> dict[str, float]:
        """Give the weights of the simulated people who answered."""
        found = self._found.get((question.id, source_of(way.name), ""), {})
        return {person.person: person.weight for person in self.people if person.person in found}

    def adjusted(self, question: Asked, way: Way, variant: str = "") -> dict[str, Array]:
        """Give each person's probabilities as a survey in this way would have them."""
        people, source = self._answered(question, way), source_of(way.name)
        if (key := (question.id, way)) not in self._tilts:
            heard = [self._found[question.id, source, ""][id_] for id_ in people]
            primed = self.primed.get(question.id)
            self._tilts[key] = tilts_for(way, heard, [*people.values()], primed)
        tilts = self._tilts[key]
        found = self._found.get((question.id, source, variant), {})
        own = (found[id_] for id_ in people if id_ in found)
        return {
            it.person: adjust_probabilities(way, it.probabilities, tilt_of(tilts, it.order))
            for it in own
        }

    def _nobody(self, question: Asked, way: Way) -> list[Guess]:
        orders = (
            self._found.get((question.id, source_of(way.name), v), {}) for v in ("", "reordered")
        )
        if not (heard := [found[""] for found in orders if "" in found]):
            return []
        tilts = tilts_for(way, heard, np.ones(len(heard)), self.primed.get(question.id))
        both = [
            adjust_probabilities(way, it.probabilities, tilt_of(tilts, it.order)) for it in heard
        ]
        return [Guess(np.mean(both, axis=0), {})]

    @cached_property
    def _gaps(self) -> dict[str, list[scoring.Gap]]:
        """The real gaps between groups in which enough people were simulated."""
        rows = [self._rows[person.person] for person in self.people]
        seen = {key for key, at in self.groups.items() if at[rows].sum() >= _FEWEST_SIMULATED}
        return {id_: [g for g in truth.gaps if {*g} <= seen] for id_, truth in self.truths.items()}

    def _truth(self, question: Asked) -> Truth:
        rows = [row for row, it in enumerate(self.real) if question.id in it.answers]
        picks = [question.options.index(self.real[row].answers[question.id][0]) for row in rows]
        return Truth(
            answers=np.eye(len(question.options))[picks],
            weights=np.array([self.real[row].weight for row in rows]),
            groups={key: inside[rows] for key, inside in self.groups.items()},
            positions=scale_positions(question) if question.scale else None,
        )

    @classmethod
    def broken_down(cls, revision: Revision, by: Sequence[str]) -> "BacktestReport":
        return cls(revision, by)

    def print_findings(self, out: Console) -> None:
        if self.questions:
            print_table(out, self.tables()[0])
        super().print_findings(out)


def score_rows(summaries: Mapping[str, Summary]) -> Iterator[list[str]]:
    yield ["", "Distance", "In groups", "Variance", "Gap size", "Gap sign"]
    for name, it in summaries.items():
        parts = (format_figure(part, ".0%") for part in (it.variance, it.gap_size, it.gap_sign))
        yield [
            _LABELS.get(name, name),
            format_figure(it.distance),
            format_figure(it.group_distance),
            *parts,
        ]


def comparison_rows(reports: Sequence[BacktestReport]) -> Iterator[list[str]]:
    """Give a row for each model, the closest first, and then the guesses that need none."""
    scored = sorted((r for r in reports if r.questions), key=lambda r: r.summaries[MODEL].distance)
    yield [*next(score_rows({})), "Questions", "Best way", "Verdict"]
    for report in scored:
        _, row = score_rows({report.model: report.summaries[MODEL]})
        words = report.verdict.words if report.verdict else "too few questions"
        yield [
            *row,
            str(len(report.questions)),
            report.best.name,
            words if report.revision.complete else f"partial: {words}",
        ]
    yield from ([r.model, *"–" * 7, "no answers"] for r in reports if not r.questions)
    shared = {
        k: it for r in scored[:1] for k, it in r.summaries.items() if k not in (MODEL, NOBODY)
    }
    yield from ([*row, "", "", ""] for row in list(score_rows(shared))[1:])


def comparison_table(reports: Sequence[BacktestReport]) -> Iterator[list[object]]:
    """Give the models' scores as numbers, for a program to read."""
    yield [
        "model",
        *(it.name for it in fields(Summary)),
        "questions",
        "asking",
        "worth",
        "complete",
    ]
    for it in (it for it in reports if it.questions):
        scores = (None if n is None else round(n, 6) for n in astuple(it.summaries[MODEL]))
        worth = it.verdict and it.verdict.worth
        yield [it.model, *scores, len(it.questions), it.best.name, worth, it.revision.complete]


def _label(way: Way) -> str:
    softening = f", softening {way.softening:g}" * (way.softening != 1)
    return way.name + softening + f", pull {way.pull:.0%}" * bool(way.pull)


def _average(
    values: Sequence[float], average: Callable[[list[float]], float] = statistics.fmean
) -> float | None:
    known = [value for value in values if not math.isnan(value)]
    return average(known) if known else None
