"""The typed facts that a run records. Reports and exports read these and nothing else.

An event is stored under its class's name with its fields as JSON, so both are part of the
journal's format: add fields with defaults, and rename nothing without a migration.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from townhall.core.model import Path, Usage

Role = Literal["participant", "moderator"]
Form = Literal["single", "multi", "rank", "number", "nps", "open"]
Variant = Literal["", "reordered", "reworded"]
Stance = Literal["for", "against", "at"]
Design = Literal["monadic", "paired", "maxdiff", "conjoint", "price"]
WayName = Literal["probabilities", "softened", "stated", "similarity", "anchored"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Joined:
    """Someone takes part."""

    person: str
    name: str
    told: dict[str, str]
    """Everything that the model is told about them."""
    weight: float = 1.0
    tester: bool = False
    """Whether they only test what a discussion's people made."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Invented:
    """A model wrote the colour of someone who is drawn from a description."""

    person: str
    name: str = ""
    background: str = ""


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


@dataclass(frozen=True, slots=True, kw_only=True)
class Thought:
    """Someone thought something that nobody else heard."""

    thinker: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Asked:
    """Something is on the questionnaire: a question, or one row of a grid."""

    id: str
    text: str
    form: Form
    options: tuple[str, ...] = ()
    scale: tuple[str, ...] = ()
    """The options that form a scale, from its top down."""
    points: tuple[int, ...] = ()
    """The number of each step of `scale`, if it is a numbered one."""
    least: float | None = None
    most: float | None = None
    """The bounds of a number."""
    row: str = ""
    base: str = ""
    """Who is asked, if not everyone."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Way:
    """How closed questions are put to a model. It is part of other events."""

    name: WayName = "probabilities"
    softening: float = 1.0
    """What log-probabilities are divided by."""
    pull: float = 0.0
    """How far the panel's shares are moved towards the estimate for everyone, from 0 to 1."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """What a backtest found of a model. It is part of other events."""

    words: str
    tested_on: str
    questions: int
    people: int
    """How many were simulated."""
    distance: float
    uniform: float
    """The distance of a uniform guess."""
    worth: int | None = None
    """In real respondents; None if it is no better than a guess."""
    way: Way
    on_ads: str = ""
    """What is known of its taste in ads, in a sentence."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Approach:
    """A survey settled how to ask its model."""

    way: Way
    usual: Way
    """The way that it takes in this folder unless the study names one."""
    verdict: Verdict | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Primed:
    """Something was prepared for a question, before anyone is asked."""

    question: str
    shares: tuple[float, ...] = ()
    """The model's estimate for everyone together."""
    vectors: tuple[tuple[float, ...], ...] = ()
    """The options' embeddings."""
    wording: str = ""
    """The question in the model's own words, for a backtest."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Answered:
    """Someone answered a survey question."""

    person: str
    question: str
    text: str
    """What they wrote, or one option drawn from their probabilities."""
    probabilities: tuple[float, ...] = ()
    """One for each option, in the order of the study file: that it is picked, or ranked first."""
    picked: tuple[str, ...] = ()
    """The options that were picked, or ranked from the first down."""
    method: str | None = None
    """`probabilities`, `sampled`, `stated` or `similarity`."""
    saw: tuple[str, ...] = ()
    """The earlier questions whose answers they were reminded of."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Skipped:
    """A question was not for this person."""

    person: str
    question: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    """The real person gave these answers, by question: options, or a number."""

    person: str
    answers: dict[str, tuple[str, ...]]
    told: dict[str, str] = field(default_factory=dict)
    """Only in a backtest, where most real people do not join."""
    weight: float = 1.0
    """What their answers count for. It is 1 in a pilot that was drawn in proportion to weight."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Probed:
    """Someone was asked, for a backtest or an anchor. The probabilities are not adjusted."""

    person: str
    """Empty where the model was told of nobody."""
    question: str
    source: WayName
    variant: Variant = ""
    order: tuple[int, ...]
    """The options as they were shown, by their places in the study file."""
    probabilities: tuple[float, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Checked:
    """Someone was tested for staying in character."""

    person: str
    test: Literal["own voice", "holds firm"]
    prompt: str
    reply: str
    chance: float
    """That they passed, in the judge's view. It is 0 if they gave no usable reply."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Missed:
    """The model refused, or never gave a readable reply. Running again will not change it."""

    who: str
    what: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Theme:
    """A theme found in a conversation, or among the answers to an open question."""

    title: str
    summary: str = ""
    quotes: tuple[Said, ...] = ()
    question: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Coded:
    """A written answer was put under a theme."""

    person: str
    question: str
    theme: str
    fit: float
    """The model's probability for that theme."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Written:
    """A record of a stated shape was written: a draft, an idea or a row of data."""

    id: str
    fields: dict[str, Any]
    author: str = ""
    take: int = 1
    """Counts the tries at this record. The last one stands, unless it is discarded."""
    vector: tuple[float, ...] = ()
    """The embedding of its text."""
    doubted: tuple[str, ...] = ()
    """The labels that its text did not seem to bear out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Discarded:
    """A written record was thrown out."""

    id: str
    take: int
    reason: Literal["duplicate", "label"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Listed:
    """The model listed subjects for records to be about."""

    label: str
    subjects: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Briefed:
    """People were given a document, or those of its passages that bear most on the topic."""

    document: str
    text: str
    whole: bool
    readers: tuple[str, ...] = ()
    """Empty for everyone."""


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
class Voted:
    """Someone voted in private."""

    voter: str
    question: str
    when: Literal["before", "after"]
    probabilities: dict[str, float]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reviewed:
    """Someone said in private where they stand on a draft."""

    reviewer: str
    take: int
    support: float
    """The probability that they accept it."""
    remark: str = ""

    @property
    def side(self) -> int:
        """1 for and -1 against; 0 if their vote only followed the order of the options."""
        return (self.support > 0.51) - (self.support < 0.49)


@dataclass(frozen=True, slots=True, kw_only=True)
class Judged:
    """The model weighed a claim about a transcript."""

    claim: str
    probability: float
    unread: int = 0
    """How many lines were left out, as the least relevant, to fit the model's window."""
    method: str = "probabilities"


@dataclass(frozen=True, slots=True, kw_only=True)
class Offered:
    """Something is to be compared in an experiment: a stimulus, a price or an attribute's level."""

    id: str
    text: str
    attribute: str = ""
    price: float | None = None
    image: str = ""
    """As a data URL."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Planned:
    """An experiment settled what to ask."""

    design: Design
    wordings: tuple[str, ...]
    answers: int
    """How many each person gives."""
    scale: tuple[str, ...] = ()
    """From its top down."""
    cost: float = 0.0
    """Of one unit, where prices are compared."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Weighed:
    """Someone rated one thing, or chose among several."""

    person: str
    shown: tuple[tuple[str, ...], ...]
    """The things in the order shown, each as the ids of what was `Offered` in it."""
    values: tuple[float, ...]
    """For each, the probability that it is picked; or for one alone, its rating from 0 to 1."""
    order: int
    wording: int
    """0 for the first order or wording, and 1 for the other."""
    worst: bool = False
    """Whether they picked the one that they like least."""
    method: str = "probabilities"


@dataclass(frozen=True, slots=True, kw_only=True)
class Explained:
    """Someone said why a thing came first or last for them, or what they think of a price."""

    person: str
    thing: tuple[str, ...]
    stance: Stance
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Backcast:
    """A past test's best and worst were scored by a fit to other tests only."""

    test: str
    best: str
    worst: str
    lead: float
    """How far the fit put the best ahead. Below 0, it was wrong."""
    z: float | None = None
    """How clear the real result was, in standard errors, if the table has counts."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Replayed:
    """The panel was shown a past test's best and worst."""

    test: str
    lead: float
    """How far it put the best ahead."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast:
    """What past tests say of the stimuli."""

    scores: dict[str, float]
    likeness: dict[str, float]
    """The cosine of each to the nearest past text."""
    usual_likeness: float
    """That which 95 in 100 past texts reach, with those of other tests."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Called:
    """A model's result was used, whether paid for now or in an earlier invocation."""

    path: Path
    usage: Usage


_Talk = Said | Thought | Theme | Voted | Reviewed | Briefed | Quoted | Extracted | Judged
_Polling = Asked | Approach | Primed | Answered | Skipped | Coded | Observed | Probed | Checked
_Testing = Offered | Planned | Weighed | Explained | Backcast | Replayed | Forecast
_Writing = Written | Discarded | Listed
Event = Joined | Invented | Missed | Called | _Talk | _Polling | _Testing | _Writing
