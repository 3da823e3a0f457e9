"""Where a resident is and where they are going. Moving needs no call to the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from townhall.studies.town.events import AppointmentDecided, Stay
from townhall.studies.town.world.layout import Layout

_DETOUR_MINUTES = {"detail": 40, "reaction": 60, "appointment": 90}
"""For how many minutes each kind of detour replaces the day's plan."""


@dataclass
class Body:
    """A resident's position and commitments during one day."""

    name: str
    stay: Stay
    """Where they are, or are heading if it has not started yet."""
    plan: Sequence[Stay] = ()
    detours: list[Stay] = field(default_factory=list)
    """The tasks, reactions and appointments that take priority over the plan."""
    aim: Stay | None = None
    """The part of the plan, or the detour, that they are following."""
    appointments: list[AppointmentDecided] = field(default_factory=list)
    """The appointments that they have yet to keep or break."""
    seen: dict[tuple[str, str], str] = field(default_factory=dict)
    """The state in which they last saw each place's objects."""
    met: set[str] = field(default_factory=set)
    """The names of those whom they have met today."""
    meetings: float = 0
    """How many meetings they have had today. One in which nobody spoke counts for a fraction."""
    head_start: float = 1
    """How many meetings they are ready for on waking."""
    refined: list[Stay] = field(default_factory=list)
    """The parts of the plan that have been turned into tasks."""
    free_at: int = 0
    """The time from which they can join another meeting."""

    def move(self, time: int, layout: Layout) -> bool:
        """Set out for the next stay if it is time to, and return whether they did."""
        if time < self.stay.start:
            return False
        here = self.stay.place
        self.detours = [
            stay for stay in self.detours if time < stay.start + _DETOUR_MINUTES[stay.why]
        ]
        for stays in (self.detours, self.plan):
            due = [stay for stay in stays if stay.start - layout.travel(here, stay.place) <= time]
            if not due:
                continue
            aim = max(reversed(due), key=lambda stay: stay.start)
            if aim is self.aim:
                return False
            self.aim = aim
            self.stay = replace(aim, start=time + layout.travel(here, aim.place))
            return True
        return False
