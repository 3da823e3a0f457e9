"""A plain function as an agent, or in the place of another agent's reply."""

import asyncio
import functools
import inspect
import itertools
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from townhall.agents.assistant import Toolset
from townhall.agents.conditions import Condition
from townhall.agents.listener import Listener
from townhall.core.agent import Agent, Say
from townhall.core.errors import CallFailed, Unanswered
from townhall.core.events.base import Event
from townhall.core.events.talk import Said
from townhall.core.model import Call
from townhall.core.scope import Scope
from townhall.core.text import nearest
from townhall.core.tool import Tool, ToolError
from townhall.core.users_code import call, consult, guarded, without_keys
from townhall.tools.calling import use
from townhall.tools.desk import desk_of
from townhall.tools.functions import as_text


class FunctionAgent(Listener):
    """Calls `function(messages)`, and journals the reply so that it is called once.

    One that has tools takes them as further parameters, by name. Its calls are what is
    journaled then, and a resumed run plays the function again.
    """

    def __init__(
        self, name: str, function: Callable[..., Any], version: str, tools: Toolset | None = None
    ) -> None:
        super().__init__(name)
        self._function = function
        self._version = version
        self._tools = tools
        self._heard = 0, ""

    async def act(self, scope: Scope, cue: str = "") -> str:
        return self._said(await self.reply(scope, self._prompted(cue)))

    async def reply(self, scope: Scope, messages: Sequence[Said]) -> Say:
        if self._tools:
            given = self._lent(scope, await self._tools(scope))
            try:
                return _spoken(await guarded(scope, self._function, messages, **given))
            except CallFailed as failure:
                if isinstance(failure.__cause__, ToolError):  # Running again would meet it again.
                    raise Unanswered(str(failure)) from None
                raise
        if scope.context.mode == "rehearsal":
            return Say("(A function's reply.)")
        # The hash is carried forward, so that a turn costs the same however long the talk is.
        count, history = self._heard
        history = scope.key(history, [(it.speaker, it.text) for it in messages[count:]]).hex()
        self._heard = len(self.messages), history
        key = desk_of(scope).key(scope, "function", self._version, history)
        if (stored := scope.context.stored(key)) is None:
            scope.must_be_live()
            work = functools.wraps(self._function)(lambda: call(self._function, messages))
            say = _spoken(await consult(scope, work))
            stored = json.dumps({"text": say, **vars(say)})
            await scope.context.store(key, scope.path, stored)
        return Say(**json.loads(stored))

    def _lent(
        self, scope: Scope, tools: Sequence[Tool]
    ) -> dict[str, Callable[..., Awaitable[str]]]:
        """They run one at a time, in the order that they are awaited."""
        numbers, turn = itertools.count(1), asyncio.Lock()

        def lend(tool: Tool) -> Callable[..., Awaitable[str]]:
            async def using(*values: object, **named: object) -> str:
                arguments = dict(zip(tool.offer.parameters.get("properties", ()), values)) | named  # noqa: B905
                async with turn:
                    at = scope / f"step {next(numbers)}"
                    (used,) = await use(at, self.name, tools, [Call(tool.name, arguments)])
                if used.outcome != "ok":
                    raise ToolError(used.result)
                return used.result

            return using

        known = {tool.name.lower().replace("-", "_"): tool for tool in tools}
        _, *wanted = inspect.signature(self._function).parameters.values()
        for it in wanted:
            if it.name.lower() not in known and it.default is it.empty:
                hint = nearest(it.name, known)
                raise CallFailed(f"{self.name} has no tool for its parameter {it.name}. {hint}")
        return {it.name: lend(known[it.name.lower()]) for it in wanted if it.name.lower() in known}


def _spoken(given: object) -> Say:
    more = json.loads(as_text(vars(given))) if isinstance(given, Say) else {}
    if not isinstance(more.get("result") or {}, dict):
        more["result"] = {"value": more["result"]}
    return Say(without_keys(as_text(given)), **more)


class TakenOver:
    """An agent for whom a function replies when its condition holds, unless that gives None."""

    def __init__(
        self, agent: Agent, rules: Sequence[tuple[Condition | None, FunctionAgent]]
    ) -> None:
        self.name = agent.name
        self._agent = agent
        self._rules = rules

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)

    def listen(self, event: Event) -> None:
        for agent in (self._agent, *(function for _, function in self._rules)):
            agent.listen(event)

    def adopt(self, goal: str) -> None:
        for agent in (self._agent, *(function for _, function in self._rules)):
            agent.adopt(goal)

    async def act(self, scope: Scope, cue: str = "") -> str:
        for number, (condition, function) in enumerate(self._rules, 1):
            at, messages = scope / f"takeover {number}", function.messages
            if (not condition or await condition(at, messages)) and (
                say := await function.reply(at, messages)
            ):
                self.listen(Said(speaker=self.name, text=str(say), role="agent"))
                return say
        text = await self._agent.act(scope, cue)
        for _, function in self._rules if text else ():
            function.listen(Said(speaker=self.name, text=str(text), role="agent"))
        return text
