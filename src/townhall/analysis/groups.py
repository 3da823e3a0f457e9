"""Split people into groups by a trait."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from townhall.analysis.missing_codes import find_missing_codes

NOT_STATED = "(not stated)"
_MOST_NUMBERS = 6
"""A numeric trait with more distinct values than this is cut into bands."""
NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?", re.ASCII)
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def group(values: Sequence[str]) -> dict[str, list[int]]:
    """Return the positions that belong to each group, with the groups in reading order."""
    stated = {position: value for position, value in enumerate(values) if value}
    groups: dict[str, list[int]] = {}
    distinct = set(stated.values())
    is_numeric = all(map(NUMBER.fullmatch, distinct))
    is_unclear = is_numeric and _order_is_unclear(distinct)
    if is_numeric and not is_unclear and len(distinct) > _MOST_NUMBERS:
        codes = find_missing_codes(distinct)
        groups = _cut_into_bands(
            {row: value for row, value in stated.items() if value not in codes}
        )
        for code in codes:
            groups[code] = [row for row, value in stated.items() if value == code]
    else:
        spellings: dict[str, str] = {}
        for position, value in stated.items():
            groups.setdefault(spellings.setdefault(value.casefold(), value), []).append(position)
        labels = sorted(groups) if is_unclear else sorted(groups, key=_reading_order)
        groups = {label: groups[label] for label in labels}
    if blank := [position for position, value in enumerate(values) if not value]:
        groups.setdefault(NOT_STATED, []).extend(blank)
    return groups


def _order_is_unclear(values: Collection[str]) -> bool:
    """Spot the likes of 650 and 1.825, whose order depends on whether the point marks thousands."""
    pointed = {value for value in values if "." in value}
    return 0 < len(pointed) < len(values) and all(map(_THREE_DECIMALS.fullmatch, pointed))


def _cut_into_bands(stated: dict[int, str]) -> dict[str, list[int]]:
    """Cut numbers into thirds, or quarters for 100 people or more. Equal values stay together."""
    numbers = np.array([float(value) for value in stated.values()])
    parts = 4 if len(numbers) >= 100 else 3
    edges = np.quantile(numbers, np.arange(1, parts) / parts, method="lower")
    band_of, positions = np.searchsorted(edges, numbers), np.array(list(stated))
    bands, written = {}, dict(zip(numbers.tolist(), stated.values(), strict=True))
    for band in np.unique(band_of):
        inside = numbers[band_of == band]
        low, high = written[inside.min()], written[inside.max()]
        bands[low if low == high else f"{low} to {high}"] = positions[band_of == band].tolist()
    return bands


def _reading_order(label: str) -> tuple[float, bool, str]:
    """Put `Under $25,000` before `$25,000 to $49,999`, and that before `$110,000 or more`."""
    number = re.search(r"(?<![\w$])-?\d[\d,]*(\.\d+)?|\d[\d,]*", label, re.ASCII)
    below = re.match(r"under|less|below|<", label, re.IGNORECASE)
    return float(number[0].replace(",", "")) if number else np.inf, not below, label.casefold()
