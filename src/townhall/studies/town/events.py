"""Events of a town. People go by their names, and `time` is in minutes."""

from dataclasses import dataclass
from typing import Literal

from townhall.core.events.base import Event, event


@event("Mapped")
class Mapped(Event):
    """A place in a town."""

    name: str
    at: tuple[float, float]
    """In minutes of walking."""
    rooms: dict[str, dict[str, str]]
    """Each room's objects and their states. People come into the one with no name."""
    lives: tuple[str, ...] = ()
    works: tuple[str, ...] = ()

    @property
    def is_public(self) -> bool:
        return bool(self.works) or not self.lives


@dataclass(frozen=True, slots=True, kw_only=True)
class Stay:
    """A part of a plan."""

    start: int
    place: str
    doing: str
    room: str = ""
    why: Literal["plan", "detail", "appointment", "reaction"] = "plan"


@event("Intended")
class Intended(Event):
    """Someone planned their day."""

    person: str
    stays: tuple[Stay, ...]


@event("Moved")
class Moved(Event):
    """Someone turned to something else. They are on their way until the stay's `start`."""

    person: str
    time: int
    stay: Stay


@event("Changed")
class Changed(Event):
    """An object came into another state."""

    time: int
    place: str
    room: str
    thing: str
    state: str
    by: str = ""
    """Empty for an intervention."""


@event("Noticed")
class Noticed(Event):
    """Someone saw something, or was told it by an intervention."""

    person: str
    time: int
    text: str
    reacted: bool = False


@event("Met")
class Met(Event):
    """These people saw each other. If they talked, the first began, and the lines follow."""

    time: int
    place: str
    people: tuple[str, ...]
    talked: bool


@event("Regarded")
class Regarded(Event):
    """Someone formed an opinion of another."""

    person: str
    other: str
    time: int
    opinion: str


@event("Appointed")
class Appointed(Event):
    """Someone heard of a time and a place to be, and decided whether to go."""

    person: str
    time: int
    place: str
    at: int
    words: str
    source: str
    """Who said them. Empty if they knew it, or an intervention told them."""
    going: bool


@event("Resolved")
class Resolved(Event):
    """It was time to set out for an appointment."""

    person: str
    time: int
    place: str
    at: int
    kept: bool


@event("Narrated")
class Narrated(Event):
    """The story of a day."""

    day: int
    text: str
