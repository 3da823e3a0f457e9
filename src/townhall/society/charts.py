"""Pictures of a town or a feed, as Vega-Lite: the spread of news, the graph and the timelines."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from townhall.core.clock import DAY, TimeOfDay
from townhall.core.text import shortened
from townhall.reporting.charts import CONFIG, INK
from townhall.society.report import SocietyReport
from townhall.society.spread import NewsTrail

MOST_DRAWN = 60
"""The most people that a chart shows. With more, their names run into each other."""
HUES = (
    "#1f6690",
    "#d9822b",
    "#3d9660",
    "#8e5bb5",
    "#c9456e",
    "#2ea3a8",
    "#a89a1e",
    "#8c5a3c",
    "#7fb2e5",
    "#f0a9b8",
)
HOME, ELSEWHERE, _FAINT = "#e4e7eb", "#9aa5b1", "#cbd2d9"
_NAME = {"type": "text", "fontSize": 12, "color": INK}
Chart = dict[str, Any]


def time_axis(report: SocietyReport, field: str = "time") -> dict[str, Any]:
    """Return the encoding of a horizontal axis of simulated time, in rounds or in hours."""
    span, axis = report.end - report.start, dict[str, Any](title="Round", format="d")
    step, first = max(1, span // 10), report.start
    if isinstance(report.clock, TimeOfDay):
        whole_days = DAY * math.ceil(span / (10 * DAY))
        step = next(
            (minutes for minutes in (60, 120, 360, 720) if span <= 10 * minutes), whole_days
        )
        first = math.ceil(report.start / step) * step
        label = f"format(floor(datum.value % {DAY} / 60), '02') + ':00'"
        day = f"'day ' + (floor(datum.value / {DAY}) + 1)"
        axis = {"title": None, "labelExpr": f"[{label}, {day}]" if report.end > DAY else label}
    axis["values"] = list(range(first, report.end + 1, step))
    scale = {"domain": [report.start, max(report.end, 1)], "nice": False}
    return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


def reach_chart(report: SocietyReport) -> Chart:
    """Draw the share of people who had each piece of news, over time."""
    rows = []
    for trail in report.trails:
        reached = len(trail.news.known_by)
        new = Counter(telling.time for telling in trail.spread.first.values())
        for time in sorted({report.start, *new, report.end}):
            reached += new[time]
            rows.append({"news": trail.news.id, "time": time, "share": reached / trail.people})
    share = {"format": "%", "title": None, "tickCount": 5}
    return {
        "data": {"values": rows},
        "width": 620,
        "height": 190,
        "mark": {"type": "line", "interpolate": "step-after", "strokeWidth": 2.5},
        "encoding": {
            "x": time_axis(report),
            "y": {
                "field": "share",
                "type": "quantitative",
                "scale": {"domain": [0, 1]},
                "axis": share,
            },
            "color": colour_encoding("news", [trail.news.id for trail in report.trails], HUES),
        },
        "config": CONFIG,
    }


def colour_encoding(field: str, names: Sequence[str], hues: Sequence[str]) -> dict[str, Any]:
    """Return an encoding that colours each of a field's values, with a legend below the chart."""
    legend = {"title": None, "orient": "bottom", "labelFontSize": 12, "columns": 5}
    scale = {"domain": list(names), "range": list(hues[: len(names)])}
    return {"field": field, "type": "nominal", "scale": scale, "legend": legend}


