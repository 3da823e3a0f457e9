"""The answers that some people gave to one question, and every figure that comes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from townhall.analysis.differences import is_large
from townhall.analysis.ppi import Corrected, Sample, correct_with_predictions, real_only
from townhall.analysis.shares import (
    Array,
    IntervalEstimate,
    effective_size,
    is_ahead,
    weighted_shares,
)
from townhall.core.text import count
from townhall.polling.answers import Answers
from townhall.polling.events import Asked

_MOST_BANDS = 8
_FEWEST_NUMBERS = 3
"""With fewer, nothing is known of how numbers spread, so there is no interval to give."""
_FEWEST_STEPS = 4
"""On a shorter scale, the top two would be most of it."""


@dataclass(frozen=True)
class Measure:
    """A figure that sums a question up, such as a top-two box."""

    key: str
    label: str
    estimate: IntervalEstimate
    percent: bool = False
    options: tuple[str, ...] = ()
    span: float = 1.0
    """What a gap in it is measured against: its scale's length, or the size of a typical amount."""

    def spelled(self, number: float) -> str:
        """Format a number as this measure is shown: a percentage, a signed score or an amount."""
        if self.percent:
            return f"{number:.0%}"
        decimals = sum(abs(self.estimate.share) < limit for limit in (10, 100))
        return f"{number:+.0f}" if self.key == "nps" else f"{number:,.{decimals}f}"


@dataclass(frozen=True)
class ResponseArrays:
    """Arrays with a row for each person. A row is not a number if they gave no answer."""

    values: Array
    """Probabilities for the options, or one column of numbers."""
    weights: Array
    real: Array
    """The real answers, in the same form as `values`."""
    real_weights: Array
    other_weights: Array
    """With these, the people outside the pilot stand for the whole population."""
    places: Array
    """For a ranking, each option's place."""


def _blank(shape: tuple[int, ...]) -> Array:
    """Return a read-only array of NaN, which takes no memory."""
    return np.broadcast_to(np.nan, shape)


