"""Whether something is so of a conversation: by its words, a function, or the model."""

import functools
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from townhall.core.errors import Unanswered
from townhall.core.events.talk import Said
from townhall.core.model import Choice, Message, Request, lettered
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped
from townhall.core.users_code import consult
from townhall.models.asking import ask_choice, both_ways, in_stages

_PROMPTS = load_prompts(__package__, "judge")

Condition = Callable[[Scope, Sequence[Said]], Awaitable[bool]]


def says(words: str) -> Condition:
    """Hold when the last message has these words, in this letter case."""
    before, after = (r"(?<![A-Za-z])" * words[0].isalpha(), r"(?![A-Za-z])" * words[-1].isalpha())
    pattern = re.compile(before + re.escape(words) + after)

    async def holds(scope: Scope, messages: Sequence[Said]) -> bool:
        return bool(messages and pattern.search(messages[-1].text))

    return holds


def predicate(function: Callable[..., Any]) -> Condition:
    async def holds(scope: Scope, messages: Sequence[Said]) -> bool:
        return bool(await consult(scope, function, messages))

    return holds


def judged(condition: str) -> Condition:
    """Ask the model. It reads the last two messages only, for it judges a long text poorly."""

    async def holds(scope: Scope, messages: Sequence[Said]) -> bool:
        lines = recent(scope, messages, 2)
        return await is_so(scope, _PROMPTS["condition"].format(lines=lines, condition=condition))

    return holds


def recent(scope: Scope, messages: Sequence[Said], number: int) -> str:
    """Write the last messages out, in a small part of the model's window."""
    each = min(scope.model.profile.window or 2000, 4000) // (2 * number)
    lines = (
        _PROMPTS["line"].format(speaker=it.speaker, text=clipped(it.text, each))
        for it in messages[-number:]
    )
    return "\n".join(lines)


async def is_so(scope: Scope, question: str) -> bool:
    """A question that the model will not answer, or is evenly split on, is not so."""
    try:
        yes, no = await decide(scope, question, (_PROMPTS["true"], _PROMPTS["false"]))
    except Unanswered:
        return False
    return yes > no


async def leaning(scope: Scope, question: str) -> float:
    """Give the chance of a yes in one call. It favours one side, so use it only to rank."""
    try:
        choice = await _among(question, scope, (_PROMPTS["true"], _PROMPTS["false"]))
    except Unanswered:
        return 0
    return choice.probabilities[0]


async def _among(question: str, scope: Scope, options: Sequence[str]) -> Choice:
    messages = Message("system", _PROMPTS["system"]), Message("user", lettered(question, options))
    return await ask_choice(scope, Request(messages=messages, options=tuple(options)))


async def decide(scope: Scope, question: str, options: Sequence[str]) -> tuple[float, ...]:
    """Give each option's probability, by someone who takes no part."""
    among = functools.partial(_among, question)
    choice = await both_ways(scope, options, lambda at, order: in_stages(at, order, among))
    return choice.probabilities
