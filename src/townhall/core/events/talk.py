"""Events of conversations, and of reading them."""

from typing import Any, Literal

from townhall.core.events.base import Event, event

Role = Literal["participant", "moderator", "agent"]


@event("Said", step=True)
class Said(Event):
    """Someone spoke. Everyone in the conversation heard it, unless it was an aside."""

    speaker: str
    text: str
    role: Role = "participant"
    time: int = 0
    """The world's clock. In a conversation it counts rounds."""
    to: str = ""
    """Whom they addressed, if anyone."""
    aside: bool = False
    """Whether only that person heard it."""
    room: str = ""
    """Tells apart the conversations of a run that has several."""
    options: tuple[str, ...] = ()
    """What the next speaker is to choose from."""
    figure: str = ""
    """A drawing in text, such as a board. People see it and models do not."""
    final: bool = False
    """Whether the speaker ended the conversation with this."""
    result: dict[str, Any] | None = None
    """The typed result that the text spells."""
    findings: str = ""
    """What their tools gave, in a hand-off. Assistants are told it, but nobody said it."""


@event("Thought")
class Thought(Event):
    """Someone thought something that nobody else heard."""

    thinker: str
    text: str


@event("Theme")
class Theme(Event):
    """A theme found in a conversation, or among the answers to an open question."""

    title: str
    summary: str = ""
    quotes: tuple[Said, ...] = ()
    question: str = ""
