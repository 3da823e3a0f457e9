"""Tell real differences from noise when many are looked at."""

import math
from collections.abc import Hashable, Mapping
from typing import TypeVar

from townhall.analysis.shares import IntervalEstimate, Z

K = TypeVar("K", bound=Hashable)

LARGE_GAP = 0.1
"""The least gap among simulated people that is pointed out, as a part of the whole scale.

A model treats like people alike, so even its slightest quirk passes a test of significance.
"""


def gap_in_errors(first: IntervalEstimate, second: IntervalEstimate) -> float:
    """Return the gap between two independent estimates in standard errors, with its sign.

    Each error is read off the side of its interval that faces the other, as in Newcombe's test.
    """
    if first.share < second.share:
        return -gap_in_errors(second, first)
    reach = math.hypot(first.share - first.low, second.high - second.share)
    return Z * (first.share - second.share) / reach if reach else 0.0


def is_large(gap: float, span: float = 1.0) -> bool:
    """Tell whether a simulated gap is worth pointing out, on a scale that has this span."""
    return round(abs(gap) - LARGE_GAP * span, 9) >= 0


def direction(sign: int) -> str:
    """Return the word for the sign of a gap."""
    return "higher" if sign > 0 else "lower"


def significant(gaps: Mapping[K, float], level: float = 0.05) -> dict[K, int]:
    """Return the sign of each gap that is significant by Holm's method.

    If there are no differences, the chance that any gap at all is returned is at most `level`.
    """
    signs = {}
    for rank, key in enumerate(sorted(gaps, key=lambda key: -abs(gaps[key]))):
        if math.erfc(abs(gaps[key]) / math.sqrt(2)) * (len(gaps) - rank) > level:
            break
        signs[key] = 1 if gaps[key] > 0 else -1
    return signs
