"""What past tests and the panel together say of the stimuli, and how often they were right."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from townhall.analysis.ridge_ranker import blend
from townhall.analysis.shares import IntervalEstimate, weighted_shares
from townhall.studies.experiment.events import Forecast, PastTestReplayed, PastTestScored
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
"""By how many standard errors an accuracy must exceed 50% to count as better than a guess."""
_SURE_ENOUGH = 0.6
"""The chance of beating the runner-up that a stimulus needs to be named the favourite."""


class BlendedForecast:
    """Each stimulus's chance to win, from past tests and the panel, and how far to trust it."""

    def __init__(
        self,
        forecast: Forecast,
        past: Sequence[PastTestScored],
        replayed: Sequence[PastTestReplayed],
        panel: Comparison,
    ) -> None:
        lead_of = {test.test: test.lead for test in past}
        # The same two texts tested again are no new evidence.
        past = list({frozenset((test.best, test.worst)): test for test in past}.values())
        history_leads = [test.lead for test in past]
        clear_leads = [test.lead for test in past if (test.z or 0) >= CLEAR]
        replayed_leads = [lead_of[replay.test] for replay in replayed]
        panel_leads = [replay.lead for replay in replayed]
        self.blend = blend(history_leads, replayed_leads, panel_leads)
        leads_by_key = {
            "history": history_leads,
            "history_on_clear": clear_leads,
            "history_on_replayed": replayed_leads,
            "panel": panel_leads,
            "combined": self.blend.held_out.tolist(),
        }
        self.accuracies = {
            key: (len(leads), _accuracy(leads)) for key, leads in leads_by_key.items() if leads
        }
        """For each way of forecasting, the number of past tests and the share that it got right."""

        ids = [offer.id for offer in panel.offered]
        # Among more than two, scores lie closer together than in the pairs that were replayed.
        stretch = 2 * (len(ids) - 1) / len(ids) if panel.design == "paired" else 1
        panel_scores = stretch * np.nan_to_num(panel.scores.centred().values)
        history_scores = np.array([forecast.scores[id_] for id_ in ids])
        log_odds = self.blend.history * history_scores + self.blend.panel * panel_scores
        odds = np.exp(log_odds - log_odds.max())
        chances = zip(ids, (odds / odds.sum()).tolist(), strict=True)
        self.chances = dict(sorted(chances, key=lambda pair: -pair[1]))
        self.unlike = [id_ for id_ in ids if forecast.likeness[id_] < forecast.usual_likeness]

    @property
    def _proving_accuracy(self) -> str | None:
        """The key of the accuracy that shows the forecast to beat a guess, if one does.

        The bar is high because there are two tries at it, and because cross-validated results
        vary more than independent ones.
        """
        for key in ("history", "combined") if self.blend.panel else ("history",):
            tests, accuracy = self.accuracies[key]
            if (2 * accuracy.share - 1) * math.sqrt(tests) > _ABOVE_A_COIN:
                return key
        return None

    @property
    def beats_a_guess(self) -> bool:
        """Whether the forecast was surely right more often than a coin on the past tests."""
        return self._proving_accuracy is not None

    @property
    def favourite(self) -> str | None:
        """The id of the stimulus that is clearly likeliest to win, if there is one."""
        (id_, first), (_, second), *_ = self.chances.items()
        return id_ if self.beats_a_guess and first / (first + second) >= _SURE_ENOUGH else None

    def rows(self) -> list[tuple[str, int, IntervalEstimate]]:
        """Return each way of forecasting, with its number of tests and its accuracy."""
        return [(_NAMES[key], *result) for key, result in self.accuracies.items()]

    def verdict(self) -> str:
        """Return the favourite and the forecast's accuracy, in a sentence or two."""
        tests, accuracy = self.accuracies[self._proving_accuracy or "history"]
        interval = f"{accuracy.low:.0%} to {accuracy.high:.0%}"
        right = f"{accuracy.share:.0%} of {tests:,} past tests ({interval})"
        if not self.beats_a_guess:
            return f"Not surely better than a guess: it told the best from the worst in {right}."
        id_, chance = next(iter(self.chances.items()))
        pick = (
            f"{id_} is the favourite, at {chance:.0%}" if self.favourite else "No clear favourite"
        )
        doubt = f" {', '.join(self.unlike)}: unlike any past text." if self.unlike else ""
        return f"{pick}. Cross-validated, it told the best from the worst in {right}.{doubt}"

    def as_json(self) -> dict[str, Any]:
        """Return the forecast's part of `results.json`."""
        return {
            "favourite": self.favourite,
            "chances": {id_: round(chance, 4) for id_, chance in self.chances.items()},
            "accuracy": {
                key: {"tests": tests, **accuracy.as_json()}
                for key, (tests, accuracy) in self.accuracies.items()
            },
            "panel_counts": self.blend.panel > 0,
            "unlike_the_past": self.unlike,
        }


def _accuracy(leads: ArrayLike) -> IntervalEstimate:
    """Return the share of leads that are above zero. A tie counts as half right."""
    right = (1 + np.sign(leads)) / 2
    return weighted_shares(right[:, None], np.ones(len(right)))[0]
