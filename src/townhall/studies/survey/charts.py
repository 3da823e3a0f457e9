"""A survey's charts."""

from collections.abc import Mapping
from typing import Any

from townhall.analysis.shares import IntervalEstimate
from townhall.polling.tally import QuestionTally
from townhall.reporting.charts import BAR, CONFIG, INK, label_width, wrap_label
from townhall.studies.survey.results import SurveyResults


def question_chart(report: SurveyResults, tally: QuestionTally) -> dict[str, Any] | None:
    """Return the chart of a question's shares, numbers or themes, or None if it has none."""
    if tally.shares:
        return share_chart(tally.shares, ordinal=bool(tally.asked.scale))
    if tally.asked.form == "number" and tally.n and not tally.calibrated:
        return share_chart(tally.bands(), ordinal=True)
    themes = {theme.title: theme.estimate for theme in report.themes(tally.asked)}
    return share_chart(themes, ordinal=True) if themes else None


def share_chart(shares: Mapping[str, IntervalEstimate], *, ordinal: bool) -> dict[str, Any]:
    """Draw a bar and an interval for each option: largest first, unless they form a scale."""
    options = list(shares) if ordinal else sorted(shares, key=lambda option: -shares[option].share)
    labels = [wrap_label(option, 30, 3) for option in options]
    rows = [
        {
            "row": row,
            "label": label,
            "percent": f"{shares[option].share:.0%}",
            **vars(shares[option]),
        }
        for row, (option, label) in enumerate(zip(options, labels, strict=True))
    ]
    x = {
        "type": "quantitative",
        "scale": {"domain": [0, 1]},
        "axis": {"format": "%", "tickCount": 5, "title": None, "domain": False, "ticks": False},
    }
    text = {"type": "text", "fontSize": 13, "color": INK, "baseline": "middle"}
    return {
        "data": {"values": rows},
        "width": 420,
        "height": {"step": 16 + 15 * max(map(len, labels))},
        "padding": {
            "left": 64 + max(label_width(line) for label in labels for line in label),
            "right": 10,
            "top": 4,
            "bottom": 22,
        },
        "autosize": "none",  # The reader's font is unknown, so room is set aside by hand.
        "encoding": {"y": {"field": "row", "type": "ordinal", "axis": None}},
        "layer": [
            {
                "mark": {"type": "bar", "color": BAR, "height": 20, "cornerRadiusEnd": 2},
                "encoding": {"x": {"field": "share", **x}},
            },
            {
                "mark": {"type": "rule", "color": INK, "strokeWidth": 1.5},
                "encoding": {"x": {"field": "low", **x}, "x2": {"field": "high"}},
            },
            {
                "mark": {**text, "align": "right", "dx": -8, "fontWeight": "bold"},
                "encoding": {"x": {"value": 0}, "text": {"field": "percent"}},
            },
            {
                "mark": {
                    **text,
                    "align": "right",
                    "dx": -52,
                    "lineHeight": 15,
                    "dy": {"expr": "-7.5 * (length(datum.label) - 1)"},
                },
                "encoding": {"x": {"value": 0}, "text": {"field": "label"}},
            },
        ],
        "config": CONFIG,
    }
