"""Events of experiments."""

from dataclasses import dataclass
from typing import Literal

Design = Literal["monadic", "paired", "maxdiff", "conjoint", "price"]
Stance = Literal["for", "against", "at"]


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
    stated: bool = False
    """Whether people named the most that they would pay. Nothing then has an order."""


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
