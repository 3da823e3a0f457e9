"""Values from Python, in a form that can be stored as JSON and that reads as the same text."""

import math
from collections.abc import Mapping
from typing import Any

from townhall.people.values import DEEPEST, as_text


def as_json(value: Any, depth: int = 0) -> Any:
    """Replace what JSON cannot hold, such as a date or a NumPy integer, with its text."""
    if isinstance(value, Mapping) and depth < DEEPEST:
        return {as_text(key): as_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple) and depth < DEEPEST:
        return [as_json(item, depth + 1) for item in value]
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or isinstance(value, str | int | None) else as_text(value)
