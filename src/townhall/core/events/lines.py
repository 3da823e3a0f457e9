"""The lines of a transcript. An event turns itself into one of these to be shown."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeVar

T = TypeVar("T")
Tone = Literal["", "good", "bad", "quiet", "marked"]
"""How a line is coloured."""


@dataclass(frozen=True)
class LineSpeaker:
    """Whom a line belongs to."""

    name: str
    handle: str = ""
    """The id or the name by which the run knows them. Without one, they have no page."""

    @classmethod
    def named(cls, name: str) -> "LineSpeaker":
        """Return a speaker in a run whose events call people by name."""
        return cls(name, name)


@dataclass(frozen=True)
class Speech:
    """Something that a person or an agent said."""

    speaker: LineSpeaker
    text: str
    lead: str = ""
    """The question that it answers."""
    _: KW_ONLY
    about: str = ""
    """A few words beside the speaker's name, such as when they spoke."""
    figure: str = ""
    """A drawing in text, such as a board."""
    editable: bool = False
    """Whether a fork can replace these words."""
    tone: Tone = ""

    def __str__(self) -> str:
        return f"{self.speaker.name}: {self.text}"


@dataclass(frozen=True)
class Note:
    """A sentence about something that happened."""

    text: str
    tone: Tone = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Heading:
    """The start of a part of the transcript."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Folded:
    """A summary that opens to show details."""

    text: str
    parts: Sequence[tuple[str, object]] = ()
    """Each detail's name and value."""
    tone: Tone = ""

    def __str__(self) -> str:
        return self.text


TranscriptLine = Speech | Note | Heading | Folded


class Legend:
    """Tells an event what the ids and times in it stand for.

    This one knows nothing of a run, so ids stand for themselves. The viewer has a subclass.
    """

    shows_rooms = False
    """Whether speech is labelled with the conversation that it belongs to."""

    def find(self, event_type: type[T], field: str, value: str) -> T | None:
        """Return the run's first event of a type in which a field has that value."""
        return None

    def person(self, id_: str) -> LineSpeaker:
        """Return the person who has an id."""
        return LineSpeaker(id_ or "Nobody")

    def when(self, time: int) -> str:
        """Return a simulated time in words, or nothing if this run's lines show no times."""
        return ""


def describe_likeliest(chances: Iterable[tuple[str, float]]) -> str:
    """Return the likeliest option with its probability, as in `Yes (80%)`."""
    option, chance = max(chances, key=lambda pair: pair[1], default=("Nothing", 0))
    return f"{option} ({chance:.0%})"


def describe_call(tool: str, arguments: object) -> str:
    """Return a call to a tool as a person would read it, as in `add(a=1, b=2)`."""
    pairs = arguments.items() if isinstance(arguments, dict) else [("arguments", arguments)]
    listed = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in pairs)
    return f"{tool}({', '.join(listed)})"
