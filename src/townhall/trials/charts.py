"""Charts of scores and of demand at each price."""

from typing import Any

import numpy as np

from townhall.reporting.charts import BAR, CONFIG, INK, WINNER, label_width, wrap_label
from townhall.trials.comparison import Comparison
from townhall.trials.events import Offered


def score_chart(comparison: Comparison) -> dict[str, Any]:
    """Draw a dot and an interval for each thing. The winner, if there is one, stands out."""
    rows = [
        {
            "row": number,
            "label": "".join(wrap_label(_label(comparison, row.offer), 44, 1)),
            "colour": WINNER if row.offer is comparison.winner else BAR,
            **vars(row.score),
        }
        for number, row in enumerate(comparison.rows)
    ]
    x: dict[str, Any] = {"type": "quantitative", "axis": {"title": None, "tickCount": 5}}
    if comparison.answers.in_log_odds:  # Attributes share a scale, so that they can be compared.
        reach = 1.6 * max(0.1, float(np.nanmax(np.abs(comparison.answers.scores.values))))
        x["scale"] = {"domain": [-reach, reach], "clamp": True, "nice": False}
    else:
        x["scale"] = {"domain": [0, 1]}
        x["axis"]["labelExpr"] = "round(100 * datum.value)"
    left = 16 + max(label_width(row["label"]) for row in rows)
    colour = {"field": "colour", "type": "nominal", "scale": None}
    return {
        "data": {"values": rows},
        "width": 690 - left,
        "height": {"step": 26},
        "padding": {"left": left, "right": 14, "top": 4, "bottom": 24},
        "autosize": "none",
        "encoding": {"y": {"field": "row", "type": "ordinal", "axis": None}},
        "layer": [
            {
                "mark": {"type": "rule", "color": INK, "strokeWidth": 1.5},
                "encoding": {"x": {"field": "low", **x}, "x2": {"field": "high"}},
            },
            {
                "mark": {"type": "circle", "size": 130, "opacity": 1},
                "encoding": {"x": {"field": "share", **x}, "color": colour},
            },
            {
                "mark": {
                    "type": "text",
                    "fontSize": 13,
                    "color": INK,
                    "align": "right",
                    "dx": -10,
                },
                "encoding": {"x": {"value": 0}, "text": {"field": "label"}},
            },
        ],
        "config": CONFIG,
    }


def _label(comparison: Comparison, offer: Offered) -> str:
    lettered = len(offer.id) <= 3 and offer.text and not offer.attribute
    return f"{offer.id} · {offer.text}" if lettered else comparison.name(offer)


def price_chart(comparison: Comparison) -> dict[str, Any]:
    """Draw demand and earnings against the price, side by side."""
    earned = "Profit" if comparison.answers.plan.cost else "Revenue"
    curves: dict[str, list[tuple[Any, Any]]] = {
        "Would buy": [(row.offer.price, row.share) for row in comparison.rows],
        f"{earned} for each person asked": [
            (row.offer.price, row.score) for row in comparison.rows
        ],
    }
    panels = []
    for (title, curve), axis in zip(curves.items(), ({"format": "%"}, {}), strict=True):
        ticks = {"title": "Price", "values": [price for price, _ in curve], "format": ",.8~r"}
        x = {"field": "price", "type": "quantitative", "axis": ticks, "scale": {"zero": False}}
        y = {"type": "quantitative", "axis": {"title": None, "tickCount": 5, **axis}}
        band = {"type": "area", "color": BAR, "opacity": 0.25}
        line = {"type": "line", "color": WINNER, "point": {"color": WINNER}}
        panels.append(
            {
                "title": {"text": title, "anchor": "start", "color": INK},
                "data": {
                    "values": [{"price": price, **vars(estimate)} for price, estimate in curve]
                },
                "width": 290,
                "height": 200,
                "layer": [
                    {
                        "mark": band,
                        "encoding": {"x": x, "y": {"field": "low", **y}, "y2": {"field": "high"}},
                    },
                    {"mark": line, "encoding": {"x": x, "y": {"field": "share", **y}}},
                ],
            }
        )
    return {"hconcat": panels, "config": CONFIG}


PAGE_HELPERS = {"score_chart": score_chart, "price_chart": price_chart}
"""What a page needs in order to import `trial.html`."""
