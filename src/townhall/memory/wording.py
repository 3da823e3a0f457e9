"""Format recalled memories for a prompt."""

from collections.abc import Sequence

from townhall.core.events.memory import Remembered
from townhall.core.model import Message, estimate_tokens
from townhall.core.prompts import load_prompts
from townhall.core.text import shortened

_PROMPTS = load_prompts(__package__, "recall")


def format_memories(memories: Sequence[Remembered], tokens: int) -> str:
    """Format as many memories as fit in `tokens`. Superseded ones go first, then the oldest."""
    kept: list[int] = []
    newest_first = reversed(range(len(memories)))
    for position in sorted(newest_first, key=lambda index: bool(memories[index].superseded_by)):
        tried = sorted([*kept, position])
        if (
            estimate_tokens([Message("user", _format([memories[index] for index in tried]))])
            <= tokens
        ):
            kept = tried
    return _format([memories[index] for index in kept])


def as_recalled(memory: Remembered) -> str:
    """Return a memory's text, with its date if it may be out of date."""
    if memory.superseded_by:
        return _PROMPTS["superseded"].format(date=memory.date, text=memory.text)
    return memory.text


def _format(memories: Sequence[Remembered]) -> str:
    texts = (as_recalled(memory) for memory in memories if not memory.about)
    lines = "\n".join(_PROMPTS["line"].format(text=text) for text in texts)
    advice = (
        _PROMPTS[memory.kind].format(text=memory.text, about=shortened(memory.about, 300))
        for memory in memories
        if memory.about
    )
    return "".join([lines and _PROMPTS["memories"].format(lines=lines), *advice])
