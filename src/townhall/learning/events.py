"""Events of tuning a model."""

from typing import Literal

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Heading,
    Legend,
    Note,
    TranscriptLine,
)
from townhall.core.text import count

Contender = Literal["untuned", "tuned", "plain"]
"""The models that are compared. `plain` is tuned on the same data without the recipe's method."""


@event("Sat")
class EvalStarted(Event):
    """A model's evaluation on the held-out data began. It lasts until the next such event."""

    contender: Contender | None
    """The model that is evaluated, or None while a model makes attempts to be learned from."""

    follows_calls = False

    def line(self, legend: Legend) -> TranscriptLine:
        return Heading(f"Held out: {self.contender}" if self.contender else "Practice")


@event("Taught")
class ExamplesBuilt(Event):
    """A recipe built the examples for a round of training."""

    round: int
    examples: int
    account: str
    """Where they came from, and what was left out, in a sentence or two."""

    follows_calls = False
    terminal_style = "note"

    def line(self, legend: Legend) -> TranscriptLine:
        return Note(self.account)

    def terminal_line(self, legend: Legend) -> str:
        return f"Round {self.round}: {count(self.examples, 'example')}. {self.account}"


@event("Trained")
class Trained(Event):
    """A round of training finished."""

    contender: Contender
    round: int
    losses: tuple[float, ...]
    """The loss before each step."""
    tokens: int
    seconds: float
    device: str
