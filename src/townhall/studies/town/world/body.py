"""Where a resident is and is going. It follows their decisions, and takes no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from townhall.studies.town.events import Appointed, Stay
from townhall.studies.town.world.layout import Layout

MINUTES = {"detail": 40, "reaction": 60, "appointment": 90}
"""How long each of these takes the place of the plan."""


@dataclass
class Body:
    """It lasts for a day."""

    name: str
    stay: Stay
    """They are on their way there until it starts."""
    plan: Sequence[Stay] = ()
    detours: list[Stay] = field(default_factory=list)
    aim: Stay | None = None
    """The part of the plan, or the detour, that they are following."""
    appointments: list[Appointed] = field(default_factory=list)
    """Those that they have yet to keep or break."""
    seen: dict[tuple[str, str], str] = field(default_factory=dict)
    """The state in which they last saw each place's objects."""
    met: set[str] = field(default_factory=set)
    meetings: float = 0
    head_start: float = 1
    """How many meetings they are ready for on waking."""
    refined: list[Stay] = field(default_factory=list)
    free_at: int = 0

    def move(self, time: int, layout: Layout) -> bool:
        """Set out in time for whatever is next, and tell whether there was something."""
        if time < self.stay.start:
            return False
        here = self.stay.place
        self.detours = [it for it in self.detours if time < it.start + MINUTES[it.why]]
        for stays in (self.detours, self.plan):
            if due := [it for it in stays if it.start - layout.travel(here, it.place) <= time]:
                if (aim := max(reversed(due), key=lambda it: it.start)) is self.aim:
                    return False
                self.aim, self.stay = aim, replace(aim, start=time + layout.travel(here, aim.place))
                return True
        return False
