"""A town or a feed, as something to play back."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from townhall.core.events.common import Intervened
from townhall.core.events.talk import Said
from townhall.studies.feed.report import FeedReport
from townhall.studies.town.events import Moved
from townhall.studies.town.report import TownReport
from townhall.viewer.library import Json, NotFound, Shown, key_of
from townhall.viewer.people import placed

_MOST_PULLED = 400
"""People. With more, the graph shows no ties, for nobody could follow them."""


def world(run: Shown) -> Json:
    report = run.report()
    if not isinstance(report, TownReport | FeedReport):
        raise NotFound("Only a town or a feed has a map.")
    index = {name: at for at, name in enumerate(report.names)}
    known = sorted({(index[a], index[b]) for a, b in report.known}) * (len(index) <= _MOST_PULLED)
    is_town = isinstance(report, TownReport)
    found = {
        "start": report.start,
        "end": report.end + (not is_town),
        "people": [
            {"name": name, "key": key_of(name), "at": at}
            for name, at in zip(index, _spread_out(len(index), known), strict=True)
        ],
        "ties": known,
        "lines": sorted(_lines(report, index), key=lambda it: it["time"]),
        "changes": [(it.time, it.describe()) for it in report.revision.all(Intervened)],
        "news": [
            {
                "text": trail.news.text,
                "first": [index[it] for it in trail.news.known_by],
                "told": [
                    (it.time, index.get(it.teller), index[it.hearer])
                    for it in trail.spread.first.values()
                ],
            }
            for trail in report.trails
        ],
    }
    if isinstance(report, TownReport):
        places = {it.name: at for at, it in enumerate(report.places)}
        found["places"] = [
            {"name": it.name, "at": it.at, "public": it.is_public, "building": bool(it.works)}
            | {"lives": [index[name] for name in it.lives]}
            for it in report.places
        ]
        found["moves"] = moves = [list[object]() for _ in index]
        for it in report.revision.all(Moved):
            moves[index[it.person]].append(
                (it.time, it.stay.start, places[it.stay.place], it.stay.doing)
            )
    return found


def _lines(report: TownReport | FeedReport, index: dict[str, int]) -> Iterator[Json]:
    """A line lasts a minute in a town. A feed's posts share their round equally."""
    sizes, seen = Counter(it.time for it in report.revision.all(Said)), Counter[int]()
    for place, it in placed(report.revision):
        if isinstance(it, Said):
            length = 1 if isinstance(report, TownReport) else 1 / sizes[it.time]
            time = it.time + seen[it.time] * length % 1
            seen[it.time] += 1
            yield {
                "place": place,
                "by": index.get(it.speaker),
                "who": it.speaker,
                "text": it.text,
                "time": time,
                "until": time + length,
                "room": it.room,
                "to": it.to,
            }


def _spread_out(size: int, ties: Collection[tuple[int, int]]) -> Sequence[Sequence[float]]:
    """Start from a sunflower, and let ties pull and everyone push. Each axis is from 0 to 1."""
    turns = np.arange(size)
    spots = np.sqrt((turns + 0.5) / max(size, 1)) * np.exp(1j * turns * math.pi * (3 - 5**0.5))
    if ties:
        tied, gap = np.zeros((size, size)), 2 / size**0.5
        for one, other in ties:
            tied[one, other] = tied[other, one] = 1
        tied /= max(tied.sum() / size, 1)
        for heat in np.linspace(0.1, 0.005, 120):
            apart = spots[:, None] - spots
            far = np.maximum(abs(apart), 1e-3)
            push = (apart * (gap**2 / far**2 - tied * far / gap)).sum(axis=1) - 2.5 * spots
            spots += push * heat / np.maximum(abs(push), 1)
    axes = [(it - it.min()) / (np.ptp(it) or 1) for it in (spots.real, spots.imag) if size]
    return list(np.array(axes).T.round(3).tolist())
