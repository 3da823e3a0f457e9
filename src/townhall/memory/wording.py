"""Recalled memories, as a model reads them."""

from collections.abc import Sequence

from townhall.core.events.memory import Remembered
from townhall.core.model import Message, estimate_tokens
from townhall.core.prompts import load_prompts
from townhall.core.text import shortened

_PROMPTS = load_prompts(__package__, "recall")


def worded(memories: Sequence[Remembered], tokens: int) -> str:
    """Where they do not all fit, the oldest give way, so a correction outlasts what it corrects."""
    kept: list[int] = []
    newest_first = reversed(range(len(memories)))
    for position in sorted(newest_first, key=lambda at: bool(memories[at].superseded_by)):
        tried = sorted([*kept, position])
        if estimate_tokens([Message("user", _text([memories[at] for at in tried]))]) <= tokens:
            kept = tried
    return _text([memories[at] for at in kept])


def as_recalled(memory: Remembered) -> str:
    """Give a memory's text, with its date if it may be out of date."""
    if memory.superseded_by:
        return _PROMPTS["superseded"].format(date=memory.date, text=memory.text)
    return memory.text


def _text(memories: Sequence[Remembered]) -> str:
    texts = (as_recalled(memory) for memory in memories if not memory.about)
    lines = "\n".join(_PROMPTS["line"].format(text=text) for text in texts)
    advice = (
        _PROMPTS[it.kind].format(text=it.text, about=shortened(it.about, 300))
        for it in memories
        if it.about
    )
    return "".join([lines and _PROMPTS["memories"].format(lines=lines), *advice])
