"""Recognise a long number, such as a card's or a telephone's, however it is punctuated."""

import re
from collections.abc import Iterator, Set

from townhall.journal.redaction import find_words

_SEPARATOR = re.compile(r"(?:[^\S\n]|[-.,/()_·\u2010-\u2015\u2212]){1,3}")
_FEWEST_DIGITS, _MOST_DIGITS = 6, 34
"""A shorter number is matched only as it was written. The longest account numbers have 34."""
_SHORTEST_ENDING, _LONGEST_CODE = 8, 5
"""The digits of a local telephone number, and of the country's and area's codes before it."""


def numbers_in(text: str) -> set[str]:
    """Return the bare digits of every long number in a text, and of its parts and endings."""
    return {ending for _, _, digits in _digit_spans(text) for ending in _endings(digits)}


def spellings_in(text: str, numbers: Set[str]) -> Iterator[str]:
    """Yield each stretch of a text that spells one of `numbers`, and then its bare digits."""
    covered_to = 0
    for start, end, digits in _digit_spans(text):
        if end > covered_to and not numbers.isdisjoint(_endings(digits)):
            covered_to = end
            yield text[start:end]
            yield digits


def _endings(digits: str) -> list[str]:
    """Return a number, and what it would be without a dialling code."""
    lengths = range(max(_SHORTEST_ENDING, len(digits) - _LONGEST_CODE), len(digits))
    return [digits, *(digits[-length:] for length in lengths)]


def _digit_spans(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and digits of each series of digit groups, in order, longest first."""
    groups = [word for word in find_words(text) if not word[0].isalpha()]
    digits = ["".join(str(int(char)) for char in word[0] if char.isdecimal()) for word in groups]
    for first, first_group in enumerate(groups):
        spans, number = [], ""
        for last in range(first, len(groups)):
            number += digits[last]
            if not digits[last] or len(number) > _MOST_DIGITS:
                break
            if last > first and not _SEPARATOR.fullmatch(
                text, groups[last - 1].end(), groups[last].start()
            ):
                break
            if len(number) >= _FEWEST_DIGITS:
                spans.append((first_group.start(), groups[last].end(), number))
        yield from reversed(spans)
