"""Events of towns and feeds. People go by their names, and `time` is the world's clock."""

from dataclasses import dataclass
from typing import Literal

Act = Literal["ignore", "reply", "share", "follow", "post", "missed"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Struck:
    """The clock moved on. What follows began at this time."""

    time: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Mapped:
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
class Tied:
    """At the start, someone knows these others or, on a feed, follows them."""

    person: str
    others: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Seeded:
    """A piece of news that some know at the start, and whose spread is measured."""

    id: str
    text: str
    words: tuple[str, ...]
    """A line passes it on if it has one of these."""
    known_by: tuple[str, ...]
    place: str = ""
    at: int = 0
    until: int = 0
    """With `place` and `at`, of the gathering that it announces."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Stay:
    """A part of a plan."""

    start: int
    place: str
    doing: str
    room: str = ""
    why: Literal["plan", "detail", "appointment", "reaction"] = "plan"


@dataclass(frozen=True, slots=True, kw_only=True)
class Intended:
    """Someone planned their day."""

    person: str
    stays: tuple[Stay, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Moved:
    """Someone turned to something else. They are on their way until the stay's `start`."""

    person: str
    time: int
    stay: Stay


@dataclass(frozen=True, slots=True, kw_only=True)
class Changed:
    """An object came into another state."""

    time: int
    place: str
    room: str
    thing: str
    state: str
    by: str = ""
    """Empty for an intervention."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Noticed:
    """Someone saw something, or was told it by an intervention."""

    person: str
    time: int
    text: str
    reacted: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Met:
    """These people saw each other. If they talked, the first began, and the lines follow."""

    time: int
    place: str
    people: tuple[str, ...]
    talked: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Regarded:
    """Someone formed an opinion of another."""

    person: str
    other: str
    time: int
    opinion: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Appointed:
    """Someone heard of a time and a place to be, and decided whether to go."""

    person: str
    time: int
    place: str
    at: int
    words: str
    source: str
    """Who said them. Empty if they knew it, or an intervention told them."""
    going: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Resolved:
    """It was time to set out for an appointment."""

    person: str
    time: int
    place: str
    at: int
    kept: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Quizzed:
    """At the end, someone was asked about a piece of news."""

    person: str
    news: str
    claims: bool
    """Whether they say that they have heard it."""
    answer: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Narrated:
    """The story of a day."""

    day: int
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Post:
    """Something on a feed. A `Said` has the same words, for the transcript."""

    id: str
    author: str
    time: int
    text: str
    replies_to: str = ""
    """A post's id."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Browsed:
    """Someone read their feed, and did something about the first post on it."""

    person: str
    time: int
    posts: tuple[tuple[str, str], ...]
    """Each post's id, and who brought it there by writing or sharing it."""
    act: Act


Society = (Struck | Mapped | Tied | Seeded | Intended | Moved | Changed | Noticed | Met) | (
    Regarded | Appointed | Resolved | Quizzed | Narrated | Post | Browsed
)
