"""Events of conversations, and of reading them."""

from typing import Any, Literal

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Legend,
    LineSpeaker,
    Note,
    Speech,
    TranscriptLine,
)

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

    def line(self, legend: Legend) -> TranscriptLine:
        speaker = (
            LineSpeaker(self.speaker)
            if self.role == "moderator"
            else LineSpeaker.named(self.speaker)
        )
        about = [legend.when(self.time)]
        if self.to:
            about.append(f"aside to {self.to}" if self.aside else f"to {self.to}")
        if legend.shows_rooms:
            about.append(self.room)
        label = " · ".join(filter(None, about))
        return Speech(speaker, self.text, about=label, figure=self.figure, editable=True)


@event("Thought")
class Thought(Event):
    """Someone thought something that nobody else heard."""

    thinker: str
    text: str

    def line(self, legend: Legend) -> TranscriptLine:
        return Speech(LineSpeaker.named(self.thinker), self.text, about="thinks", tone="quiet")


@event("Theme")
class Theme(Event):
    """A theme found in a conversation, or among the answers to an open question."""

    title: str
    summary: str = ""
    quotes: tuple[Said, ...] = ()
    question: str = ""

    def line(self, legend: Legend) -> TranscriptLine:
        return Note(f"Theme: {self.title}. {self.summary}")
