"""What past tests and the panel together say of the stimuli, and how often they were right."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from townhall.analysis.ridge_ranker import blend
from townhall.analysis.shares import IntervalEstimate, weighted_shares
from townhall.studies.experiment.events import Backcast, Forecast, Replayed
from townhall.studies.experiment.learning import CLEAR
from townhall.trials.comparison import Comparison

_NAMES = {
    "history": "Past tests alone, on every test",
    "history_on_clear": "Past tests alone, on tests with a clear winner",
    "history_on_replayed": "Past tests alone, on those that the panel saw",
    "panel": "The panel alone, on those",
    "combined": "Both together, on those",
}
_ABOVE_A_COIN = 2.8
"""In standard errors."""
_SURE_ENOUGH = 0.6
"""The odds against the runner-up from which a favourite is named."""


class Outlook:
    def __init__(
        self,
        forecast: Forecast,
        past: Sequence[Backcast],
        replayed: Sequence[Replayed],
        panel: Comparison,
    ) -> None:
        lead_of = {it.test: it.lead for it in past}
        # The same two texts tested again are no new evidence.
        past = list({frozenset((it.best, it.worst)): it for it in past}.values())
        every = [it.lead for it in past]
        seen, judged = [lead_of[it.test] for it in replayed], [it.lead for it in replayed]
        self.blend = blend(every, seen, judged)
        clear = [it.lead for it in past if (it.z or 0) >= CLEAR]
        leads = [every, clear, seen, judged, self.blend.held_out.tolist()]
        self.accuracies = {
            key: (len(own), _accuracy(own)) for key, own in zip(_NAMES, leads, strict=True) if own
        }
        ids, things = [it.id for it in panel.offered], len(panel.offered)
        # Among more than two, scores lie closer together than in the pairs that were replayed.
        stretch = 2 * (things - 1) / things if panel.design == "paired" else 1
        liking = stretch * np.nan_to_num(panel.scores.centred().values)
        odds = self.blend.history * np.array([forecast.scores[id_] for id_ in ids])
        odds = np.exp((odds := odds + self.blend.panel * liking) - odds.max())
        chances = dict(zip(ids, (odds / odds.sum()).tolist(), strict=True))
        self.chances = dict(sorted(chances.items(), key=lambda it: -it[1]))
        self.unlike = [id_ for id_ in ids if forecast.likeness[id_] < forecast.usual_likeness]

    @property
    def _proof(self) -> str | None:
        """Name the accuracy that shows the forecast to beat a guess, if one does.

        The bar is high because there are two tries at it, and because cross-validated results
        vary more than independent ones.
        """
        for key in ("history", "combined")[: 2 if self.blend.panel else 1]:
            tests, it = self.accuracies[key]
            if (2 * it.share - 1) * math.sqrt(tests) > _ABOVE_A_COIN:
                return key
        return None

    @property
    def beats_a_guess(self) -> bool:
        return self._proof is not None

    @property
    def favourite(self) -> str | None:
        (id_, first), (_, second), *_ = self.chances.items()
        return id_ if self.beats_a_guess and first / (first + second) >= _SURE_ENOUGH else None

    def rows(self) -> list[tuple[str, int, IntervalEstimate]]:
        return [(_NAMES[key], *found) for key, found in self.accuracies.items()]

    def verdict(self) -> str:
        tests, it = self.accuracies[self._proof or "history"]
        right = f"{it.share:.0%} of {tests:,} past tests ({it.low:.0%} to {it.high:.0%})"
        if not self.beats_a_guess:
            return f"Not surely better than a guess: it told the best from the worst in {right}."
        id_, chance = next(iter(self.chances.items()))
        pick = (
            f"{id_} is the favourite, at {chance:.0%}" if self.favourite else "No clear favourite"
        )
        doubt = f" {', '.join(self.unlike)}: unlike any past text." if self.unlike else ""
        return f"{pick}. Cross-validated, it told the best from the worst in {right}.{doubt}"

    def as_json(self) -> dict[str, Any]:
        return {
            "favourite": self.favourite,
            "chances": {id_: round(chance, 4) for id_, chance in self.chances.items()},
            "accuracy": {k: {"tests": n, **it.as_json()} for k, (n, it) in self.accuracies.items()},
            "panel_counts": self.blend.panel > 0,
            "unlike_the_past": self.unlike,
        }


def _accuracy(leads: ArrayLike) -> IntervalEstimate:
    """A tie is half right."""
    right = (1 + np.sign(leads)) / 2
    return weighted_shares(right[:, None], np.ones(len(right)))[0]
