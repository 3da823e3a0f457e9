"""Recognise the options that are no answer in themselves, such as "Other" and "Don't know"."""

import functools
import re
from collections.abc import Sequence
from typing import Literal

from townhall.polling.scales import find_top, is_judgement, is_negated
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
"""An option that denies all the others: "i have not used any of these"."""
_POINT = re.compile(r"(-?\d{1,9})(?: ?[-–:=.)(]? ?([^\W\d].*))?")
"""A numbered step, with or without a label."""
_MISSING_CODE = re.compile(r"-\d+|9|77+|88+|9+[6-9]")
_FEWEST_STEPS = 3
_FEWEST_IN_SEQUENCE = 4
_MOST_WORDS_AFTER = 8
_SHORTEST_WORD = 4


@functools.cache
def _vocabulary(*kinds: str) -> Vocabulary:
    return Vocabulary(load_languages(), kinds)


def _kinds_in(text: str, *kinds: str) -> set[str]:
    """Return which of these kinds of phrase a text has. An empty kind stands for other words."""
    return {term.kind for term in _vocabulary(*kinds).find_terms(split_words(text))}


def _picks_nothing(option: str) -> bool:
    """Return whether an option is a sentence such as "I know none of them"."""
    kinds = _kinds_in(option, "none_of", "none", "any_of", "denies", "about")
    return "" not in kinds and bool(kinds & {"none_of", "none"} or {"any_of", "denies"} <= kinds)


@functools.lru_cache(maxsize=4096)
def _kind_of(option: str) -> str:
    """Return the kind of phrase that an option is made of, or nothing for a real option."""
    option = _CODE.sub("", option)
    words = split_words(option)
    terms = _vocabulary(*_KINDS, "aside").find_terms(words)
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
        return "none" if _picks_nothing(option) else ""
    if split_words(before) in (("no",), ("nein",), ("non",), ("nao",)):  # "No, none of these"
        return "none_of" if _kind_of(_REMARK.sub(" ", remark[0])) == "none_of" else ""
    kind = _kind_of(before)
    # "Not sure, but probably yes" is an answer. "Not applicable (I have no car)" is none.
    return "" if kind == "unsure" else kind


def find_opt_outs(options: Sequence[str], *, scale: bool, multi: bool) -> dict[int, OptOut]:
    """Return the position and kind of each opt-out, wherever it stands in the list."""
    kinds = [_kind_of(option) for option in options]
    real = [index for index, kind in enumerate(kinds) if not kind]
    opt_outs: dict[int, OptOut] = {}
    for index, kind in enumerate(kinds):
        if not kind or (scale and _is_step(index, options, kinds)):
            continue
        # Among the real options of a single choice, a bare "None" is likely to be an amount.
        # Among those of a multi-select, a bare "Unsure" is likely to be a feeling.
        is_doubtful = kind == "unsure" and " " not in options[index] if multi else kind == "none"
        if is_doubtful and index < max(real, default=0):
            continue
        opt_outs[index] = "other" if kind == "other" else "none" if "none" in kind else "no_answer"
    if scale:
        steps = [option for index, option in enumerate(options) if index not in opt_outs]
        for option in _find_codes(steps) or _find_non_use(steps):
            opt_outs[options.index(option)] = "no_answer"
    return opt_outs


def is_no_answer(text: str, options: Sequence[str] = (), *, scale: bool = False) -> bool:
    """Return whether a real person's reply, which is none of the options, is like "Don't know"."""
    if not _kind_of(text):
        return False
    kinds = find_opt_outs([*options, text], scale=scale, multi=False)
    return kinds.get(len(options)) == "no_answer"


def find_strays(steps: Sequence[str]) -> list[str]:
    """Return the options at the ends of a scale that may be no steps of it.

    These are numbers after a jump, or an end without which the rest would be a plain scale.
    """
    if jumps := _find_jumps(steps):
        return jumps
    if len(steps) <= _FEWEST_STEPS or find_top(tuple(steps)):
        return []
    for end, rest in ((steps[-1], steps[:-1]), (steps[0], steps[1:])):
        if find_top(tuple(rest)):
            return [end]
    return []


def looks_off_scale(stray: str, steps: Sequence[str]) -> bool:
    """Return whether a stray is more likely an opt-out than a step in words that are not known."""
    return stray in _find_jumps(steps) or is_negated(stray)


def _find_jumps(steps: Sequence[str]) -> list[str]:
    """Return the few steps whose numbers break a sequence, such as the 99 after 1 to 5."""
    points = [_POINT.fullmatch(step) for step in steps]
    numbers = [int(point[1]) for point in points if point]
    if len(numbers) < len(steps) or not numbers:
        return []
    sequences = [[steps[0]]]
    for index in range(1, len(steps)):
        if abs(numbers[index] - numbers[index - 1]) != 1:
            sequences.append([])
        sequences[-1].append(steps[index])
    longest = max(sequences, key=len)
    jumps = [step for step in steps if step not in longest]
    return jumps if len(longest) >= _FEWEST_IN_SEQUENCE and len(jumps) <= 2 else []


def _find_codes(steps: Sequence[str]) -> list[str]:
    """Return the steps after a jump whose numbers are the usual codes for a missing answer."""
    points = filter(None, map(_POINT.fullmatch, _find_jumps(steps)))
    return [point[0] for point in points if _MISSING_CODE.fullmatch(point[1])]


def _find_non_use(steps: Sequence[str]) -> list[str]:
    """Return options such as "Never used it", if the other steps judge the thing.

    On a scale of how often, such an option is the lowest step.
    """
    non_use = [step for step in steps if "unused" in _kinds_in(step, "unused")]
    rest = [step for step in steps if step not in non_use]
    if not non_use or len(rest) < 2 or any(map(is_judgement, non_use)):
        return []
    says_how_much = any("yes" in _kinds_in(step, "yes") for step in rest)
    return non_use if is_judgement(rest[0]) and is_judgement(rest[-1]) and not says_how_much else []


def _is_step(index: int, options: Sequence[str], kinds: Sequence[str]) -> bool:
    """Say whether an option that reads like an opt-out is, on this scale, one of the steps."""
    if kinds[index] == "none":
        return True
    steps = [place for place, kind in enumerate(kinds) if kind in ("", "none")]
    before = sum(place < index for place in steps)
    if kinds[index] in ("unsure", "no_opinion") and before and 2 * before == len(steps):
        return True  # The midpoint.
    if kinds[index] not in ("unsure", "not_applicable", "none_of"):
        return False
    # "Not sure" after "Very sure" and "Fairly sure", or "None of these" after "Some of these".
    return sum(_has_same_subject(options[index], options[place]) for place in steps) >= 2


def _has_same_subject(option: str, step: str) -> bool:
    """Return whether two options share their last two words, or the stem of a longer word."""
    option_words, step_words = split_words(option), split_words(step)
    if len(option_words) > 2 and " ".join(option_words[-2:]) in " ".join(step_words):
        return True
    own_words, other_words = (
        [word for word in words if len(word) >= _SHORTEST_WORD and word != "nicht"]
        for words in (option_words, step_words)
    )
    return any(
        word.endswith(theirs) or (len(word) > _SHORTEST_WORD and theirs.startswith(word[:-1]))
        for word in own_words
        for theirs in other_words
    )
