"""What a model-played agent puts before its model, kept within the model's window."""

import copy
import itertools
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from townhall.agents.listener import Direction
from townhall.core.errors import Overflow
from townhall.core.events.talk import Said
from townhall.core.model import (
    Choice,
    Image,
    Message,
    Model,
    Request,
    altered,
    estimate_tokens,
    lettered,
    offer_tokens,
)
from townhall.core.scope import Scope
from townhall.memory import Memory
from townhall.memory.long_term import LongTermMemory
from townhall.memory.wording import worded
from townhall.models.asking import ask_choice, in_stages
from townhall.models.window import USUAL_LIMIT, is_long

T = TypeVar("T")
_TOOL_FRAME, _TOOL_TURN = 120, 14
"""Tokens that tell a model how to call tools: once, and with each message."""
_RECALL_SHARE = 1 / 3
"""Of the window, at most."""
_LONG_MESSAGES = 5
"""With no known window, a history may always be this many times as long as its longest message."""


class Context:
    """With `reply_share`, no reply may take more than that part of the window.

    It recalls from its own `mind`, which also takes in what it hears and says, and from `others`.
    """

    def __init__(
        self,
        system: str,
        model: str | Model | None = None,
        reply_share: float | None = None,
        mind: LongTermMemory | None = None,
        others: Sequence[LongTermMemory] = (),
    ) -> None:
        self.memory = Memory()
        self.images: tuple[Image, ...] = ()
        """Shown with all that is asked."""
        self.model = model
        self.mind = mind
        self.question = ""
        """The latest task or moderator's question, or failing those the last that was heard."""
        self.system = system
        self._reply_share = reply_share
        self._window: int | None = None
        self._history_limit = USUAL_LIMIT
        self._minds = [*filter(None, [mind]), *others]
        self._budget = min((it.settings.window or 1 << 30 for it in self._minds), default=None)
        self._recalled = ""
        self._news: list[str] = []
        """Since it last spoke: any question from a moderator, and the latest words."""
        self._has_task = self.is_fork = False

    def fork(self) -> "Context":
        """Give one to try things in. It keeps what was recalled, and notices nothing."""
        fork = copy.copy(self)
        fork.memory, fork.is_fork = self.memory.fork(), True
        return fork

    @property
    def has_results(self) -> bool:
        return self.memory.ends_in_results

    def hear(self, said: Said) -> None:
        if isinstance(said, Direction) and self.question:
            return
        if said.role == "moderator" or not self._has_task:
            self.question, self._has_task = said.text, said.role == "moderator"
        is_asked = self._has_task and self.question in self._news[:1] and said.role != "moderator"
        self._news = [self.question, said.text] if is_asked else [said.text]
        if self.mind:
            self.mind.notice(said.speaker, said.text)

    def note(self, source: str, text: str) -> None:
        """Put its own words, or what a tool gave, in its long-term memory."""
        self._news = []
        if self.mind and not self.is_fork:
            self.mind.notice(source, text)

    def amend(self, was: str, text: str) -> bool:
        """Put other words in the place of its latest. False if it does not hold those."""
        if self.mind:
            self.mind.amend(was, text)
        return self.memory.amend(was, text)

    async def rest(self, scope: Scope) -> None:
        if self.mind:
            await self.mind.rest(scope.on(self.model))
        self.memory.forget()
        self._news, self._recalled = [], ""

    async def learn(self, scope: Scope, lesson: str, task: str) -> None:
        if self.mind:
            await self.mind.learn(scope.on(self.model), "lesson", lesson, task)

    async def choose(
        self, scope: Scope, question: str, options: Sequence[str], about: str | None = None
    ) -> Choice:
        about = question if about is None else about

        async def among(scope: Scope, options: Sequence[str]) -> Choice:
            request = Request(messages=(), options=tuple(options), max_tokens=1)
            return await self.ask(scope, request, lettered(question, options), ask_choice, about)

        return await in_stages(scope, options, among)

    async def prepare(self, scope: Scope, cue: str, about: str = "") -> None:
        """Recall what bears on `about`, or on what was just heard, or else on the cue."""
        own = scope.on(self.model)
        self._window = self._window or own.model.profile.window
        if self.is_fork or not (self._minds and self._budget):
            return
        window = min(self._window or self._budget, self._budget)
        self._window = window if window < 1 << 30 else None
        if self.mind and self.mind.episodic:  # What is let go of here can be recalled.
            self.memory.shed(int(window * _RECALL_SHARE))
        if query := about or " ".join(self._news) or cue:
            known, found = self.memory.text, []
            for mind in self._minds:
                # What agents share is embedded by the run's model, whichever of them reads it.
                at = (own if mind is self.mind else scope) / f"memory of {mind.store.owner}"
                found += await mind.recall(at, query, known)
            self._recalled = worded(found, int(window * _RECALL_SHARE))

    async def ask(
        self,
        scope: Scope,
        request: Request,
        cue: str,
        ask: Callable[[Scope, Request], Awaitable[T]],
        about: str = "",
    ) -> T:
        """Ask with as much history as fits, learning the window from any refusal.

        Each agent learns the window from an `Overflow` of its own, which the journal keeps, so its
        prompts do not depend on whose call came back first. Only the first comes from the server:
        see `models/window.py`.
        """
        await self.prepare(scope, cue, about)
        scope = scope.on(self.model)
        tools = offer_tokens(request.tools) + _TOOL_FRAME if request.tools else 0
        steps = itertools.count(1)
        while True:
            if self._window and self._reply_share:
                most = max(int(self._window * self._reply_share), 1)
                request = altered(request, max_tokens=min(request.max_tokens, most))
            messages = self.memory.messages(self.system, cue, self._recalled)
            if self.images:
                messages = *messages[:-1], altered(messages[-1], images=self.images)
            spare = request.max_tokens + 30  # For the reply, and the note that a re-ask adds.
            spare += tools and tools + _TOOL_TURN * len(messages)
            shrinkable = not self.memory.is_empty or bool(self._recalled)
            if (
                shrinkable
                and self._window
                and (size := estimate_tokens(messages) + spare) > self._window
            ):
                if (room := self._window - size + self.memory.size) <= 0 and self._recalled:
                    self._recalled = ""
                else:
                    await self.memory.condense(scope / f"condense {next(steps)}", room)
                continue
            asked = altered(request, messages=messages, shrinkable=shrinkable)
            try:
                return await ask(scope, altered(asked, keep_whole=not self._has_too_much(asked)))
            except Overflow as overflow:
                if not shrinkable:
                    raise
                if overflow.assumed:
                    await self.memory.condense(
                        scope / f"condense {next(steps)}", self._history_limit
                    )
                    continue
                size = estimate_tokens(messages) + spare
                # The server may count tokens differently, so go below what just failed.
                self._window = min(overflow.window or size, (size - spare) * 9 // 10 + spare)

    def _has_too_much(self, request: Request) -> bool:
        """With no known window, say whether the history has outgrown the usual limit.

        One long message, such as a pasted document, raises the limit instead of being cut.
        """
        if self._window or not is_long(request) or self.memory.size <= self._history_limit:
            return False
        texts = ("".join((episode.text, *episode.results)) for episode in self.memory.episodes)
        longest = estimate_tokens([Message("user", max(texts, key=len, default=""))])
        self._history_limit = max(self._history_limit, _LONG_MESSAGES * longest)
        return self.memory.size > self._history_limit
