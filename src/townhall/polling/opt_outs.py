"""Recognise the options that are no answer in themselves, such as "Other" and "Don't know"."""

import functools
import re
from collections.abc import Sequence
from typing import Literal

from townhall.polling.vocabulary import Vocabulary, load_languages, split_words

OptOut = Literal["other", "none", "no_answer"]

_KINDS = (
    "other",
    "none_of",
    "no_answer",
    "declines",
    "none",
    "not_applicable",
    "no_opinion",
    "unsure",
)
"""An option with phrases of several kinds is of the first."""
_CODE = re.compile(r"^[(\[]?-?\d+[)\]]? ?[-–:=.)]? +(?=\D)|\s*[(\[]-?\d+[)\]]$|^-?\d+[-=:](?=\D)")
"""As in "99 - Don't know" and "Refused (9)"."""
_REMARK = re.compile(r"[(\[（:：,，、;…_?]|\.\.| [-–—]|[-–—] |[–—]")
"""Where a remark starts, as in "Other, please specify"."""
_NOT_ANY = re.compile(
    r"(no )?(i|ive|we) .*\b(not|never|[a-z]+nt) .*\bany of (these|them|the above)\b.*"
)
_MOST_WORDS_AFTER = 8
_SHORTEST_WORD = 4


@functools.cache
def _vocabulary() -> Vocabulary:
    return Vocabulary(load_languages(), (*_KINDS, "aside"))


@functools.lru_cache(maxsize=4096)
def _kind_of(option: str) -> str:
    """Return the kind of phrase that an option is made of, or nothing for a real option."""
    option = _CODE.sub("", option)
    words = split_words(option)
    terms = _vocabulary().find_terms(words)
    kinds = {term.kind for term in terms}
    if "" not in kinds:
        kind = next((kind for kind in _KINDS if kind in kinds), "")
        # "Tell someone else", "Say nothing" and "Rather not" are answers.
        is_object = kind in ("other", "none") and terms[0].kind == "aside"
        return "" if is_object or (kind and terms[-1].kind == "declines") else kind
    if terms[0].kind == "none_of" and len(terms) <= 1 + _MOST_WORDS_AFTER:
        return "none_of"
    if _NOT_ANY.fullmatch(" ".join(words[:30])):
        return "none_of"
    before, *remark = _REMARK.split(option, maxsplit=1)
    if not remark:
        return ""
    if split_words(before) in (("no",), ("nein",), ("non",), ("nao",)):  # "No, none of these"
        return "none_of" if _kind_of(_REMARK.sub(" ", remark[0])) == "none_of" else ""
    kind = _kind_of(before)
    # "Not sure, but probably yes" is an answer. "Not applicable (I have no car)" is none.
    return "" if kind == "unsure" else kind


def find_opt_outs(options: Sequence[str], *, scale: bool, multi: bool) -> dict[int, OptOut]:
    """Return the position and kind of each opt-out, wherever it stands in the list."""
    kinds = [_kind_of(option) for option in options]
    real = [index for index, kind in enumerate(kinds) if not kind]
    found: dict[int, OptOut] = {}
    for index, kind in enumerate(kinds):
        if not kind or (scale and _is_step(index, options, kinds)):
            continue
        # Among the real options of a single choice, a bare "None" is likely to be an amount.
        # Among those of a multi-select, a bare "Unsure" is likely to be a feeling.
        is_doubtful = kind == "unsure" and " " not in options[index] if multi else kind == "none"
        if is_doubtful and index < max(real, default=0):
            continue
        found[index] = "other" if kind == "other" else "none" if "none" in kind else "no_answer"
    return found


def _is_step(index: int, options: Sequence[str], kinds: Sequence[str]) -> bool:
    """Say whether an option that reads like an opt-out is, on this scale, one of the steps."""
    if kinds[index] == "none":
        return True
    steps = [at for at, kind in enumerate(kinds) if kind in ("", "none")]
    before = sum(at < index for at in steps)
    if kinds[index] in ("unsure", "no_opinion") and before and 2 * before == len(steps):
        return True  # The midpoint.
    if kinds[index] not in ("unsure", "not_applicable", "none_of"):
        return False
    # "Not sure" after "Very sure" and "Fairly sure", or "None of these" after "Some of these".
    return sum(_has_same_subject(options[index], options[at]) for at in steps) >= 2


def _has_same_subject(option: str, step: str) -> bool:
    own, other = split_words(option), split_words(step)
    if len(own) > 2 and " ".join(own[-2:]) in " ".join(other):
        return True
    own_words, other_words = (
        [word for word in words if len(word) >= _SHORTEST_WORD and word != "nicht"]
        for words in (own, other)
    )
    return any(
        word.endswith(theirs) or (len(word) > _SHORTEST_WORD and theirs.startswith(word[:-1]))
        for word in own_words
        for theirs in other_words
    )
