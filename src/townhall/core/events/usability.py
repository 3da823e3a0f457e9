"""Events of people trying software. Those of one person's try at one task follow its `Tried`."""

from dataclasses import dataclass
from typing import Literal

Ending = Literal["done", "claimed", "gave up", "too long", "silent"]
"""`done` was checked in code. `claimed` is only the person's word."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    sort: Literal["http", "script", "dead", "unnamed", "unusable", "message", "away"]
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    """What is done to the software, in terms that can be replayed."""

    do: Literal["open", "click", "type", "enter", "select", "back"]
    role: str = ""
    name: str = ""
    nth: int = 0
    """Among those of that role and name, or of that role if it has no name."""
    text: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Tried:
    task: str
    person: str
    patience: str
    skill: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Stepped:
    place: str
    """Where they were when they moved."""
    thought: str = ""
    action: str
    move: Move | None = None
    faults: tuple[Fault, ...] = ()
    reply: str = ""
    """What a chat bot or a command gave."""
    picture: str = ""
    """A JPEG in base 64, of a screen with a fault."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finished:
    ending: Ending
    place: str
    picture: str = ""
