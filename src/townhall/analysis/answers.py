"""Find the answer in a reply, and compare it with another."""

import math
import re
from collections import Counter

from townhall.analysis.variety import words_of

_MARKED = re.compile(
    r"\banswer(?: is)?[*_ ]*[:：](?:[*_\s]|\\\[|\$\$)*(.+)|\banswer is (.+)|\\boxed\{(.+)\}",
    re.IGNORECASE,
)
"""An answer that is marked as one: "Answer: 42", "the answer is 42" or a LaTeX box."""
_NUMBER = re.compile(
    r"((?<![\w)])[-−])?[$€£]?(\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))"
    r"(\.\d+)?([eE][-+]?\d+)?(?:/(\d+))?"
)
"""A number with its sign, decimals, exponent and denominator: "-$1,200.50", "3/4"."""
_SIGNS = re.compile(r"(?<!\w)-(?=\d)|(?<=\w)-(?!\w)|\d\.\d|[+#<>=≤≥%]")
_ARTICLES = ("a", "an", "the")


def extract_answer(reply: str) -> str:
    """Return what follows the last `Answer:` on its line, or else the whole reply."""
    marked = _MARKED.findall(reply)
    return ("".join(marked[-1]).strip("*_ ") if marked else reply).strip()


def number_in(reply: str) -> float | None:
    """Return the first number in a marked answer, after any working, or else the last of all."""
    reply = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", reply.replace("{,}", ","))
    if not _MARKED.search(reply):
        return _first_value(_NUMBER.findall(reply)[-1:])
    without_remark = re.sub(r"(?<=\d)([^\d(=]*)\([^()]*\)\W*$", r"\1", extract_answer(reply))
    return _first_value(_NUMBER.findall(without_remark.rpartition("=")[2])[:1])


def only_number(text: str) -> float | None:
    """Return the value of a text that is one number with any unit after it, or else None."""
    match = re.fullmatch(rf"{_NUMBER.pattern}[^\d()]*", text.strip())
    return _first_value([match.groups("")] if match else [])


def _first_value(matches: list[tuple[str, ...]]) -> float | None:
    if not matches:
        return None
    sign, whole, fraction, exponent, divisor = matches[0]
    value = float(f"0{whole.replace(',', '')}{fraction}{exponent}") / (float(divisor or 1) or 1)
    return -value if sign else value


def same_number(first: str, second: str) -> bool:
    """Tell whether two replies give the same number as their answer."""
    one, other = number_in(first), number_in(second)
    return one is not None and other is not None and math.isclose(one, other, rel_tol=1e-6)


def same_text(first: str, second: str) -> bool:
    """Tell whether two replies give the same answer.

    Letter case, punctuation and English articles do not count. Signs such as + and < do.
    """
    one, other = extract_answer(first), extract_answer(second)
    same_words = (_words(one) or one) == (_words(other) or other)
    return same_words and _SIGNS.findall(one) == _SIGNS.findall(other)


def f1(reply: str, expected: str) -> float:
    """Return the overlap of words, as SQuAD scores an answer."""
    replied, wanted = _words(extract_answer(reply)), _words(expected)
    shared = (Counter(replied) & Counter(wanted)).total()
    return 2 * shared / (len(replied) + len(wanted)) if shared else 0.0


def _words(text: str) -> list[str]:
    """Return a text's words without articles. A last word is kept, as in `Vitamin A`."""
    words = words_of(re.sub(r"(?<=\w)[.,'’](?=\w)", "", text))
    return [word for word in words[:-1] if word not in _ARTICLES] + words[-1:]
