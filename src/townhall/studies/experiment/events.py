"""Events of learning from past tests."""

from townhall.core.events.base import Event, event


@event("Backcast")
class Backcast(Event):
    """A past test's best and worst were scored by a fit to other tests only."""

    test: str
    best: str
    worst: str
    lead: float
    """How far the fit put the best ahead. Below 0, it was wrong."""
    z: float | None = None
    """How clear the real result was, in standard errors, if the table has counts."""


@event("Replayed", progress=True)
class Replayed(Event):
    """The panel was shown a past test's best and worst."""

    test: str
    lead: float
    """How far it put the best ahead."""


@event("Forecast", progress=True)
class Forecast(Event):
    """What past tests say of the stimuli."""

    scores: dict[str, float]
    likeness: dict[str, float]
    """The cosine of each to the nearest past text."""
    usual_likeness: float
    """That which 95 in 100 past texts reach, with those of other tests."""
