"""A society as something that the viewer plays back."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from townhall.core.clock import TimeOfDay
from townhall.core.events.common import Intervened
from townhall.core.events.talk import Said
from townhall.reporting.view import Json, enumerate_events, make_url_key
from townhall.society.report import SocietyReport

_MOST_TIED = 400
"""With more people than this, the graph shows no ties, since nobody could follow them."""


def playback(report: SocietyReport) -> Json:
    """Return the people, their ties, what they said and how the news spread, by simulated time."""
    index = {name: number for number, name in enumerate(report.names)}
    ties = sorted({(index[one], index[other]) for one, other in report.known})
    if len(index) > _MOST_TIED:
        ties = []
    counts_minutes = isinstance(report.clock, TimeOfDay)
    lines = _lines(report, index, share_their_time=not counts_minutes)
    return {
        "start": report.start,
        "end": report.end if counts_minutes else report.end + 1,  # The last round takes time too.
        "tick": report.tick,
        "times": [report.clock.format(time) for time in range(report.start, report.end + 1)],
        "people": [
            {"name": name, "key": make_url_key(name), "at": position}
            for name, position in zip(index, _lay_out_people(len(index), ties), strict=True)
        ],
        "ties": ties,
        "lines": sorted(lines, key=lambda line: line["time"]),
        "changes": [(change.time, change.describe()) for change in report.revision.all(Intervened)],
        "news": [
            {
                "text": trail.news.text,
                "first": [index[name] for name in trail.news.known_by],
                "told": [
                    (telling.time, index.get(telling.teller), index[telling.hearer])
                    for telling in trail.spread.first.values()
                ],
            }
            for trail in report.trails
        ],
    }


def _lines(
    report: SocietyReport, index: Mapping[str, int], *, share_their_time: bool
) -> Iterator[Json]:
    """Yield what was said. A line lasts one unit of time, unless the lines of a round share it."""
    totals = Counter(said.time for said in report.revision.all(Said))
    seen = Counter[int]()
    for place, said in enumerate_events(report.revision):
        if isinstance(said, Said):
            length = 1 / totals[said.time] if share_their_time else 1
            time = said.time + seen[said.time] * length % 1
            seen[said.time] += 1
            yield {
                "place": place,
                "by": index.get(said.speaker),
                "who": said.speaker,
                "text": said.text,
                "time": time,
                "until": time + length,
                "room": said.room,
                "to": said.to,
            }


def _lay_out_people(size: int, ties: Collection[tuple[int, int]]) -> Sequence[Sequence[float]]:
    """Return a position for each person, from 0 to 1 on each axis, by a force-directed layout.

    People start on a spiral. Ties then pull them together, and everyone pushes everyone else away.
    A position is held as a complex number.
    """
    turns = np.arange(size)
    spots = np.sqrt((turns + 0.5) / max(size, 1)) * np.exp(1j * turns * math.pi * (3 - 5**0.5))
    if ties:
        tied, ideal_distance = np.zeros((size, size)), 2 / size**0.5
        for one, other in ties:
            tied[one, other] = tied[other, one] = 1
        tied /= max(tied.sum() / size, 1)
        for step_size in np.linspace(0.1, 0.005, 120):
            apart = spots[:, None] - spots
            distance = np.maximum(abs(apart), 1e-3)
            force = (
                apart * (ideal_distance**2 / distance**2 - tied * distance / ideal_distance)
            ).sum(axis=1) - 2.5 * spots
            spots += force * step_size / np.maximum(abs(force), 1)
    axes = [(axis - axis.min()) / (np.ptp(axis) or 1) for axis in (spots.real, spots.imag) if size]
    return list(np.array(axes).T.round(3).tolist())
