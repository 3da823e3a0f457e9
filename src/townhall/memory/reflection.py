"""Have the model draw facts from episodes, and insights from facts."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field, create_model

from townhall.core.errors import Overflow, Unanswered
from townhall.core.events.memory import Remembered
from townhall.core.model import Choice, Image, Message, Request, format_choice_prompt
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import digest, one_line
from townhall.memory.store import vector_of
from townhall.models.asking import ask_choice, ask_text, ask_typed, choose_in_both_orders

_PROMPTS = load_prompts(__package__, "ponder")
_MOST_READ = 12
_SURE = 0.65
"""A small model that only follows the order of the options gives 0.5."""
_MOST = {"fact": 4, "insight": 2}


@dataclass(frozen=True)
class Conclusion:
    """A fact or an insight, with the ids of the memories that it was drawn from."""

    text: str
    cites: tuple[str, ...]


def select_salient(memories: Sequence[Remembered]) -> list[Remembered]:
    """Pick the few that matter and are least like the rest, so that one call can read them."""
    if len(memories) <= _MOST_READ:
        return list(memories)
    vectors = np.array([*map(vector_of, memories)])
    weights, likeness = (
        np.array([memory.importance for memory in memories]),
        np.zeros(len(memories)),
    )
    picked: list[int] = []
    for _ in range(_MOST_READ):
        worth = weights * (1 - likeness)
        worth[picked] = -1
        picked.append(int(worth.argmax()))
        likeness = np.maximum(likeness, vectors @ vectors[picked[-1]])
    return [memories[position] for position in sorted(picked)]


async def conclude(
    scope: Scope, seeking: str, name: str, memories: Sequence[Remembered]
) -> list[Conclusion]:
    """Ask for facts or insights, as `seeking` says. Each can cite only the memories given."""
    numbers: Any = Literal[*range(1, len(memories) + 1)]
    least = 1 if seeking == "fact" else 2
    note_type: Any = create_model(
        "Note",
        lines=(list[numbers], Field(min_length=least, max_length=3)),
        text=(str, ...),
    )
    reply_type = create_model("Notes", notes=(list[note_type], Field(max_length=_MOST[seeking])))
    lines = "\n".join(f"{number}. {memory.text}" for number, memory in enumerate(memories, 1))
    asked = _PROMPTS[seeking].format(lines=lines, name=name, most=_MOST[seeking])
    try:
        reply: Any = await ask_typed(scope, _request(asked, 80 * _MOST[seeking]), reply_type)
    except Unanswered:
        return []
    except Overflow:
        if (middle := len(memories) // 2) < least:
            return []
        first = await conclude(scope / "first", seeking, name, memories[:middle])
        return first + await conclude(scope / "second", seeking, name, memories[middle:])
    return [
        Conclusion(
            one_line(note.text),
            tuple(memories[number - 1].id for number in sorted(set(note.lines))),
        )
        for note in reply.notes
        if one_line(note.text)
    ]


async def supersedes(scope: Scope, new: str, old: str) -> bool:
    """Ask whether a new fact makes an old one out of date."""

    async def choose(scope: Scope, order: Sequence[str]) -> Choice:
        asked = format_choice_prompt(_PROMPTS["compare"].format(old=old, new=new), order)
        return await ask_choice(scope, _request(asked, 1, tuple(order)))

    try:
        choice = await choose_in_both_orders(
            scope, (_PROMPTS["replaces"], _PROMPTS["adds"]), choose
        )
    except Unanswered:
        return False
    return choice.probabilities[0] > _SURE


async def caption(scope: Scope, image: Image) -> str:
    """Describe an image once for the whole run, so that it is remembered like a text."""

    @contextlib.asynccontextmanager
    async def described() -> AsyncIterator[str]:
        request = Request(messages=(Message("user", _PROMPTS["look"], (image,)),), temperature=0)
        yield await ask_text(replace(scope, path=("images",)), request, one_line)

    return await scope.context.shared(digest(image.digest, scope.model.profile.name), described)


def _request(asked: str, tokens: int, options: tuple[str, ...] = ()) -> Request:
    messages = Message("system", _PROMPTS["system"]), Message("user", asked)
    return Request(
        messages=messages, max_tokens=tokens, temperature=0, options=options, shrinkable=not options
    )
