"""Events of a feed. People go by their names, and `time` counts rounds."""

from typing import Literal

from townhall.core.events.base import Event, event

Act = Literal["ignore", "reply", "share", "follow", "post", "missed"]


@event("Post")
class Post(Event):
    """Something on a feed. A `Said` has the same words, for the transcript."""

    id: str
    author: str
    time: int
    text: str
    replies_to: str = ""
    """A post's id."""


@event("Browsed")
class Browsed(Event):
    """Someone read their feed, and did something about the first post on it."""

    person: str
    time: int
    posts: tuple[tuple[str, str], ...]
    """Each post's id, and who brought it there by writing or sharing it."""
    act: Act
