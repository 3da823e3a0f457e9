"""Find the top of a scale of bare numbers, which its question's text may explain.

Such an explanation is called a legend here: "from 1 to 5, where 1 is the best". Without one, the
highest number is the top. With one that is not understood, the top is not known.
"""

import functools
import re
import unicodedata
from dataclasses import dataclass

from townhall.polling.scales import find_top, is_judgement, read_label
from townhall.polling.vocabulary import Term, Vocabulary, load_languages, split_words

_CLAUSE = r"[^\d,;.?!()、。\n]*"
_SIGN = re.compile(r"[=:]|[-–—] ")


@dataclass(frozen=True)
class _Label:
    """The words beside one end's number."""

    text: str
    is_stated: bool
    """Whether they are plainly its label, as in "1 = best" and unlike in "after 1 year"."""
    is_bracketed: bool = False


@functools.cache
def _vocabulary(*kinds: str) -> Vocabulary:
    return Vocabulary(load_languages(), kinds)


@functools.lru_cache(maxsize=1024)
def find_top_number(question: str, lowest: int, highest: int) -> int | None:
    """Return the end of the scale that is its top, or None if the question leaves that unclear."""
    text = _without_range(unicodedata.normalize("NFKC", question), lowest, highest)
    low, high = _find_label(text, lowest), _find_label(text, highest)
    if low and high and (top := find_top((low.text, high.text))):
        return lowest if top == low.text else highest
    tops: set[int | None] = set()
    for label, end, other_end in ((low, lowest, highest), (high, highest, lowest)):
        if label is None:
            continue
        direction, is_understood = read_label(label.text)
        looks_like_label = is_understood and (label.is_bracketed or is_judgement(label.text))
        if not (label.is_stated or looks_like_label or (low and high)):
            continue
        top_end = end if direction > 0 else other_end
        # "1 = very bland" sounds like a top too, so reversing a scale takes words that are known.
        is_sure = direction and (is_understood or top_end == highest)
        tops.add(top_end if is_sure else None)
    if tops:
        return tops.pop() if len(tops) == 1 else None
    is_graded = any(term.kind for term in _vocabulary("grades").find_terms(split_words(question)))
    return None if is_graded and lowest == 1 else highest


def _without_range(text: str, lowest: int, highest: int) -> str:
    """Remove "1 to 5" and "out of 5", which label neither end. "1 to 5 (best)" keeps its 5."""

    def remove(match: re.Match[str]) -> str:
        joiner = " ".join(split_words(match[1]))
        if joiner and not _vocabulary("through").kind_of(joiner):
            return match[0]
        is_labelled = re.match(r" ?(\([^\d()]+\)|=)", text[match.end() :])
        return f"; {highest}" if is_labelled else ";"

    pattern = rf"(?<!\d){lowest}(\D{{1,9}}?){highest}(?!\d)"
    return re.sub(rf"(out of|/) ?{highest}(?!\d)", ";", re.sub(pattern, remove, text))


def _find_label(text: str, number: int) -> _Label | None:
    """Return the words that go with a number in the text, preferring a stated label."""
    labels = []
    for match in re.finditer(rf"(?<![\d.A-Za-z#])(?<!\d,){number}(?![.,]?\d)", text):
        before, after = text[: match.start()].rstrip(), text[match.end() :].lstrip()
        labels += [_label_after(after), _label_before(before, after)]
    worded = [label for label in labels if label and label.text]
    return max(worded, key=lambda label: label.is_stated, default=None)


def _label_after(after: str) -> _Label:
    """Read what follows the number, as in "1 = best", "1 being the best" and "1 (best)"."""
    clause = re.findall(_CLAUSE, after.removeprefix("("))[0]
    terms = _find_terms(clause)
    kinds = [term.kind for term in terms]
    has_verb = "means" in kinds[:2] and "" not in kinds[: kinds.index("means")]
    is_stated = has_verb or bool(_SIGN.match(after))
    return _Label(_join_label(terms), is_stated, after.startswith("("))


def _label_before(before: str, after: str) -> _Label | None:
    """Read what leads up to the number, as in "best = 1", "the best is 1" and "best (1)"."""
    is_bracketed = before.endswith("(") and after.startswith(")")
    clause = re.findall(_CLAUSE, before.removesuffix("(")[::-1])[0][::-1]
    terms = _find_terms(clause)
    has_verb = bool(terms) and terms[-1].kind == "means" and not after[:1].isalpha()
    if is_bracketed or has_verb or before.endswith("="):
        return _Label(_join_label(terms), is_stated=True)
    return None


def _find_terms(clause: str) -> list[Term]:
    return _vocabulary("means", "around").find_terms(split_words(clause))


def _join_label(terms: list[Term]) -> str:
    """Return the words from the first that belongs to the label to the last."""
    places = [index for index, term in enumerate(terms) if not term.kind]
    return " ".join(term.text for term in terms[places[0] : places[-1] + 1]) if places else ""
