"""Get one speaker's words out of a reply, or say why they cannot be used."""

import functools
import re
from collections.abc import Collection

from townhall.analysis.variety import phrases_of
from townhall.core.events.talk import Said
from townhall.core.prompts import load_prompts
from townhall.core.text import one_line
from townhall.models.asking import Rejected

_FAULTS = load_prompts(__package__, "faults")
_AS_ASSISTANT = re.compile(
    r"\b(as|I'm|I am) an? (AI\b(?! \w+(er|ist)\b)|(large )?language model)"
    r"|\A(I'm sorry, but )?I (can['’]t|cannot) (help|assist|comply) with (that|this)\b",
    re.IGNORECASE,
)
_TELLTALES = " ai", "language model", "i can"
"""Each match of the above has one, and they are much quicker to look for."""
_NARRATION = re.compile(r',["”] \w+ (?:says|said|adds|added)\b[^"“”]*([.,]) ["“]')
_PHRASE = 4
_MOST_REPEATED = 0.6
"""A line repeats another if more than this share of its four-word phrases are in it."""


def read_speech(reply: str, name: str, others: Collection[str], earlier: Collection[Said]) -> str:
    text = reply.strip()
    has_label = ":" in text or "：" in text
    if has_label:
        text = re.sub(rf"\A{_label(name)}", "", text, flags=re.IGNORECASE)
    for other in (it for it in others if has_label and it in text):
        if re.search(rf"(^|[.!?\"”] +){_label(other)}", text, re.MULTILINE):
            raise Rejected(_FAULTS["other"].format(other=other, name=name))
    text = _unquoted(one_line(text))
    if not text.strip('"“” .…'):
        raise Rejected(_FAULTS["empty"].format(name=name))
    if any(map(text.casefold().__contains__, _TELLTALES)) and _AS_ASSISTANT.search(text):
        raise Rejected(_FAULTS["assistant"].format(name=name))
    if earlier and (phrases := _phrases(text)):
        for said in earlier:
            # An answer may well echo its question, so only a copy of that counts.
            theirs = _phrases(said.text)
            close = len(phrases & theirs) > _MOST_REPEATED * len(phrases)
            if phrases == theirs or (close and said.role == "participant"):
                raise Rejected(_FAULTS["repeat"])
    return text


def own_words(reply: str, name: str, others: Collection[str]) -> str:
    """Drop its own label, and stop where it goes on to speak for someone else."""
    text = re.sub(rf"\A\W{{0,2}}{re.escape(name)}\W{{0,2}}[:：](\*\*)?\s*", "", reply.strip())
    for other in (it for it in others if it in text):
        for found in re.finditer(rf"\n\n\**{re.escape(other)}\**[:：]", text):
            if text.count("```", 0, found.start()) % 2 == 0:
                text = text[: found.start()]
                break
    if not one_line(text):
        raise Rejected(_FAULTS["empty"].format(name=name))
    return text.strip()


def _label(name: str) -> str:
    """Match `Ana:`, `**Ana:**`, `Ana (34, nurse):` and `Ana thinks:`."""
    return rf"[*_ ]*{re.escape(name)}[*_]*( thinks| says| \([^()\n]*\))?[:：][*_]*"


def _unquoted(text: str) -> str:
    """Take what stands inside the outer quotes, without any narration after them."""
    if not text.startswith(('"', "“")):
        return text
    inner = _NARRATION.sub(r"\1 ", text[1:]).lstrip()
    marks = [found.start() for found in re.finditer('["“”]', inner)]
    if len(marks) % 2 == 0:
        return inner
    quoted, after = inner[: marks[-1]].strip(), inner[marks[-1] + 1 :]
    # In `"Cheap" is not the word`, the quotes are part of the sentence.
    return quoted if quoted.endswith((*".,!?…。",)) or not after.strip(" .") else text


@functools.lru_cache(maxsize=256)  # Every reply is compared with the same recent lines.
def _phrases(text: str) -> frozenset[tuple[str, ...]]:
    """A short line, such as "I agree", has none: people do say those twice."""
    return frozenset(phrases_of(text, _PHRASE))
