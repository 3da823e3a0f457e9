"""What matters to people in a conjoint, worked out for each of them and then averaged."""

from functools import cached_property

import numpy as np

from townhall.analysis.differences import is_large
from townhall.analysis.shares import Array
from townhall.analysis.tastes import personal_worths
from townhall.trials.comparison import LOG_ODDS_SPAN, Comparison, TrialAnswers

_INDIFFERENT = 0.01
"""Someone whose best and worst products are closer than this, in log-odds, cares for nothing."""
_SURE = 3.0
"""In standard errors."""
_MOST_NAMED = 4


class Tastes:
    """Each person's worths for the levels of a conjoint, and what follows from them."""

    def __init__(self, answers: TrialAnswers) -> None:
        self._offered, self._weights = answers.offered, answers.weights
        self._attributes = list(dict.fromkeys(level.attribute for level in self._offered))
        self._attribute_of = np.array(
            [self._attributes.index(level.attribute) for level in self._offered]
        )
        position = {level.id: index for index, level in enumerate(self._offered)}
        shape = (
            len(answers.by_person),
            max(map(len, answers.by_person)),
            len(answers.by_person[0][0].shown),
        )
        shown, picks = np.zeros((*shape, len(self._attributes)), np.intp), np.zeros(shape)
        for person, tasks in enumerate(answers.by_person):
            for number, task in enumerate(tasks):
                shown[person, number] = [[position[id_] for id_ in thing] for thing in task.shown]
                picks[person, number] = task.values
        self._fit = personal_worths(shown, picks, self._attribute_of)

    def _worths(self, attribute: int) -> Array:
        worths: Array = self._fit.worths[:, self._attribute_of == attribute]
        return worths

    @cached_property
    def importance(self) -> dict[str, float]:
        """Each attribute's mean part in the gap between a person's best and worst product."""
        count = len(self._attributes)
        spans = np.column_stack([np.ptp(self._worths(index), axis=1) for index in range(count)])
        totals = spans.sum(axis=1)
        if not (cares := totals > _INDIFFERENT).any():
            return dict.fromkeys(self._attributes, 1 / count)
        parts = np.average(spans[cares] / totals[cares, None], axis=0, weights=self._weights[cares])
        return {
            self._attributes[index]: float(parts[index])
            for index in np.argsort(-parts, kind="stable")
        }

    @cached_property
    def split(self) -> dict[str, dict[str, float]]:
        """For each attribute that divides people: the share who like each level best."""
        favourites = {}
        for index, attribute in enumerate(self._attributes):
            worths = self._worths(index)
            overall_best = np.average(worths, axis=0, weights=self._weights).argmax()
            # What people lose, on average, if they all get the level that is best overall.
            regret = np.average(worths.max(axis=1) - worths[:, overall_best], weights=self._weights)
            if self._fit.disagreement[index] > _SURE and is_large(float(2 * regret), LOG_ODDS_SPAN):
                levels = [level.text for level in self._offered if level.attribute == attribute]
                shares = np.bincount(worths.argmax(axis=1), self._weights, len(levels))
                shares = (shares / shares.sum()).round(4)
                order = np.argsort(-shares, kind="stable")
                favourites[attribute] = {levels[level]: float(shares[level]) for level in order}
        return favourites

    def verdict(self, comparison: Comparison) -> str:
        """Say which of an attribute's levels wins, and whether people are divided on it."""
        if not (shares := self.split.get(comparison.attribute)):
            return comparison.verdict()
        named = [f"“{level}” for {share:.0%}" for level, share in shares.items() if share]
        favourites = ", ".join(named[:_MOST_NAMED])
        return f"Tastes differ: the best is {favourites}. {comparison.verdict()}"
