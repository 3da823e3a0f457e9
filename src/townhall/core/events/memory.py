"""Events of remembering and of reasoning. An agent's long-term memory is rebuilt from them."""

from dataclasses import dataclass
from typing import Literal

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Folded,
    Legend,
    TranscriptLine,
)

MemoryKind = Literal["episode", "fact", "insight", "lesson", "skill"]
StepState = Literal["plain", "chosen", "dropped", "failed"]


@event("Remembered")
class Remembered(Event):
    """A memory was added to a long-term memory. A later event with the same id replaces it."""

    owner: str
    id: str
    kind: MemoryKind
    text: str
    name: str = ""
    """The owner's name."""
    about: str = ""
    """For a lesson or a skill, the task that it came from. It is looked up by this."""
    importance: float = 0.5
    time: int = 0
    """How many memories its owner had formed before."""
    cites: tuple[str, ...] = ()
    """The ids of the memories that it was drawn from."""
    replaces: str = ""
    """The id of a fact that it seems to supersede, which is then recalled only after this one."""
    superseded_by: str = ""
    """The id of a later fact that seems to supersede it."""
    outdates: tuple[str, ...] = ()
    """The memories that still say the old thing. It is recalled along with any of them."""
    embedder: str = ""
    vector: str = ""
    """Its embedding, as little-endian 16-bit floats in base 64."""
    carried: bool = False
    """Whether it came from an earlier run."""
    date: str = ""
    """The day on which a carried fact was noted, as in 2026-03-14."""


@event("Recalled")
class Recalled(Event):
    """Some memories were retrieved and put into their owner's prompt."""

    owner: str
    ids: tuple[str, ...]


@event("Faded")
class MemoriesDropped(Event):
    """A long-term memory was full, so these memories were dropped."""

    owner: str
    ids: tuple[str, ...]


@event("Pondered")
class MemoriesReviewed(Event):
    """An agent reviewed its memories so far, to draw facts or insights from them."""

    owner: str
    seeking: MemoryKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """One step of a piece of reasoning, which a report draws as a box."""

    text: str
    after: tuple[int, ...] = ()
    """The positions of the earlier steps that it follows from."""
    state: StepState = "plain"
    label: str = ""
    score: float | None = None


@event("Reasoned")
class Reasoned(Event):
    """An agent worked something out by a strategy before it spoke."""

    agent: str
    strategy: str
    summary: str
    steps: tuple[Step, ...]

    is_interim = True

    def line(self, legend: Legend) -> TranscriptLine:
        strategy = self.strategy.replace("_", " ").capitalize()
        return Folded(f"{strategy}: {self.agent} {self.summary}")


MemoryEvent = Remembered | Recalled | MemoriesDropped | MemoriesReviewed
"""Any event that changes a long-term memory."""
