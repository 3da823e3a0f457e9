"""Apply interventions and a fork's edits to a unit. A world asks its director between steps."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

from townhall.core.events.base import Event
from townhall.core.events.common import Intervened
from townhall.core.events.talk import Said


class _Place(Protocol):
    """What this module needs of a `Scope`, which holds a director and so cannot be imported."""

    def __truediv__(self, name: str) -> Self: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Cue:
    """An intervention that is waiting. It fires once all of its conditions hold."""

    action: Intervened
    time: int = 0
    """The earliest time at which it can fire."""
    steps: int = 0
    """The number of steps that the unit must have taken first."""
    holds: Callable[[Any, Sequence[Said]], Awaitable[bool]] | None = None
    """A function of a scope and the latest messages that returns whether the condition is met."""
    reads: int = 1
    """How many of the latest messages `holds` takes in at once, or 0 for all."""
    ends: tuple[int, int] | None = None
    """The time and the steps from which it can no longer fire."""


@dataclass(frozen=True)
class Edit:
    """A fork's replacement for one message."""

    line: tuple[str, int, str]
    """The speaker, time and room of the message."""
    earlier: int
    """How many earlier messages in the unit have the same speaker, time and room."""
    text: str


@dataclass
class Director:
    """Holds the interventions and edits that are still to come in one unit."""

    cues: list[Cue] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    seeds: Sequence[tuple[int, int]] = ()
    """Pairs of a time and the seed that a world's own randomness has from then on."""
    identity: object = None
    """The cues, edits and seeds as JSON-like data, which enters the unit's key."""
    shared_steps: int | None = None
    """In a fork, how many of the unit's steps are played as its parent played them."""
    steps: int = 0
    is_taken: bool = False
    _lines: Counter[tuple[str, int, str]] = field(default_factory=Counter)

    def fresh(self) -> "Director":
        """Return a copy that has seen no event yet."""
        return Director(list(self.cues), list(self.edits), self.seeds, self.identity)

    def take(self) -> bool:
        """Claim the director. Only the first caller, the outermost world, gets True."""
        is_first, self.is_taken = not self.is_taken, True
        return is_first

    def saw(self, event: Event) -> None:
        """Count an event that the unit has recorded."""
        self.steps += event.is_step
        if self.edits and isinstance(event, Said):
            self._lines[event.speaker, event.time, event.room] += 1

    def watching(self, time: int) -> list[Cue]:
        """Return the cues whose time has come, and which wait only for something to be said."""
        return [cue for cue in self.cues if cue.holds and self._is_due(cue, time)]

    def fire(self, time: int, met: Sequence[Cue] = ()) -> list[Intervened]:
        """Remove and return the interventions that are due.

        One with a condition is due only if it is in `met`.
        """
        due = [
            cue for cue in self.cues if (cue in met or not cue.holds) and self._is_due(cue, time)
        ]
        self.cues = [cue for cue in self.cues if cue not in due]
        return [replace(cue.action, time=time) for cue in due]

    def replacement_for(self, speaker: str, time: int, room: str = "") -> str:
        """Return the words that replace this speaker's next message, or "" if there are none."""
        line = speaker, time, room
        edits = (edit for edit in reversed(self.edits) if edit.line == line)
        return next((edit.text for edit in edits if edit.earlier == self._lines[line]), "")

    def seed_at(self, time: int, seed: int) -> int:
        """Return the seed that is in force at a time. It is `seed` unless a fork has changed it."""
        return next((other for start, other in reversed(self.seeds) if time >= start), seed)

    def _is_due(self, cue: Cue, time: int) -> bool:
        if cue.ends and time >= cue.ends[0] and self.steps >= cue.ends[1]:
            return False
        return time >= cue.time and self.steps >= cue.steps


async def find_met_cues(
    scope: _Place, cues: Sequence[Cue], said: Sequence[Said], new: int
) -> list[Cue]:
    """Return the cues whose condition holds after any of the last `new` messages."""
    fulfilled = []
    for number, cue in enumerate(cues, 1):
        for end in range(len(said), len(said) - new, -(cue.reads or 1)):
            line_scope = scope / f"intervention {number}" / f"line {end}"
            if cue.holds and await cue.holds(
                line_scope, said[max(0, end - (cue.reads or end)) : end]
            ):
                fulfilled.append(cue)
                break
    return fulfilled
