"""Events of people trying software. Those of one person's try at one task follow its `Tried`."""

from typing import Literal

from townhall.core.events.base import Event, event
from townhall.tools.screens import Fault, Move

Ending = Literal["done", "claimed", "gave up", "too long", "silent"]
"""`done` was checked in code. `claimed` is only the person's word."""


@event("Tried")
class Tried(Event):
    task: str
    person: str
    patience: str
    skill: str


@event("Stepped", step=True)
class Stepped(Event):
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


@event("Finished")
class Finished(Event):
    ending: Ending
    place: str
    picture: str = ""