def telling_chart(report: SocietyReport, trail: NewsTrail) -> Chart | None:
    """Draw who told whom: a line for each person, which branches off their teller's line."""
    if not 1 < trail.reached <= MOST_DRAWN:
        return None
    first, order = trail.spread.first, list[str]()
    waiting = [name for name, hops in trail.spread.hops.items() if not hops]
    while waiting:
        name = waiting.pop(0)
        order.append(name)
        waiting[:0] = [told.hearer for told in reversed(first.values()) if told.teller == name]
    rows = []
    for row, name in enumerate(order):
        telling = first.get(name)
        rows.append(
            {
                "name": shortened(name, 18),
                "row": row,
                "time": telling.time if telling else report.start,
                "end": report.end,
                "teller": order.index(telling.teller) if telling and telling.teller else row,
            }
        )
    hue = HUES[report.trails.index(trail)]
    scale = {"domain": [len(rows) - 0.5, -0.5], "nice": False}
    y = {"field": "row", "type": "quantitative", "axis": None, "scale": scale}
    return {
        "data": {"values": rows},
        "width": 580,
        "height": 21 * len(rows),
        "encoding": {"y": y},
        "layer": [
            {
                "mark": {"type": "rule", "color": hue, "opacity": 0.35, "strokeWidth": 2},
                "encoding": {"x": time_axis(report), "x2": {"field": "end"}},
            },
            {
                "mark": {"type": "rule", "color": hue, "strokeWidth": 1.5},
                "encoding": {"x": time_axis(report), "y2": {"field": "teller"}},
            },
            {
                "mark": {"type": "circle", "color": hue, "size": 70, "opacity": 1},
                "encoding": {"x": time_axis(report)},
            },
            {
                "mark": {**_NAME, "align": "right", "dx": -10},
                "encoding": {"x": {"value": 0}, "text": {"field": "name"}},
            },
        ],
        "config": CONFIG,
    }


def graph_chart(
    names: Sequence[str], old: Collection[tuple[str, str]], new: Collection[tuple[str, str]]
) -> Chart | None:
    """Draw people on a circle with their old and new ties. Those who were close sit together."""
    if not 1 < len(names) <= MOST_DRAWN:
        return None
    index, ties = (
        {name: number for number, name in enumerate(names)},
        np.full((len(names),) * 2, 0.01),
    )
    for one, other in old:
        ties[index[one], index[other]] = ties[index[other], index[one]] = 1
    # The graph Laplacian's lowest eigenvectors give tied people similar angles.
    _, vectors = np.linalg.eigh(np.diag(ties.sum(axis=1)) - ties)
    order = np.argsort(
        np.arctan2(vectors[:, -1 if len(names) < 3 else 2], vectors[:, 1]).round(6), kind="stable"
    )
    angles = {names[number]: 2 * math.pi * rank / len(names) for rank, number in enumerate(order)}
    spots = {name: (math.cos(angle), math.sin(angle)) for name, angle in angles.items()}
    edges = [
        dict(zip(("x", "y", "x2", "y2"), (*spots[one], *spots[other]), strict=True), tie=tie)
        for tie, pairs in (("at the start", old), ("new", set(new) - set(old)))
        for one, other in sorted(pairs)
    ]
    nodes = [{"name": shortened(name, 14), "x": x, "y": y} for name, (x, y) in spots.items()]
    size = min(440, 160 + 14 * len(names))
    x, y = (
        {
            "field": field,
            "type": "quantitative",
            "axis": None,
            "scale": {"domain": [-reach, reach], "nice": False},
        }
        for field, reach in (("x", 1.15 * 620 / size), ("y", 1.15))
    )
    side = {"expr": "abs(datum.x) < 0.1 ? 'center' : datum.x < 0 ? 'right' : 'left'"}
    label = {**_NAME, "align": side, "dx": {"expr": "9 * datum.x"}, "dy": {"expr": "-13 * datum.y"}}
    lines = {
        "x2": {"field": "x2"},
        "y2": {"field": "y2"},
        "color": colour_encoding("tie", ["at the start", "new"], [_FAINT, HUES[1]]),
    }
    return {
        "width": 620,
        "height": size,
        "encoding": {"x": x, "y": y},
        "layer": [
            {
                "data": {"values": edges},
                "mark": {"type": "rule", "strokeWidth": 1.3},
                "encoding": lines,
            },
            {
                "data": {"values": nodes},
                "mark": {"type": "circle", "color": HUES[0], "size": 80, "opacity": 1},
            },
            {"data": {"values": nodes}, "mark": label, "encoding": {"text": {"field": "name"}}},
        ],
        "config": CONFIG,
    }


PAGE_HELPERS = {
    "reach_chart": reach_chart,
    "telling_chart": telling_chart,
    "graph_chart": graph_chart,
}
"""What a page needs in order to import `news.html` and draw who knows whom."""
