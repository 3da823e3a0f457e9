"""Events that only a dataset has."""

from townhall.core.events.base import Event, event


@event("Listed", progress=True)
class SubjectsListed(Event):
    """The model listed subjects for records to be about."""

    label: str
    subjects: tuple[str, ...]
