"""Events that only a discussion has."""

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Legend,
    LineSpeaker,
    Speech,
    TranscriptLine,
)


@event("Briefed")
class Briefed(Event):
    """People were given a document, or those of its passages that bear most on the topic."""

    document: str
    text: str
    whole: bool
    readers: tuple[str, ...] = ()
    """The people who were given it. It is empty for everyone."""


@event("Reviewed")
class Reviewed(Event):
    """Someone said where they stand on a draft, before hearing the others."""

    reviewer: str
    take: int
    support: float
    """The probability that they accept it."""
    remark: str

    @property
    def side(self) -> int:
        """Their vote: 1 for, -1 against, or 0 if it only followed the order of the options."""
        return (self.support > 0.51) - (self.support < 0.49)

    def line(self, legend: Legend) -> TranscriptLine:
        about = f"on draft {self.take}, {self.support:.0%} in favour"
        return Speech(LineSpeaker.named(self.reviewer), self.remark, about=about)
