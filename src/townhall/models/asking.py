"""Get a usable answer: check each reply, and ask again saying what was wrong with it.

Every attempt has a path of its own, so rejected replies are journaled and a replay takes the
same course.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from townhall.core.errors import Unanswered
from townhall.core.model import LABELS, Choice, Reply, Request, altered
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope

T = TypeVar("T")
Typed = TypeVar("Typed", bound=BaseModel)

ATTEMPTS = 5
"""If one reply in twenty is damaged, one answer in three million is still missing after these."""

_AGAIN = load_prompts(__package__, "again")
CHOICE_LEAD = load_prompts(__package__, "choose")["lead"]
_REFUSED = "The model or its provider's filter refused."


class Rejected(Exception):
    """Raised by a reader. The message ends the sentence "Your last reply ..." to the model."""


async def ask_text(
    scope: Scope, request: Request, read: Callable[[str], T], attempts: int = ATTEMPTS
) -> T:
    """Give what `read` makes of the first whole reply that it does not reject."""
    return await ask_reply(scope, request, lambda reply: read(reply.text.strip()), attempts)


async def ask_reply(
    scope: Scope, request: Request, read: Callable[[Reply], T], attempts: int = ATTEMPTS
) -> T:
    """Do as `ask_text` does, where the reply may be calls to tools."""
    asked, max_tokens = request, request.max_tokens
    for attempt in range(1, attempts + 1):
        reply = await (scope / f"attempt {attempt}").complete(asked)
        if reply.finish == "refused":
            raise Unanswered(_REFUSED)
        try:
            if reply.finish == "cut off":
                max_tokens += request.max_tokens // 2
                raise Rejected(_AGAIN["cut_off"])
            if not (reply.calls or reply.text.removeprefix(request.lead).strip()):
                raise Rejected(_AGAIN["empty"])
            return read(reply)
        except Rejected as rejection:
            fault = str(rejection)
            asked = replace(_again(request, fault), max_tokens=max_tokens)
    last = re.split(r"[.:] ", fault)[0]
    raise Unanswered(f"No usable reply in {attempts} tries: the last {last}.")


async def ask_typed(scope: Scope, request: Request, kind: type[Typed]) -> Typed:
    """Give a reply as an instance of `kind`, constraining the model to its schema."""

    def read(text: str) -> Typed:
        try:
            # Where nothing constrains them, models wrap JSON in a code fence or a sentence.
            return kind.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError as invalid:
            errors = (f"{'.'.join(map(str, e['loc']))} {e['msg']}" for e in invalid.errors()[:3])
            raise Rejected(_AGAIN["off_schema"].format(error="; ".join(errors).strip())) from None

    return await ask_text(scope, replace(request, schema=kind.model_json_schema()), read)


async def ask_choice(scope: Scope, request: Request) -> Choice:
    """Give a probability for each of the request's options."""
    asked = request = altered(request, max_tokens=1, temperature=1.0, lead=CHOICE_LEAD)
    for attempt in range(1, ATTEMPTS + 1):
        choice = await (scope / f"attempt {attempt}").choose(asked)
        if choice.finish == "refused":
            raise Unanswered(_REFUSED)
        if choice.probabilities:
            return choice
        # Probabilities say more than one draw does, so they get three tries first.
        asked = replace(_again(request, _AGAIN["no_option"]), draw=attempt >= 3)
    raise Unanswered(f"No usable reply in {ATTEMPTS} tries: none named an option.")


async def both_ways(
    scope: Scope,
    options: Sequence[str],
    choose: Callable[[Scope, Sequence[str]], Awaitable[Choice]],
) -> Choice:
    """Average two opposite orders, for a single decision that matters."""
    first = await choose(scope / "order 1", options)
    second = await choose(scope / "order 2", options[::-1])
    pairs = zip(first.probabilities, second.probabilities[::-1], strict=True)
    return replace(second, probabilities=tuple(round((a + b) / 2, 6) for a, b in pairs))


async def in_stages(
    scope: Scope,
    options: Sequence[str],
    choose: Callable[[Scope, Sequence[str]], Awaitable[Choice]],
) -> Choice:
    """Choose among more options than there are letters: in heats, then among their winners.

    An option keeps its odds against the winner of its heat.
    """
    if len(options) <= len(LABELS):
        return await choose(scope, options)
    number = -(-len(options) // len(LABELS))
    edges = [len(options) * index // number for index in range(number + 1)]
    heats, winners = [], []
    for index in range(number):
        heat = options[edges[index] : edges[index + 1]]
        heats.append((await choose(scope / f"heat {index + 1}", heat)).probabilities)
        winners.append(heat[heats[-1].index(max(heats[-1]))])
    final = await in_stages(scope / "final", winners, choose)
    odds = [
        share * probability / max(heat)
        for heat, share in zip(heats, final.probabilities, strict=True)
        for probability in heat
    ]
    total = sum(odds)
    return replace(final, probabilities=tuple(odd / total for odd in odds))


def _again(request: Request, fault: str) -> Request:
    """Say what was wrong without showing the bad reply, which a small model would copy."""
    *earlier, last = request.messages
    note = _AGAIN["frame"].format(fault=fault)
    return replace(request, messages=(*earlier, replace(last, text=last.text + note)))
