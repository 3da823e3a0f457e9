"""Events of conversations, and of reading them."""

from dataclasses import dataclass
from typing import Any, Literal

Role = Literal["participant", "moderator", "agent"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Said:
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Thought:
    """Someone thought something that nobody else heard."""

    thinker: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Theme:
    """A theme found in a conversation, or among the answers to an open question."""

    title: str
    summary: str = ""
    quotes: tuple[Said, ...] = ()
    question: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Briefed:
    """People were given a document, or those of its passages that bear most on the topic."""

    document: str
    text: str
    whole: bool
    readers: tuple[str, ...] = ()
    """Empty for everyone."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Voted:
    """Someone voted in private."""

    voter: str
    question: str
    when: Literal["before", "after"]
    probabilities: dict[str, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reviewed:
    """Someone said where they stand on a draft, before hearing the others."""

    reviewer: str
    take: int
    support: float
    """The probability that they accept it."""
    remark: str

    @property
    def side(self) -> int:
        """1 for and -1 against; 0 if their vote only followed the order of the options."""
        return (self.support > 0.51) - (self.support < 0.49)


@dataclass(frozen=True, slots=True, kw_only=True)
class Quoted:
    """A transcript from elsewhere was read."""

    lines: tuple[Said, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Extracted:
    """A record was taken from a transcript."""

    name: str
    speaker: str
    """Empty if it is about the whole."""
    fields: dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Judged:
    """The model weighed a claim about a transcript."""

    claim: str
    probability: float
    unread: int = 0
    """How many lines were left out, as the least relevant, to fit the model's window."""
    method: str = "probabilities"
