"""Find the numbers, such as -99, that survey tools write in place of a missing answer."""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?", re.ASCII)
_NEGATIVE_CODE = re.compile(r"-(?:([5-9])\1+|9+[678]|[89])")
_POSITIVE_CODE = re.compile(r"9+[89]")
_FEWEST_OTHERS = 4
_FAR_ABOVE = 5
"""A code such as 999 is more than this many times the largest real value."""


def find_missing_codes(cells: Iterable[str]) -> list[str]:
    """Return the cells of a column of numbers that look like codes for a missing answer.

    Negative numbers are suspected only if all of them are usual codes, since a column with -12 in
    it can hold a real -99 too. A number such as 999 is suspected only if it is far above the rest.
    """
    numbers = {cell: float(cell) for cell in set(cells) if _NUMBER.fullmatch(cell)}
    negative = [cell for cell, number in numbers.items() if number < 0]
    nines = [cell for cell, number in numbers.items() if _POSITIVE_CODE.fullmatch(f"{number:.15g}")]
    others = [number for cell, number in numbers.items() if number >= 0 and cell not in nines]

    def is_negative_code(number: float) -> bool:
        if number == -1:
            return min(others, default=0) > 1  # It is a real value on a scale through zero.
        return bool(_NEGATIVE_CODE.fullmatch(f"{number:.15g}"))

    codes = []
    if len(negative) < len(numbers) and all(is_negative_code(numbers[cell]) for cell in negative):
        codes += negative
    if len(others) >= _FEWEST_OTHERS:
        codes += [cell for cell in nines if numbers[cell] > _FAR_ABOVE * max(others)]
    return sorted(codes)
