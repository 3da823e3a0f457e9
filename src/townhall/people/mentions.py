"""Spot what may be an address or somebody's name in free text, whatever its form.

`contacts.py` knows the usual forms of an address. These rules are wider, and take a harmless phrase
for an address sooner than they miss one. What they find is a doubt, which the user can overrule.
"""

import itertools
import re
import unicodedata

from townhall.people import vocabulary
from townhall.people.vocabulary import fold

_TOKEN = re.compile(r"[^\W\d_]+|\d+(?:[.,:/-]\d+)*(?:[A-Za-z](?!\w))?|\S")
_HOUSE_NUMBER = re.compile(r"(?!(?:19|20)\d\d$)\d{1,5}(?:[/-]\d{1,4}){0,2}[A-Za-z]?")
_CLAUSE_ENDS = {"", *".,;!?)。、،"}
_BEFORE_HONORIFIC = re.compile(r"[\u3400-\u9fff]{1,5}(?= ?(?:さん|様|さま|氏|先生|女士))")


def may_hold_address(text: str) -> bool:
    """Tell whether a text has a house number beside a name, as in `Am Markt 12` or `9 Elm Park`."""
    if not re.search(r"\d", text):
        return False
    tokens = ["", "", *_TOKEN.findall(unicodedata.normalize("NFKC", text)), "", ""]
    for position, token in enumerate(tokens):
        if not _HOUSE_NUMBER.fullmatch(token):
            continue
        earlier, before, _, after, later = tokens[position - 2 : position + 3]
        if before == ",":
            before = earlier
        # A number that counts something, as in `3 days`, has that word after it.
        counts_nothing = after in _CLAUSE_ENDS or fold(after) in vocabulary.listed_values("links")
        if _may_name_street(before) and (counts_nothing or not re.fullmatch(r"[\d-]+", token)):
            return True
        if all(word[:1].isupper() and _may_name_street(word) for word in (after, later)):
            return True
    return False


def _may_name_street(word: str) -> bool:
    """Accept a word with a capital, or in a script with none, unless it is like `Level`."""
    is_name = len(word) > 1 and word.isalpha() and not word[0].islower()
    return is_name and fold(word) not in vocabulary.listed_values("numbered")


def mentions_someone(text: str) -> bool:
    """Tell whether a text has a known surname after a first name or a title such as `Mrs`."""
    for name in _BEFORE_HONORIFIC.findall(text):
        parts = (name[:2], name[-2:], name[-3:], name)
        if any(part in vocabulary.last_names() for part in parts):
            return True
    words = re.findall(r"[^\W\d_]+|[^\w\s]", re.sub(r"\b(Mrs?|Ms|Dr|Sra?)\.", r"\1", text))
    return any(
        _is_name_pair(fold(first), fold(last))
        for first, last in itertools.pairwise(words)
        if first.istitle() and last.istitle()
    )


def _is_name_pair(first: str, last: str) -> bool:
    if first in vocabulary.listed_values("titles"):
        return last in vocabulary.last_names() or last in vocabulary.first_names()
    return (
        first in vocabulary.first_names()
        and last in vocabulary.last_names()
        and f"{first} {last}" not in vocabulary.ordinary_values()
        and first not in vocabulary.listed_values("ordinary")
    )
