"""Recalled memories, as a model reads them."""

from collections.abc import Sequence

from townhall.core.events import Remembered
from townhall.core.model import Message, estimate_tokens
from townhall.core.prompts import load_prompts
from townhall.core.text import shortened

_PROMPTS = load_prompts(__package__, "recall")


def worded(memories: Sequence[Remembered], tokens: int) -> str:
    """Where they do not all fit, the oldest give way, so a correction outlasts what it corrects."""
    kept: list[Remembered] = []
    for it in reversed(memories):
        if estimate_tokens([Message("user", _text([it, *kept]))]) <= tokens:
            kept.insert(0, it)
    return _text(kept)


def _text(memories: Sequence[Remembered]) -> str:
    lines = "\n".join(_PROMPTS["line"].format(text=it.text) for it in memories if not it.about)
    advice = (
        _PROMPTS[it.kind].format(text=it.text, about=shortened(it.about, 300))
        for it in memories
        if it.about
    )
    return "".join([lines and _PROMPTS["memories"].format(lines=lines), *advice])
