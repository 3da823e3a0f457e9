"""Events that only a survey has."""

from townhall.core.events.base import Event, event


@event("Coded", progress=True)
class Coded(Event):
    """An answer to an open question was assigned to a theme."""

    person: str
    question: str
    theme: str
    fit: float
    """The model's probability for that theme."""
