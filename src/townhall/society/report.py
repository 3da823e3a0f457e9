"""The base of the reports of studies in which people live on a clock and news spreads."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from townhall.core.events.common import Missed
from townhall.reporting.report import Report
from townhall.society.spread import NewsTrail


class SocietyReport(Report):
    """What the shared charts and the viewer's map need to know of a society."""

    tick: ClassVar[int] = 1
    """How far the clock moves at a time."""

    names: list[str]
    start: int
    end: int
    """The simulated time at which the run ends."""
    trails: list[NewsTrail]
    """How each piece of news spread."""
    known: set[tuple[str, str]]
    """The pairs of people who were tied at the start."""

    @property
    def missing(self) -> int:
        return len(self.revision.all(Missed))

    @abstractmethod
    def lines(self) -> Iterator[dict[str, Any]]:
        """Yield the rows of `transcript.jsonl`."""
