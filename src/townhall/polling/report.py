"""The base of the reports of studies that put closed questions to a model."""

import functools
from dataclasses import replace

from townhall.core.text import count
from townhall.polling.events import Verdict, WayChosen
from townhall.reporting.report import Report


def describe_verdict(verdict: Verdict | None) -> str:
    """Return a model's verdict in a sentence."""
    if not verdict:
        return (
            "No backtest has checked this model against real answers, so its shares may be "
            "no better than a guess."
        )
    size = f"{count(verdict.questions, 'question')} and {verdict.people:,} simulated people"
    words = verdict.words.replace("these", "those")
    return f"In a backtest ({verdict.tested_on}; {size}), this model was {words}."


class PollReport(Report):
    """A report that knows how its model was asked, and what a backtest found out about it."""

    @functools.cached_property
    def approach(self) -> WayChosen | None:
        """How the model was asked. Its verdict lapses if a fork has changed the model."""
        first = next(iter(self.revision.all(WayChosen)), None)
        if first and any(fork["model"] for fork in self.forks):
            return replace(first, verdict=None)
        return first
