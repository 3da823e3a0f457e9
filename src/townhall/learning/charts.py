"""The chart of the loss during training."""

from collections.abc import Sequence
from typing import Any

from townhall.learning.events import Trained
from townhall.reporting.charts import CONFIG, WINNER


def loss_chart(rounds: Sequence[Trained]) -> dict[str, Any]:
    """Draw the loss at each step, with the rounds one after another."""
    losses = (loss for trained in rounds for loss in trained.losses)
    return {
        "data": {"values": [{"step": step, "loss": loss} for step, loss in enumerate(losses, 1)]},
        "width": 560,
        "height": 160,
        "mark": {"type": "line", "color": WINNER, "strokeWidth": 1.5},
        "encoding": {
            "x": {
                "field": "step",
                "type": "quantitative",
                "axis": {"tickMinStep": 1, "format": "d"},
            },
            "y": {"field": "loss", "type": "quantitative"},
        },
        "config": CONFIG,
    }
