"""Changing a unit's course from outside. A world asks its director between steps."""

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
    """An intervention that is yet to fire: once all of its conditions hold."""

    action: Intervened
    time: int = 0
    steps: int = 0
    """How many the unit must have taken."""
    holds: Callable[[Any, Sequence[Said]], Awaitable[bool]] | None = None
    """Takes a scope and the latest messages, and tells whether the condition is met."""
    reads: int = 1
    """How many of the latest messages `holds` takes in at once, or 0 for all."""
    ends: tuple[int, int] | None = None
    """The time and the steps from which it can no longer fire."""


@dataclass(frozen=True)
class Edit:
    """Other words for the line that has this speaker, time and room."""

    line: tuple[str, int, str]
    earlier: int
    """How many lines before it in the unit have the same three."""
    text: str


@dataclass
class Director:
    cues: list[Cue] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    seeds: Sequence[tuple[int, int]] = ()
    """From each of these times on, another seed for a world's own chances."""
    identity: object = None
    """All of the above, as JSON-like data."""
    shared_steps: int | None = None
    """In a fork, how many of the unit's steps are played as its parent played them."""
    steps: int = 0
    is_taken: bool = False
    _lines: Counter[tuple[str, int, str]] = field(default_factory=Counter)

    def fresh(self) -> "Director":
        return Director(list(self.cues), list(self.edits), self.seeds, self.identity)

    def take(self) -> bool:
        """Tell whether the caller is the unit's outermost world, which is the one to direct."""
        is_first, self.is_taken = not self.is_taken, True
        return is_first

    def saw(self, event: Event) -> None:
        self.steps += event.is_step
        if self.edits and isinstance(event, Said):
            self._lines[event.speaker, event.time, event.room] += 1

    def watching(self, time: int) -> list[Cue]:
        """Give those that wait only for something to be said."""
        return [it for it in self.cues if it.holds and self._is_time(it, time)]

    def fire(self, time: int, met: Sequence[Cue] = ()) -> list[Intervened]:
        """Give those whose time has come, and those whose condition is `met`. Each fires once."""
        due = [it for it in self.cues if (it in met or not it.holds) and self._is_time(it, time)]
        self.cues = [it for it in self.cues if it not in due]
        return [replace(it.action, time=time) for it in due]

    def instead(self, speaker: str, time: int, room: str = "") -> str:
        """Give the words that are put in this speaker's mouth now, if any are."""
        line = speaker, time, room
        own = (it for it in reversed(self.edits) if it.line == line)
        return next((it.text for it in own if it.earlier == self._lines[line]), "")

    def seed_at(self, time: int, seed: int) -> int:
        return next((other for start, other in reversed(self.seeds) if time >= start), seed)

    def _is_time(self, cue: Cue, time: int) -> bool:
        if cue.ends and time >= cue.ends[0] and self.steps >= cue.ends[1]:
            return False
        return time >= cue.time and self.steps >= cue.steps


async def met(scope: _Place, cues: Sequence[Cue], said: Sequence[Said], new: int) -> list[Cue]:
    """Give the cues whose condition holds after any of the last `new` messages."""
    found = []
    for number, cue in enumerate(cues, 1):
        for end in range(len(said), len(said) - new, -(cue.reads or 1)):
            at = scope / f"intervention {number}" / f"line {end}"
            if cue.holds and await cue.holds(at, said[max(0, end - (cue.reads or end)) : end]):
                found.append(cue)
                break
    return found