@dataclass(frozen=True)
class QuestionTally:
    """The simulated and real answers to one question, of everyone or of a group.

    A group's tally shares everyone's arrays, since a large survey has hundreds of groups.
    """

    asked: Asked
    everyone: ResponseArrays
    calibrated: bool
    """Whether anyone at all has a real answer, in this group or not."""
    best: Array | None = None
    """The best estimate of the shares, where they are calibrated."""
    rows: NDArray[np.int32] | None = None
    """The rows of the group's people, or None for everyone."""
    has_top: bool = True
    """Whether it is known which end of the scale is its top. Top and bottom two need that."""

    @classmethod
    def of(
        cls,
        answers: Answers,
        weights: Array,
        real: Mapping[int, tuple[str, ...]],
        real_weights: Array,
        other_weights: Array,
    ) -> "QuestionTally":
        """Build everyone's tally. `real` maps a person's row to their real answer."""
        asked, shape = answers.asked, answers.values.shape
        ranked = answers.picked if asked.form == "rank" else {}
        truth = np.full(shape, np.nan) if real else _blank(shape)
        places = np.full(shape, np.nan) if ranked else _blank(shape)
        for row, picked in ranked.items():
            for place, option in enumerate(picked, 1):
                places[row, asked.options.index(option)] = place
        for row, answer in real.items():
            picks = answer if asked.form == "multi" else answer[:1]
            truth[row] = [option in picks for option in asked.options] or float(answer[0])
        everyone = ResponseArrays(
            answers.values, weights, truth, real_weights, other_weights, places
        )
        return cls(asked, everyone, calibrated=bool(real))

    def among(self, rows: Sequence[int] | NDArray[np.intp]) -> "QuestionTally":
        """Return the tally of the people in these rows."""
        chosen = np.asarray(rows, np.int32)
        return replace(self, best=None, rows=chosen if self.rows is None else self.rows[chosen])

    def _in_group(self, array: Array) -> Array:
        return array if self.rows is None else array[self.rows]

    @property
    def values(self) -> Array:
        return self._in_group(self.everyone.values)

    @property
    def weights(self) -> Array:
        return self._in_group(self.everyone.weights)

    @property
    def real(self) -> Array:
        return self._in_group(self.everyone.real)

    @property
    def real_weights(self) -> Array:
        return self._in_group(self.everyone.real_weights)

    @property
    def _answered(self) -> NDArray[np.bool_]:
        return ~np.isnan(self._in_group(self.everyone.values[:, 0]))

    @property
    def _observed(self) -> NDArray[np.bool_]:
        return ~np.isnan(self._in_group(self.everyone.real[:, 0]))

    @cached_property
    def n(self) -> int:
        """How many simulated people answered."""
        return int(self._answered.sum())

    @cached_property
    def real_n(self) -> int:
        """How many real people answered."""
        return int(self._observed.sum())

    @property
    def basis(self) -> str:
        """What the figures rest on: `calibrated` or `simulated`."""
        return "calibrated" if self.calibrated else "simulated"

    @cached_property
    def simulated(self) -> "QuestionTally":
        """The same tally without the real answers."""
        return replace(self, calibrated=False, best=None)

    @cached_property
    def real_alone(self) -> "QuestionTally":
        """The same tally without the simulated answers."""
        nobody = replace(self.everyone, values=_blank(self.everyone.values.shape))
        return replace(self, everyone=nobody, best=None)

    @cached_property
    def correction(self) -> Corrected:
        """The real answers, corrected with the model's predictions."""
        return self._corrected(np.eye(self.values.shape[1]))

    @cached_property
    def unbiased(self) -> dict[str, IntervalEstimate]:
        """The shares that the intervals are built around, and that tests compare."""
        if not (self.asked.options and (self.n or self.calibrated)):
            return {}
        if not self.calibrated:
            estimates = weighted_shares(self.values[self._answered], self.weights[self._answered])
            return dict(zip(self.asked.options, estimates, strict=True))
        if not self.real_n:
            return dict.fromkeys(self.asked.options, IntervalEstimate(0.5, 0.0, 1.0))
        return dict(zip(self.asked.options, self.correction.shares(), strict=True))

    @cached_property
    def shares(self) -> dict[str, IntervalEstimate]:
        """Each option's share as it is reported, with its interval."""
        if self.best is None:
            return self.unbiased
        pairs = zip(self.unbiased.items(), self.best.tolist(), strict=True)
        return {option: replace(estimate, share=best) for (option, estimate), best in pairs}

    @cached_property
    def measures(self) -> list[Measure]:
        """The figures that sum the question up: a mean, top and bottom two, or a promoter score."""
        asked, scale = self.asked, self.asked.scale
        if not (self.real_n if self.calibrated else self.n):
            return []
        if asked.form == "number":
            typical = float(self.numbers.weights @ np.abs(self.numbers.values))
            return [Measure("mean", "Mean", mean, span=typical) for mean in self._mean_amount()]
        if asked.form == "nps":
            score = np.array([-100.0] * 7 + [0] * 2 + [100] * 2)
            boxes = {"promoters": scale[:2], "passives": scale[2:4], "detractors": scale[4:]}
            nps = Measure("nps", "Net promoter score", self._mean(score), span=200)
            return [nps, *(self._box(key, options) for key, options in boxes.items())]
        measures = []
        if self.has_top and len(scale) >= _FEWEST_STEPS:
            measures += [self._box("top_two", scale[:2]), self._box("bottom_two", scale[-2:])]
        if asked.points:
            steps = self if len(scale) == len(asked.options) else self._on_scale()
            points = dict(zip(scale, asked.points, strict=True))
            if steps.real_n if steps.calibrated else steps.n:
                scores = np.array([points[option] for option in steps.asked.options], float)
                measures.append(Measure("mean", "Mean", steps._mean(scores), span=np.ptp(scores)))
        return measures

    @property
    def numbers(self) -> Sample:
        """The simulated answers to a `number` question, with their weights."""
        return Sample.of(self.values[self._answered, 0], self.weights[self._answered])

    def quantile(self, part: float) -> float:
        """Return a weighted quantile of the simulated numbers."""
        numbers = self.numbers
        return float(
            np.quantile(numbers.values, part, weights=numbers.weights, method="inverted_cdf")
        )

    def bands(self) -> dict[str, IntervalEstimate]:
        """Count the simulated numbers by value, or in bands of a round width if there are many."""
        numbers, labels = self._banded()
        members = numbers[:, None] == list(labels)
        return dict(
            zip(labels.values(), weighted_shares(members, self.numbers.weights), strict=True)
        )

    def band_labels(self) -> list[str]:
        """Return the label of the band of each person who answered."""
        numbers, labels = self._banded()
        return [labels[start] for start in numbers.tolist()]

    def _banded(self) -> tuple[Array, dict[float, str]]:
        """Return the start of each number's band, and the label for each start."""
        numbers, width = self.numbers.values, 0.0
        if len(set(numbers.tolist())) > _MOST_BANDS:
            rough = np.ptp(numbers) / (_MOST_BANDS - 1)
            steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough))
            width = float(steps[steps >= rough][0])
            numbers = np.floor(numbers / width) * width
        starts = np.unique(numbers).tolist()
        if not width:
            return numbers, {start: f"{start:,.10g}" for start in starts}
        return numbers, {start: f"{start:,.10g} to under {start + width:,.10g}" for start in starts}

    @cached_property
    def mean_places(self) -> dict[str, float]:
        """Each option's mean place in a ranking, best first. Unranked options share the rest."""
        if self.asked.form != "rank" or not self.n:
            return {}
        places = self._in_group(self.everyone.places)[self._answered]
        rest = (np.nanmax(places, axis=1, keepdims=True) + 1 + places.shape[1]) / 2
        means = Sample.of(np.where(np.isnan(places), rest, places), self.weights[self._answered])
        pairs = zip(self.asked.options, means.mean.tolist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: pair[1]))

    def finding(self) -> str:
        """Return the question's main result as one sentence."""
        people = count(self.n, "simulated person", "simulated people")
        if self.calibrated:
            people = count(self.real_n, "real answer")
        if self.asked.form in ("number", "nps") and self.measures:
            first = self.measures[0]
            share, low, high = map(first.spelled, astuple(first.estimate))
            roughly = "roughly " if self.asked.form == "number" else ""
            return f"{first.label} {share} ({roughly}{low} to {high}), from {people}."
        if self.asked.form == "number" and self.n:
            return f"Too few answers for a mean: {people}."
        if not self.shares:
            return f"{count(self.n, 'written answer')}." if self.n else "No answers."
        top, second = sorted(self.shares, key=lambda option: -self.shares[option].share)[:2]
        ahead, behind = self.shares[top].share, self.shares[second].share
        place = "First place: " if self.asked.form == "rank" else ""
        if self._leads(*map(self.asked.options.index, (top, second))):
            lead = f"“{top}” leads with {ahead:.0%}, ahead of “{second}” with {behind:.0%}"
            return f"{place}{lead}." if self.calibrated else f"{place}{lead}, in this simulation."
        both = f"“{top}” has {ahead:.0%} and “{second}” {behind:.0%}"
        return f"{place}{both}: no sure lead with {people}."

    def model_worth(self) -> str:
        """Return a sentence on how many real respondents the model's predictions were worth."""
        extra = self.correction.extra_respondents()
        people, low, high = (max(round(figure), 0) for figure in astuple(extra))
        return f"The model was worth {count(people, 'extra respondent')} ({low:,} to {high:,})."

    def _figures_json(self) -> dict[str, Any]:
        result: dict[str, Any] = {"n": self.n}
        if self.asked.options:
            result["options"] = self._options_json()
        for measure in self.measures:
            result[measure.key] = measure.estimate.as_json(
                "share" if measure.percent else "estimate"
            )
            result[measure.key] |= {"options": [*measure.options]} if measure.options else {}
        if self.asked.form == "number" and self.n and not self.calibrated:
            result["median"] = self.quantile(0.5)
        for option, place in self.mean_places.items():
            result["options"][option]["mean_place"] = round(place, 6)
        return result

    def as_json(self) -> dict[str, Any]:
        """Return the figures as `results.json` has them."""
        result = self._figures_json()
        if self.calibrated:
            result["real"] = self.real_alone._figures_json() | {"n": self.real_n}
            result["simulated"] = self.simulated._figures_json()
        return result

    def _options_json(self) -> dict[str, Any]:
        shares = self.shares if self.n or self.real_n else {}
        return {
            option: shares[option].as_json() if shares else dict.fromkeys(("share", "low", "high"))
            for option in self.asked.options
        }

    def _corrected(self, scores: Array, offset: float = 0.0) -> Corrected:
        """Correct the mean of some scores, given a row for each option and a column for each."""
        other_weights = self._in_group(self.everyone.other_weights)
        seen, rest = self._observed, self._answered & ~self._observed & (other_weights > 0)
        real = Sample.of(self.real[seen] @ scores + offset, self.real_weights[seen])
        # Simulated and real people pass a filter in different ways, so they cannot be compared.
        if self.asked.base or not rest.any():
            return real_only(real)
        others = Sample.of(self.values[rest] @ scores, other_weights[rest])
        predicted = np.where(self._answered[seen, None], self.values[seen] @ scores, others.mean)
        return correct_with_predictions(real, predicted, others)

    def _mean_amount(self) -> list[IntervalEstimate]:
        numbers = self.numbers
        sample = real_only(Sample(numbers.values[:, None], numbers.weights))
        sample = self.correction if self.calibrated else sample
        if len(sample.real.weights) < _FEWEST_NUMBERS:
            return []
        mean = sample.skewed_mean()
        if self.calibrated and np.ptp(sample.real.values[sample.real.weights > 0]) == 0:
            mean = self._mean_of_equal_amounts(mean.share, effective_size(sample.real.weights))
        figures = np.array([mean.share, mean.low, mean.high])
        least = -np.inf if self.asked.least is None else self.asked.least
        return [IntervalEstimate(*np.clip(figures, least, self.asked.most).tolist())]

    def _mean_of_equal_amounts(self, amount: float, people: float) -> IntervalEstimate:
        """Return a range for a mean whose real answers are all equal, and so show no spread.

        A pilot can miss a share of people who answer otherwise. They are taken to lie at `min` or
        `max`, or without those as far off as the amount is large or the model's answers reach.
        """
        missed = 1 - 0.025 ** (1 / people)
        reach = float(np.abs(self.numbers.values - amount).max(initial=abs(amount))) or 1.0
        below = reach if self.asked.least is None else amount - self.asked.least
        above = reach if self.asked.most is None else self.asked.most - amount
        return IntervalEstimate(amount, amount - missed * below, amount + missed * above)

    def _on_scale(self) -> "QuestionTally":
        """Leave out answers such as "Don't know". That is a filter, like `only_if`."""
        kept = [option in self.asked.scale for option in self.asked.options]
        values, real = self.values[:, kept], self.real[:, kept]
        totals = values.sum(axis=1), real.sum(axis=1)
        mass, real_mass = (np.where(total > 0, total, np.nan) for total in totals)
        options = tuple(option for option in self.asked.options if option in self.asked.scale)
        values, real = values / mass[:, None], real / real_mass[:, None]
        weights = self.weights * mass
        everyone = ResponseArrays(
            values, weights, real, self.real_weights, weights, _blank(real.shape)
        )
        asked = replace(self.asked, options=options, base="on the scale")
        return QuestionTally(asked, everyone, self.calibrated)

    def _box(self, key: str, options: Sequence[str]) -> Measure:
        estimate = self._mean(np.array([option in options for option in self.asked.options], float))
        return Measure(key, key.replace("_", " ").capitalize(), estimate, True, tuple(options))

    def _mean(self, scores: Array) -> IntervalEstimate:
        """Estimate the mean of a score for each option, in step with the shares."""
        least, span = scores.min(), np.ptp(scores)
        unit, rows = (scores - least) / span, self._answered
        if self.calibrated:
            (unbiased,) = self._corrected(unit[:, None]).shares()
        else:
            (unbiased,) = weighted_shares(self.values[rows] @ unit[:, None], self.weights[rows])
        share = float(self.best @ unit) if self.best is not None else unbiased.share
        figures = least + span * np.array(
            [share, min(unbiased.low, share), max(unbiased.high, share)]
        )
        return IntervalEstimate(*figures.tolist())

    def _leads(self, first: int, second: int) -> bool:
        """Return whether the first of two options is surely ahead of the second."""
        if not self.calibrated:
            values, weights = self.values[self._answered], self.weights[self._answered]
            gap = float(np.average(values[:, first] - values[:, second], weights=weights))
            return is_large(gap) and is_ahead(values, weights, first, second)
        lead = np.zeros((self.values.shape[1], 1))
        lead[[first, second], 0] = 1, -1
        return self._corrected(lead / 2, offset=0.5).shares()[0].low > 0.5


def scale_positions(asked: Asked) -> Array:
    """Return each option's place on the scale, from 0 to 1. One that is off it is in the middle."""
    places = dict(zip(asked.scale, np.linspace(1, 0, len(asked.scale)), strict=True))
    return np.array([places.get(option, 0.5) for option in asked.options])
