"""Events that only a survey has."""

from townhall.core.events.base import Event, event


@event("Coded", progress=True)
class Coded(Event):
    """A written answer was put under a theme."""

    person: str
    question: str
    theme: str
    fit: float
    """The model's probability for that theme."""
