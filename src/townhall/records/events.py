"""Events of writing, extracting and judging typed records."""

from typing import Any, Literal

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Folded,
    Legend,
    Note,
    TranscriptLine,
)
from townhall.core.text import shortened


@event("Written", step=True, progress=True)
class Written(Event):
    """A record of a stated shape was written: a draft, an idea or a row of data."""

    id: str
    fields: dict[str, Any]
    author: str = ""
    take: int = 1
    """The number of this attempt at the record. The last one counts, unless it is discarded."""
    vector: tuple[float, ...] = ()
    """The embedding of its text."""
    doubted: tuple[str, ...] = ()
    """The labels that its text did not seem to bear out."""

    def line(self, legend: Legend) -> TranscriptLine:
        gist = shortened(" · ".join(map(str, self.fields.values())), 120)
        writer = legend.person(self.author).name if self.author else "The model"
        return Folded(f"{writer} wrote: {gist}", [*self.fields.items()])


@event("Discarded")
class Discarded(Event):
    """A written record was thrown out."""

    id: str
    take: int
    reason: Literal["duplicate", "label"]


@event("Extracted", progress=True)
class Extracted(Event):
    """A record was taken from a transcript."""

    name: str
    speaker: str
    """The speaker whom it is about. It is empty if it is about the whole transcript."""
    fields: dict[str, Any]

    def line(self, legend: Legend) -> TranscriptLine:
        whose = f", of {self.speaker}" if self.speaker else ""
        return Folded(f"Extracted: {self.name}{whose}", [*self.fields.items()])


@event("Judged", progress=True)
class Judged(Event):
    """The model judged how likely it is that a transcript supports a claim."""

    claim: str
    probability: float
    unread: int = 0
    """How many lines were left out, as the least relevant, to fit the model's window."""
    method: str = "probabilities"

    def line(self, legend: Legend) -> TranscriptLine:
        return Note(f"Judged {self.probability:.0%} likely: {self.claim}")
