"""The prompt of an agent that a model plays, kept within the model's context window."""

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
    copy_with,
    estimate_tokens,
    estimate_tool_tokens,
    format_choice_prompt,
)
from townhall.core.scope import Scope
from townhall.memory import Memory
from townhall.memory.long_term import LongTermMemory
from townhall.memory.wording import format_memories
from townhall.models.asking import ask_choice, choose_in_stages
from townhall.models.window import USUAL_LIMIT, is_long

T = TypeVar("T")
_TOOL_INTRO_TOKENS, _TOOL_TOKENS_PER_MESSAGE = 120, 14
"""Tokens that tell a model how to call tools: once, and with each message."""
_RECALL_SHARE = 1 / 3
"""The largest share of the window that recalled memories may take."""
_NO_LIMIT = 1 << 30
_LONG_MESSAGES = 5
"""With no known window, a history may always be this many times as long as its longest message."""


class Context:
    """Builds an agent's requests from its system prompt, its history and what it recalls.

    `long_term` is its own long-term memory, which also stores what it hears and says. It recalls
    from that and from `shared_memories`, such as a library of skills. With `reply_share`, no reply
    may take more than that share of the window.
    """

    def __init__(
        self,
        system: str,
        model: str | Model | None = None,
        reply_share: float | None = None,
        long_term: LongTermMemory | None = None,
        shared_memories: Sequence[LongTermMemory] = (),
    ) -> None:
        self.history = Memory()
        self.images: tuple[Image, ...] = ()
        """The images that are attached to every request."""
        self.model = model
        self.long_term = long_term
        self.question = ""
        """The latest task or moderator's question. If there is none, the last message heard."""
        self.system = system
        self._reply_share = reply_share
        self._window: int | None = None
        self._history_limit = USUAL_LIMIT
        self._memories = [*filter(None, [long_term]), *shared_memories]
        self._window_limit = min(
            (memory.settings.window or _NO_LIMIT for memory in self._memories), default=None
        )
        self._recalled = ""
        self._recall_topics: list[str] = []
        """What to recall by: any moderator's question since it last spoke, and the last message."""
        self._has_task = self.is_fork = False

    def fork(self) -> "Context":
        """Return a copy for trying things out. It recalls nothing new and stores no memories."""
        fork = copy.copy(self)
        fork.history, fork.is_fork = self.history.fork(), True
        return fork

    @property
    def has_results(self) -> bool:
        """Whether the history ends with the results of tool calls."""
        return self.history.ends_in_results

    def hear(self, said: Said) -> None:
        """Store a message in long-term memory, and update the question and what to recall by."""
        if isinstance(said, Direction) and self.question:
            return
        if said.role == "moderator" or not self._has_task:
            self.question, self._has_task = said.text, said.role == "moderator"
        is_asked = (
            self._has_task and self.question in self._recall_topics[:1] and said.role != "moderator"
        )
        self._recall_topics = [self.question, said.text] if is_asked else [said.text]
        if self.long_term:
            self.long_term.notice(said.speaker, said.text)

    def note(self, source: str, text: str) -> None:
        """Store the agent's words or a tool's result in long-term memory, and reset recall."""
        self._recall_topics = []
        if self.long_term and not self.is_fork:
            self.long_term.notice(source, text)

    def amend(self, was: str, text: str) -> bool:
        """Replace its latest words, `was`, with `text`, in the history and in long-term memory.

        Return False if the history's latest words are not `was`.
        """
        if self.long_term:
            self.long_term.amend(was, text)
        return self.history.amend(was, text)

    async def rest(self, scope: Scope) -> None:
        """Let the long-term memory consolidate what happened, and clear the history."""
        if self.long_term:
            await self.long_term.rest(scope.on(self.model))
        self.history.forget()
        self._recall_topics, self._recalled = [], ""

    async def learn(self, scope: Scope, lesson: str, task: str) -> None:
        """Store a lesson from a task in the long-term memory, if there is one."""
        if self.long_term:
            await self.long_term.learn(scope.on(self.model), "lesson", lesson, task)

    async def choose(
        self, scope: Scope, question: str, options: Sequence[str], about: str | None = None
    ) -> Choice:
        """Return the probability of each option. It recalls by `about`, or else by the question."""
        about = question if about is None else about

        async def ask_among(scope: Scope, options: Sequence[str]) -> Choice:
            request = Request(messages=(), options=tuple(options), max_tokens=1)
            return await self.ask(
                scope, request, format_choice_prompt(question, options), ask_choice, about
            )

        return await choose_in_stages(scope, options, ask_among)

    async def prepare(self, scope: Scope, cue: str, about: str = "") -> None:
        """Recall memories about `about`, or else about what was just heard, or else the cue."""
        own_scope = scope.on(self.model)
        self._window = self._window or own_scope.model.profile.window
        if self.is_fork or not (self._memories and self._window_limit):
            return
        window = min(self._window or self._window_limit, self._window_limit)
        self._window = window if window < _NO_LIMIT else None
        if self.long_term and self.long_term.episodic:  # What is let go of here can be recalled.
            self.history.shed(int(window * _RECALL_SHARE))
        if query := about or " ".join(self._recall_topics) or cue:
            known, recalled = self.history.text, []
            for memory in self._memories:
                # What agents share is embedded by the run's model, whichever of them reads it.
                recall_scope = (
                    own_scope if memory is self.long_term else scope
                ) / f"memory of {memory.store.owner}"
                recalled += await memory.recall(recall_scope, query, known)
            self._recalled = format_memories(recalled, int(window * _RECALL_SHARE))

    async def ask(
        self,
        scope: Scope,
        request: Request,
        cue: str,
        ask: Callable[[Scope, Request], Awaitable[T]],
        about: str = "",
    ) -> T:
        """Call `ask` with the request, filled with as much of the history as fits the window.

        Each agent learns the window from an `Overflow` of its own, which the journal keeps, so its
        prompts do not depend on whose call came back first. Only the first overflow comes from the
        server: see `models/window.py`.
        """
        await self.prepare(scope, cue, about)
        scope = scope.on(self.model)
        tool_tokens = (
            estimate_tool_tokens(request.tools) + _TOOL_INTRO_TOKENS if request.tools else 0
        )
        steps = itertools.count(1)
        while True:
            if self._window and self._reply_share:
                reply_limit = max(int(self._window * self._reply_share), 1)
                request = copy_with(request, max_tokens=min(request.max_tokens, reply_limit))
            messages = self.history.messages(self.system, cue, self._recalled)
            if self.images:
                messages = *messages[:-1], copy_with(messages[-1], images=self.images)
            reserved = request.max_tokens + 30  # For the reply, and the note that a re-ask adds.
            if tool_tokens:
                reserved += tool_tokens + _TOOL_TOKENS_PER_MESSAGE * len(messages)
            shrinkable = not self.history.is_empty or bool(self._recalled)
            size = estimate_tokens(messages) + reserved if shrinkable and self._window else 0
            if self._window and size > self._window:
                room = self._window - size + self.history.size
                if room <= 0 and self._recalled:
                    self._recalled = ""
                else:
                    await self.history.condense(scope / f"condense {next(steps)}", room)
                continue
            asked = copy_with(request, messages=messages, shrinkable=shrinkable)
            try:
                return await ask(
                    scope, copy_with(asked, keep_whole=not self._is_history_too_long(asked))
                )
            except Overflow as overflow:
                if not shrinkable:
                    raise
                if overflow.assumed:
                    await self.history.condense(
                        scope / f"condense {next(steps)}", self._history_limit
                    )
                    continue
                size = estimate_tokens(messages) + reserved
                # The server may count tokens differently, so go below what just failed.
                self._window = min(overflow.window or size, (size - reserved) * 9 // 10 + reserved)

    def _is_history_too_long(self, request: Request) -> bool:
        """With no known window, say whether the history has outgrown the usual limit.

        One long message, such as a pasted document, raises the limit instead of being cut.
        """
        if self._window or not is_long(request) or self.history.size <= self._history_limit:
            return False
        texts = ("".join((episode.text, *episode.results)) for episode in self.history.episodes)
        longest = estimate_tokens([Message("user", max(texts, key=len, default=""))])
        self._history_limit = max(self._history_limit, _LONG_MESSAGES * longest)
        return self.history.size > self._history_limit
