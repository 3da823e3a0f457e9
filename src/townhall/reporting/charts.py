"""Charts as Vega-Lite, drawn offline to SVG with real text."""

from typing import Any

INK, BAR, WINNER, _GRID = "#1f2933", "#6aa5c8", "#1f6690", "#e4e7eb"
CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {"gridColor": _GRID, "labelColor": "#616e7c", "labelPadding": 6},
    "aria": False,  # The page describes the chart as a whole.
}


def to_svg(chart: dict[str, Any]) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(chart, allowed_base_urls=[])


def to_png(chart: dict[str, Any]) -> bytes:
    import vl_convert

    return vl_convert.vegalite_to_png(chart, scale=3, allowed_base_urls=[])
