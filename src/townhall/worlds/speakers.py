"""Ways to choose who speaks next. Each is given those who may, starting with whoever is due."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from townhall.agents.conditions import decide, recent
from townhall.core.errors import CallFailed, Unanswered
from townhall.core.events.talk import Said
from townhall.core.events.teams import Waiting
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import name_key, nearest
from townhall.core.users_code import consult, name_of
from townhall.tools.oversight import MOST_ASKINGS, OVERSEER, ask_person

_PROMPTS = load_prompts(__package__, "speakers")

Selector = Callable[[Scope, Sequence[Said], Sequence[str]], Awaitable[str | None]]
"""Gives a name, or None to end the conversation."""


async def in_turn(scope: Scope, messages: Sequence[Said], names: Sequence[str]) -> str:
    return names[0]


async def at_random(scope: Scope, messages: Sequence[Said], names: Sequence[str]) -> str:
    return scope.random().choice(names)


def by_model(about: Mapping[str, str]) -> Selector:
    members = "\n".join(
        _PROMPTS["member"].format(name=name, about=it).removesuffix(": ")
        for name, it in about.items()
    )

    async def select(scope: Scope, messages: Sequence[Said], names: Sequence[str]) -> str:
        if len(names) == 1:
            return names[0]
        question = _PROMPTS["question"].format(members=members, lines=recent(scope, messages, 2))
        try:
            odds = await decide(scope, question, names)
        except Unanswered:
            return names[0]
        return names[odds.index(max(odds))]

    return select


async def by_person(scope: Scope, messages: Sequence[Said], names: Sequence[str]) -> str | None:
    text = asked = _PROMPTS["asked"].format(lines=recent(scope, messages, 1))
    known = {name_key(name): name for name in names} | {"": names[0], "exit": None}
    for _ in range(MOST_ASKINGS if len(names) > 1 else 0):
        scope /= "speaker"
        question = Waiting(id="", who=OVERSEER, text=text, options=tuple(names))
        if (answer := name_key(await ask_person(scope, question))) in known:
            return known[answer]
        text = f"{nearest(answer, names)}\n{asked}"
    return names[0]


def by_function(function: Callable[..., Any], everyone: Sequence[str]) -> Selector:
    async def select(scope: Scope, messages: Sequence[Said], names: Sequence[str]) -> str | None:
        if scope.context.mode == "rehearsal":
            return names[0]
        name = await consult(scope, function, messages, names)
        if name is not None and name not in everyone:
            hint = nearest(str(name), everyone)
            raise CallFailed(f"{name_of(function)} chose {name!r}, who is not in the team. {hint}")
        return None if name is None else str(name)

    return select
