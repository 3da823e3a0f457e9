"""Find the answer in a reply, and compare it with another."""

import math
import re
from collections import Counter

from townhall.analysis.variety import words_of

_MARKED = re.compile(
    r"\banswer(?: is)?[*_ ]*[:：](?:[*_\s]|\\\[|\$\$)*(.+)|\banswer is (.+)|\\boxed\{(.+)\}",
    re.IGNORECASE,
)
_NUMBER = re.compile(
    r"((?<![\w)])[-−])?[$€£]?(\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))"
    r"(\.\d+)?([eE][-+]?\d+)?(?:/(\d+))?"
)
_SIGNS = re.compile(r"(?<!\w)-(?=\d)|(?<=\w)-(?!\w)|\d\.\d|[+#<>=≤≥%]")
_ARTICLES = ("a", "an", "the")


def gist(reply: str) -> str:
    """Give what follows the last `Answer:` on its line, or else the whole reply."""
    marked = _MARKED.findall(reply)
    return ("".join(marked[-1]).strip("*_ ") if marked else reply).strip()


def number_in(reply: str) -> float | None:
    """Give the first number in a marked answer, after any working, or else the last of all."""
    reply = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", reply.replace("{,}", ","))
    if not _MARKED.search(reply):
        return _value(_NUMBER.findall(reply)[-1:])
    unremarked = re.sub(r"(?<=\d)([^\d(=]*)\([^()]*\)\W*$", r"\1", gist(reply))
    return _value(_NUMBER.findall(unremarked.rpartition("=")[2])[:1])


def only_number(text: str) -> float | None:
    """Read a text that is one number, with any unit after it."""
    found = re.fullmatch(rf"{_NUMBER.pattern}[^\d()]*", text.strip())
    return _value([found.groups("")] if found else [])


def _value(found: list[tuple[str, ...]]) -> float | None:
    for sign, whole, fraction, exponent, divisor in found:
        value = float(f"{'-' * bool(sign)}0{whole.replace(',', '')}{fraction}{exponent}")
        return value / (float(divisor or 1) or 1)
    return None


def same_number(first: str, second: str) -> bool:
    one, other = number_in(first), number_in(second)
    return one is not None and other is not None and math.isclose(one, other, rel_tol=1e-6)


def same_text(first: str, second: str) -> bool:
    """Letter case, punctuation and English articles do not count. Signs such as + and < do."""
    one, other = gist(first), gist(second)
    same_words = (_words(one) or one) == (_words(other) or other)
    return same_words and _SIGNS.findall(one) == _SIGNS.findall(other)


def f1(reply: str, expected: str) -> float:
    """Give the overlap of words, as SQuAD scores an answer."""
    given, wanted = _words(gist(reply)), _words(expected)
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if shared else 0.0


def _words(text: str) -> list[str]:
    """A last word is no article, as in `Vitamin A`."""
    words = words_of(re.sub(r"(?<=\w)[.,'’](?=\w)", "", text))
    return [word for word in words[:-1] if word not in _ARTICLES] + words[-1:]
