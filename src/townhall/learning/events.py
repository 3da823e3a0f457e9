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
"""`plain` is the same model tuned on the same data without the recipe's idea."""


@event("Sat")
class EvalStarted(Event):
    """The events from here to the next `EvalStarted` are of one model on the held-out data."""

    contender: Contender | None
    """None while a model makes attempts that are to be learned from."""

    follows_calls = False

    def line(self, legend: Legend) -> TranscriptLine:
        return Heading(f"Held out: {self.contender}" if self.contender else "Practice")


@event("Taught")
class Taught(Event):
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
    contender: Contender
    round: int
    losses: tuple[float, ...]
    """One for each step, before it."""
    tokens: int
    seconds: float
    device: str
