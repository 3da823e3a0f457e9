"""Read shares as people write them, and turn them into whole numbers of people."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction

from townhall.core.scope import seeded_random
from townhall.core.text import one_line

_COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6}
_PARTS |= {"seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10}
_DECIMAL = r"\d{1,15}(?:[.,]\d{1,20})?(?:e-\d\d?)?|\.\d{1,20}"
COUNT = rf"(?:\d{{1,9}}|{'|'.join(_COUNTS)})"
SHARE = (
    rf"(?:(?P<percent>{_DECIMAL}|{COUNT}) ?(?:%|per ?cent\b)"
    rf"|(?P<some>{COUNT})(?: in | out of | of |/)(?:every )?(?P<all>{COUNT})\b"
    rf"|(?:(?P<parts>an?|{COUNT})[ -])?(?P<part>{'|'.join(_PARTS)})s?\b)"
)
"""Matches `60%`, `3 in 10`, `2/3` or `two thirds`."""
_SLACK = Fraction(15, 1000)
"""How far shares that were rounded, like three of 33%, may be from a whole."""


def read_count(text: str) -> int:
    """Return a whole number that is written in digits, or as a word up to twelve."""
    return _COUNTS.index(text.lower()) + 1 if text.lower() in _COUNTS else int(text)


def read_share(text: str) -> Fraction:
    """Return a share such as `60%` or `1/3`. Raise ValueError unless it is from 0 to 1."""
    share, bare = _read_amount(text)
    if share > 1:
        remedy = f"Did you mean {text}%?" if bare and share <= 100 else "Write one like 60% or 1/3"
        raise ValueError(f"the share {text!r} is more than everyone. {remedy}")
    return share


def read_shares(texts: Mapping[str, str]) -> dict[str, Fraction]:
    """Return shares that add up to 1, or to less if some people are left for other values."""
    total = headcount(texts)
    shares = {
        value: _read_amount(text)[0] / total if total else read_share(text)
        for value, text in texts.items()
    }
    if (whole := sum(shares.values())) > 1 + _SLACK:
        raise ValueError(f"the shares add up to {float(whole):.0%}. Make them 100% or less")
    return {key: share / whole for key, share in shares.items()} if sums_to_one(whole) else shares


def headcount(texts: Mapping[str, str]) -> Fraction | None:
    """Return the total if the shares are written as counts of people, and otherwise None."""
    amounts = [_read_amount(text) for text in texts.values()]
    total = sum((amount for amount, _ in amounts), Fraction())
    counts = any(amount > 1 for amount, _ in amounts) or all(
        amount in (0, 1) for amount, _ in amounts
    )
    plain = len(amounts) > 1 and all(bare for _, bare in amounts)
    return total if plain and counts and total > 1 else None


def sums_to_one(total: Fraction | int) -> bool:
    """Tell whether shares add up to 1, allowing for their rounding."""
    return 1 - _SLACK <= total <= 1 + _SLACK


def _read_amount(text: str) -> tuple[Fraction, bool]:
    """Return a share or a number, and whether it is a bare number."""
    text = one_line(text).lower()
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
        text = text.replace(",", "")
    if re.fullmatch(_DECIMAL, text):
        return Fraction(text.replace(",", ".")), True
    match = re.fullmatch(SHARE, text)
    if not match or (match["all"] and not read_count(match["all"])):
        raise ValueError(f"{text!r} is not a share. Write one like 60%, 0.6 or 1/3")
    if percent := match["percent"]:
        number = read_count(percent) if percent.isalpha() else percent.replace(",", ".")
        return Fraction(number) / 100, False
    if match["all"]:
        return Fraction(read_count(match["some"]), read_count(match["all"])), False
    parts = match["parts"] if match["parts"] not in (None, "a", "an") else "1"
    return Fraction(read_count(parts), _PARTS[match["part"]]), False


def deal(shares: Sequence[Fraction], size: int, seed: int, *path: str) -> list[int]:
    """Assign each of `size` places to a group, so that each has its share to the nearest person.

    A group's n-th member falls at a random time in the stretch in which its n-th is due. So a
    larger deal begins with a smaller one, but for the last few where the smaller was rounded.
    """
    times = []
    for group, share in enumerate(shares):
        rng, due = seeded_random(seed, *path, str(group)), math.ceil(share * size)
        times.append([(seat + rng.random()) / float(share) for seat in range(due)])
    counts = [math.floor(share * size) for share in shares]
    rounded = [group for group, count in enumerate(counts) if count < len(times[group])]
    rounded.sort(key=lambda group: (counts[group] - shares[group] * size, times[group][-1]))
    for group in rounded[: size - sum(counts)]:
        counts[group] += 1
    seats = ((time, group) for group, count in enumerate(counts) for time in times[group][:count])
    return [group for _, group in sorted(seats)]
