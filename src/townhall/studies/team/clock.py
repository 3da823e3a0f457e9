"""A team's time is the round of its outermost conversation."""

from townhall.core.clock import Clock
from townhall.core.events.base import Event
from townhall.core.events.talk import Said


class TeamClock(Clock):
    """Ignores tool calls, and the rounds that a team inside the team counts for itself."""

    def time_of(self, event: Event) -> int | None:
        return event.time if isinstance(event, Said) and not event.room else None
