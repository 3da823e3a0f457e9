"""Find the answer in a reply, and compare it with another."""

import math
import re
from collections import Counter

from townhall.analysis.variety import words_of

_MARKED = re.compile(
    r"\banswer(?: is)?[*_ ]*[:：][*_\s]*(.+)|\banswer is (.+)|\\boxed\{(.+)\}", re.IGNORECASE
)
_NUMBER = re.compile(
    r"((?<![\w)])[-−])?[$€£]?(\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(\.\d+)?(e[-+]?\d+)?(?:/(\d+))?"
)
_ARTICLES = ("a", "an", "the")


def gist(reply: str) -> str:
    """Give what follows the last `Answer:` on its line, or else the whole reply."""
    marked = _MARKED.findall(reply)
    return ("".join(marked[-1]).strip("*_ ") if marked else reply).strip()


def number_in(reply: str) -> float | None:
    """Give the first number in a marked answer, after any working, or else the last of all."""
    marked = _MARKED.search(reply)
    numbers = _NUMBER.findall(gist(reply).rpartition("=")[2] if marked else reply)
    if not numbers:
        return None
    sign, whole, fraction, exponent, divisor = numbers[0 if marked else -1]
    value = float(f"{'-' * bool(sign)}0{whole.replace(',', '')}{fraction}{exponent}")
    return value / (float(divisor or 1) or 1)


def same_number(first: str, second: str) -> bool:
    one, other = number_in(first), number_in(second)
    return one is not None and other is not None and math.isclose(one, other, rel_tol=1e-6)


def same_text(first: str, second: str) -> bool:
    """Letter case, punctuation and English articles do not count. A number's sign does."""
    one, other = gist(first), gist(second)
    signs = [re.findall(r"(?<!\w)-\d|\d\.\d", it) for it in (one, other)]
    return (_words(one) or one) == (_words(other) or other) and signs[0] == signs[1]


def f1(reply: str, expected: str) -> float:
    """Give the overlap of words, as SQuAD scores an answer."""
    given, wanted = _words(gist(reply)), _words(expected)
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if shared else 0.0


def _words(text: str) -> list[str]:
    words = words_of(re.sub(r"(?<=\w)[.,'’](?=\w)", "", text))
    return [word for word in words if word not in _ARTICLES] or words
