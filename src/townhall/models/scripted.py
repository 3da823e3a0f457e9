"""A model played by a plain function, for tests: ours and yours."""

import hashlib
import inspect
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from townhall.core.errors import InputError
from townhall.core.model import (
    Call,
    Choice,
    Embedding,
    Model,
    Reply,
    Request,
    Texts,
    Usage,
    estimate_tokens,
)


class ScriptedModel(Model):
    """Answers each request with whatever `script` returns for it. The script may be async.

    Where `request.options` is set, return one of them, or a mapping from options to odds.
    Otherwise return the reply's text, a dict if `request.schema` is set, or a `Call` or a list of
    them if `request.tools` are. A run reuses results by the model's `name`, so give another script
    another name, or another folder.

    It proves a program's logic. It says nothing about what a real model would answer.
    """

    def __init__(
        self, script: Callable[[Request], Any], *, name: str = "scripted", window: int | None = None
    ) -> None:
        if not callable(script):
            raise InputError("A script is a function that is given a request, and replies.")
        self._script = script
        super().__init__(name, window=window)
        self.requests: list[Request] = []
        """Every request to complete or choose, in the order that they came."""

    def reply_limit(self, request: Request) -> int:
        return request.max_tokens

    async def complete(self, request: Request) -> Reply:
        given = await self._play(request)
        if isinstance(given, Reply):
            return given
        calls = given if isinstance(given, list | tuple) and given else [given]
        if all(isinstance(call, Call) for call in calls):
            return Reply(text="", calls=tuple(calls), usage=_usage(request, 20 * len(calls)))
        text = given if isinstance(given, str) else json.dumps(given)
        return Reply(text=text, usage=_usage(request, min(len(text) // 4, request.max_tokens)))

    async def choose(self, request: Request) -> Choice:
        given = await self._play(request)
        odds_of = given if isinstance(given, Mapping) else {given: 1.0}
        odds = [float(odds_of.get(option, 0)) for option in request.options]
        total = sum(odds)
        probabilities = tuple(odd / total for odd in odds) if total else ()
        return Choice(probabilities=probabilities, usage=_usage(request, 1))

    async def embed(self, request: Texts) -> Embedding:
        """Hash each text's words into a unit vector, so that texts with shared words lie close."""
        return Embedding(vectors=tuple(_unit(_word_counts(text)) for text in request.texts))

    async def _play(self, request: Request) -> Any:
        self.requests.append(request)
        given = self._script(request)
        if (given := await given if inspect.isawaitable(given) else given) is None:
            raise InputError(f"The script returned None for {' / '.join(request.path)}.")
        return given


def _usage(request: Request, reply_tokens: int) -> Usage:
    return Usage(prompt_tokens=estimate_tokens(request.messages), reply_tokens=reply_tokens)


def _word_counts(text: str) -> list[float]:
    counts = [0.0] * 256
    for word in re.findall(r"\w+", text.casefold()) or [""]:
        counts[hashlib.blake2b(word.encode(), digest_size=1).digest()[0]] += 1
    return counts


def _unit(vector: Sequence[float]) -> tuple[float, ...]:
    length = math.hypot(*vector)
    return tuple(value / length for value in vector)
