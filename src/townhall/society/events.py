"""Events that a town and a feed share. People go by their names."""

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Legend,
    LineSpeaker,
    Speech,
    TranscriptLine,
)


@event("Tied")
class InitialTies(Event):
    """At the start, a person knows these others or, on a feed, follows them."""

    person: str
    others: tuple[str, ...]


@event("Seeded")
class NewsSeeded(Event):
    """A piece of news that some know at the start, and whose spread is measured."""

    id: str
    text: str
    words: tuple[str, ...]
    """A message counts as passing the news on if it has one of these words."""
    known_by: tuple[str, ...]
    place: str = ""
    at: int = 0
    until: int = 0
    """When the gathering that it announces ends. `place` and `at` say where and when it starts."""


@event("Quizzed", progress=True)
class AskedAboutNews(Event):
    """At the end, someone was asked about a piece of news."""

    person: str
    news: str
    claims: bool
    """Whether they say that they have heard it."""
    answer: str

    def line(self, legend: Legend) -> TranscriptLine:
        return Speech(
            LineSpeaker.named(self.person), self.answer, f"Asked at the end about: {self.news}"
        )
