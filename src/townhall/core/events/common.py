"""Events of every kind of study."""

from collections.abc import Iterable, Mapping
from dataclasses import field

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Legend,
    LineSpeaker,
    Note,
    TranscriptLine,
)
from townhall.core.model import Path, Usage


@event("Joined")
class Joined(Event):
    """Someone takes part."""

    person: str
    name: str
    told: dict[str, str]
    """Everything that the model is told about them."""
    weight: float = 1.0
    tester: bool = False
    """Whether they only test what a discussion's people made."""
    alias: str = ""
    """Such as `#3` for the third of them. It is shown in place of an id that may be a real one."""

    @property
    def public_id(self) -> str:
        return self.alias or self.person

    @property
    def label(self) -> str:
        """What to call them beside their words."""
        return self.name or f"Person {self.public_id}"


class RunLegend(Legend):
    """A legend that names people after the events in which they joined."""

    def person(self, id_: str) -> LineSpeaker:
        joined = self.find(Joined, "person", id_)
        return LineSpeaker(joined.label, id_) if joined else super().person(id_)


def alias_at(position: int) -> str:
    """Return the alias of the person at a position in a roster, counted from 0."""
    return f"#{position + 1}"


def public_path(steps: Iterable[str], aliases: Mapping[str, str]) -> str:
    """Spell a call's path with people's aliases, which are given by id, in place of their ids."""
    spelled = []
    for step in steps:
        id_ = step.removeprefix("memory of ")
        spelled.append(step.removesuffix(id_) + aliases.get(id_, id_))
    return " / ".join(spelled)


@event("Invented", progress=True)
class Invented(Event):
    """A model wrote the colour of someone who is drawn from a description."""

    person: str
    name: str = ""
    background: str = ""


@event("Missed", progress=True)
class Missed(Event):
    """The model refused, or never gave a readable reply. `retry_missing` asks again."""

    who: str
    what: str
    reason: str

    def line(self, legend: Legend) -> TranscriptLine:
        return Note(
            f"Nothing from {legend.person(self.who).name} for {self.what}. {self.reason}", "bad"
        )


@event("Called")
class Called(Event):
    """A model's result was used, whether paid for now or in an earlier invocation."""

    path: Path
    usage: Usage
    effect: str = ""
    """The start of its key in the journal, which has the prompt and the reply."""


@event("Struck", progress=True)
class Tick(Event):
    """The clock moved on. What follows began at this time."""

    time: int


@event("Intervened")
class Intervened(Event):
    """An intervention fired. It does one of these things."""

    time: int = 0
    to: tuple[str, ...] = ()
    """Names or ids. Empty for everyone."""
    announce: str = ""
    whisper: str = ""
    traits: dict[str, str] = field(default_factory=dict)
    objects: dict[str, str] = field(default_factory=dict)

    def describe(self) -> str:
        who = ", ".join(self.to) or "everyone"
        if self.announce or self.whisper:
            verb = "Announced" if self.announce else "Whispered"
            return f'{verb} to {who}: "{self.announce or self.whisper}"'
        changes = "; ".join(f"{name} is {it}" for name, it in (self.traits | self.objects).items())
        return f"For {who}, {changes}." if self.traits else f"In the town, {changes}."

    follows_calls = False
    terminal_style = "heading"

    def line(self, legend: Legend) -> TranscriptLine:
        return Note(self.describe(), "marked")

    def terminal_line(self, legend: Legend) -> str:
        return self.describe()
