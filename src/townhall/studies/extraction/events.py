"""Events that only an extraction has."""

from townhall.core.events.base import Event, event
from townhall.core.events.talk import Said


@event("Quoted")
class TranscriptImported(Event):
    """A transcript was imported from a file or from another run."""

    lines: tuple[Said, ...]
