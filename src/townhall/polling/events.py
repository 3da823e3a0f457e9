"""Events of asking questions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Legend,
    Note,
    Speech,
    TranscriptLine,
    describe_likeliest,
)

Form = Literal["single", "multi", "rank", "number", "nps", "open"]
Variant = Literal["", "reordered", "reworded"]
WayName = Literal["probabilities", "softened", "stated", "similarity", "anchored"]


@event("Asked")
class Asked(Event):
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

    @property
    def heading(self) -> str:
        """The question's text, with its row if it is part of a grid."""
        return f"{self.text} — {self.row}" if self.row else self.text


def _heading(question: str, legend: Legend) -> str:
    asked = legend.find(Asked, "id", question)
    return asked.heading if asked else question


def _by_option(
    question: str, probabilities: Sequence[float], legend: Legend
) -> list[tuple[str, float]]:
    asked = legend.find(Asked, "id", question)
    return list(zip(asked.options if asked else (), probabilities, strict=False))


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


@event("Approach")
class Approach(Event):
    """A survey settled how to ask its model."""

    way: Way
    usual: Way
    """The way that it takes in this folder unless the study names one."""
    verdict: Verdict | None = None


@event("Primed", progress=True)
class Primed(Event):
    """Something was prepared for a question, before anyone is asked."""

    question: str
    shares: tuple[float, ...] = ()
    """The model's estimate for everyone together."""
    vectors: tuple[tuple[float, ...], ...] = ()
    """The options' embeddings."""
    wording: str = ""
    """The question in the model's own words, for a backtest."""


@event("Answered", step=True, progress=True)
class Answered(Event):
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

    def line(self, legend: Legend) -> TranscriptLine:
        return Speech(legend.person(self.person), self.text, _heading(self.question, legend))

    def chances(self, legend: Legend) -> Sequence[tuple[str, float]]:
        return _by_option(self.question, self.probabilities, legend)


@event("Skipped", step=True, progress=True)
class Skipped(Event):
    """A question was not for this person."""

    person: str
    question: str


@event("Observed")
class Observed(Event):
    """The real person gave these answers, by question: options, or a number."""

    person: str
    answers: dict[str, tuple[str, ...]]
    told: dict[str, str] = field(default_factory=dict)
    """Only in a backtest, where most real people do not join."""
    weight: float = 1.0
    """What their answers count for, unless a `PilotDesign` says. It is 1 if drawn by weight."""


@event("PilotDesign")
class PilotDesign(Event):
    """Quotas or raking shaped a survey that has a pilot, so calibration has weights of its own."""

    by_weight: bool
    """Whether the pilot was drawn in proportion to weight."""
    weights: dict[str, float]
    """By person. With these the pilot stands for the population, and so do the others alone."""


@event("Leak")
class Leak(Event):
    """A backtest hid a trait from the model, since it all but gives away some real answers."""

    trait: str
    questions: tuple[str, ...]

    def describe(self) -> str:
        return (
            f"The model is not told {self.trait!r}, which all but gives away the answers to "
            f"{', '.join(self.questions)}."
        )


@event("Probed", progress=True)
class Probed(Event):
    """Someone was asked, for a backtest or an anchor. The probabilities are not adjusted."""

    person: str
    """Empty where the model was told of nobody."""
    question: str
    source: WayName
    variant: Variant = ""
    order: tuple[int, ...]
    """The options as they were shown, by their places in the study file."""
    probabilities: tuple[float, ...]

    def line(self, legend: Legend) -> TranscriptLine:
        answer = describe_likeliest(_by_option(self.question, self.probabilities, legend))
        return Speech(legend.person(self.person), answer, _heading(self.question, legend))


@event("Voted", progress=True)
class Voted(Event):
    """Someone voted in private."""

    voter: str
    question: str
    when: Literal["before", "after"]
    probabilities: dict[str, float]

    def line(self, legend: Legend) -> TranscriptLine:
        question = _heading(self.question, legend)
        vote = describe_likeliest(self.probabilities.items())
        return Note(f"{self.voter}, in private, {self.when}: {question} {vote}")
