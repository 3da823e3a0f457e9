"""The chart of each resident's day."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from townhall.reporting.charts import CONFIG, INK
from townhall.society.charts import (
    ELSEWHERE,
    HOME,
    HUES,
    MOST_DRAWN,
    Chart,
    colour_encoding,
    time_axis,
)
from townhall.society.report import SocietyReport
from townhall.studies.town.events import Met, PlaceDefined


@dataclass(frozen=True)
class Span:
    """A stretch of time that a resident spent in one place, doing one thing."""

    start: int
    end: int
    place: str
    room: str
    doing: str
    why: str


def timeline_chart(
    report: SocietyReport,
    places: Sequence[PlaceDefined],
    spans: Mapping[str, Sequence[Span]],
    talks: Sequence[Met],
) -> Chart | None:
    """Draw where each resident was. A gap is a walk, and a dot a conversation."""
    names = report.names[:MOST_DRAWN]
    homes = {place.name for place in places if not place.is_public}
    visits = Counter(
        span.place for name in names for span in spans[name] if span.place not in homes
    )
    hues = dict(zip((place for place, _ in visits.most_common()), HUES, strict=False))

    def label_of(place: str) -> str:
        if place in hues:
            return place
        return "a home" if place in homes else "elsewhere"

    bars = [
        {"name": name, "time": span.start, "end": span.end, "place": label_of(span.place)}
        for name in names
        for span in spans[name]
    ]
    if not bars:
        return None
    for label, hue in (("a home", HOME), ("elsewhere", ELSEWHERE)):
        if any(bar["place"] == label for bar in bars):
            hues[label] = hue
    dots = [
        {"name": name, "time": met.time + 5}
        for met in talks
        for name in met.people
        if name in names
    ]
    axis = {"title": None, "ticks": False, "domain": False, "labelFontSize": 12, "labelColor": INK}
    y = {"field": "name", "type": "nominal", "scale": {"domain": names}, "axis": axis}
    where = {
        "x2": {"field": "end"},
        "color": colour_encoding("place", list(hues), list(hues.values())),
    }
    dot = {"type": "circle", "color": INK, "stroke": "#fff", "size": 42, "opacity": 1}
    return {
        "width": 590,
        "height": {"step": 20},
        "encoding": {"x": time_axis(report), "y": y},
        "layer": [
            {
                "data": {"values": bars},
                "mark": {"type": "bar", "height": 14},
                "encoding": where,
            },
            {"data": {"values": dots}, "mark": dot},
        ],
        "config": CONFIG,
    }
