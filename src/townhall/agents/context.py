"""What a model-played agent puts before its model, kept within the model's window."""

import itertools
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from townhall.core.errors import Overflow
from townhall.core.model import Choice, Image, Model, Request, estimate_tokens, lettered
from townhall.core.scope import Scope
from townhall.memory import Memory
from townhall.models.asking import ask_choice, in_stages

T = TypeVar("T")
_TOOL_FRAME, _TOOL_TURN = 120, 14
"""Tokens that tell a model how to call tools: once, and with each message."""


class Context:
    """With `reply_share`, no reply may take more than that part of the window."""

    def __init__(
        self, system: str, model: str | Model | None = None, reply_share: float | None = None
    ) -> None:
        self.memory = Memory()
        self.images: tuple[Image, ...] = ()
        """Shown with all that is asked."""
        self._system = system
        self._model = model
        self._reply_share = reply_share
        self._window: int | None = None

    async def choose(self, scope: Scope, question: str, options: Sequence[str]) -> Choice:
        async def among(scope: Scope, options: Sequence[str]) -> Choice:
            request = Request(messages=(), options=tuple(options), max_tokens=1)
            return await self.ask(scope, request, lettered(question, options), ask_choice)

        return await in_stages(scope, options, among)

    async def ask(
        self,
        scope: Scope,
        request: Request,
        cue: str,
        ask: Callable[[Scope, Request], Awaitable[T]],
    ) -> T:
        """Ask with as much history as fits, learning the window from any refusal.

        Each agent learns the window alone. Sharing it would make one's prompts depend on whose
        call came back first.
        """
        scope = scope.on(self._model)
        self._window = self._window or scope.model.profile.window
        offers = ([it.name, it.description, it.parameters] for it in request.tools)
        tools = len(json.dumps(list(offers))) // 3 + _TOOL_FRAME if request.tools else 0
        steps = itertools.count(1)
        while True:
            if self._window and self._reply_share:
                most = max(int(self._window * self._reply_share), 1)
                request = replace(request, max_tokens=min(request.max_tokens, most))
            *earlier, last = self.memory.messages(self._system, cue)
            messages = *earlier, replace(last, images=self.images)
            spare = request.max_tokens + 30  # For the reply, and the note that a re-ask adds.
            spare += tools and tools + _TOOL_TURN * len(messages)
            size, shrinkable = estimate_tokens(messages) + spare, self.memory.size > 0
            if shrinkable and self._window and size > self._window:
                room = self._window - size + self.memory.size
                await self.memory.condense(scope / f"condense {next(steps)}", room)
                continue
            try:
                return await ask(scope, replace(request, messages=messages, shrinkable=shrinkable))
            except Overflow as overflow:
                if not shrinkable:
                    raise
                # The server may count tokens differently, so go below what just failed.
                self._window = min(overflow.window or size, (size - spare) * 9 // 10 + spare)
