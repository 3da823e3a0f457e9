"""An agent that a model plays in a role, with tools."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from townhall.agents.blocks import program, rewritten
from townhall.agents.context import Context
from townhall.agents.listener import Correction
from townhall.agents.speech import own_words
from townhall.agents.strategies.turn import Manner, Strategy, Turn, deliberate
from townhall.agents.toolbox import FINISH, SharedResults, Toolbox, handoff_name, result_of
from townhall.core.agent import Say
from townhall.core.events.base import Event
from townhall.core.events.common import Joined
from townhall.core.events.talk import Said
from townhall.core.events.teams import Used
from townhall.core.model import LABELS, Call, Choice, Model, Reply, Request, altered, spell_calls
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.core.tool import Tool
from townhall.memory import Episode
from townhall.memory.long_term import LongTermMemory
from townhall.models.asking import Rejected, ask_reply, ask_text, ask_typed, both_ways
from townhall.tools.calling import use
from townhall.tools.sandbox import Sandbox

__all__ = ["FINISH", "PROMPTS", "Assistant", "Part", "Toolset", "handoff_name"]

PROMPTS = load_prompts(__package__, "assistant")
_FENCE = "```"
_MOST_REPEATS = 3
"""Of the same calls with the same results."""
_ATTEMPTS = 3
"""Fewer than elsewhere, because these replies are long."""
_VARIED = 0.8
_NOTED = 600
"""Characters of a tool's result that enter long-term memory."""
_FEW_OPTIONS = len(LABELS) // 2
"""With more, reading their list costs more than writing the answer."""

Toolset = Callable[[Scope], Awaitable[Sequence[Tool]]]
"""Gives tools once there is a run, since a server must be asked for its own."""


@dataclass(frozen=True, kw_only=True)
class Part:
    """How an assistant is to play."""

    name: str
    system: str
    tools: Toolset
    request: Request
    """Holds its temperature and the length of its replies."""
    model: str | Model | None
    max_steps: int
    handoffs: Mapping[str, str] = field(default_factory=dict)
    """Whom it may hand over to, with what each is for."""
    options: tuple[str, ...] = ()
    result: type[BaseModel] | None = None
    writes: str = ""
    """A language, if its replies are to be a block of code and nothing else."""
    reads_all: bool = True
    relays: bool = False
    """Whether what its tools give is its reply, with no further call to the model."""
    strategies: Sequence[Strategy] = ()
    sandbox: Sandbox = field(default_factory=Sandbox)
    mind: LongTermMemory | None = None
    skills: LongTermMemory | None = None


class Assistant:
    def __init__(self, part: Part) -> None:
        self.name = part.name
        self._part = part
        self._context = Context(
            part.system, part.model, 1 / 4, part.mind, [*filter(None, [part.skills])]
        )
        self._box = Toolbox(handoffs=part.handoffs, result=part.result, relays=part.relays)
        self._others: dict[str, None] = {}
        self._offered: tuple[str, ...] = ()
        self._has_news = self._has_task = False
        self._heard = ""
        """The latest message, until tools have been found for it."""

    def listen(self, event: Event) -> None:
        if isinstance(event, Joined):
            self._others[event.name] = None
        elif isinstance(event, Said) and event.speaker == self.name:  # Someone spoke for it.
            if not (isinstance(event, Correction) and self._context.amend(event.was, event.text)):
                self._keep("", event.text)
        elif isinstance(event, Said):
            self._hear(event)

    def _hear(self, said: Said) -> None:
        self._offered = said.options if said.to in ("", self.name) else ()
        form = "addressed" if said.to not in ("", self.name) else "heard"
        text = f"{said.findings}\n{said.text}" if said.findings else said.text
        heard = PROMPTS[form].format(speaker=said.speaker, text=text, to=said.to)
        if not self._part.reads_all:
            self._context.memory.forget()
            self._context.memory.add(Episode("heard", text))
        elif said.role == "moderator" and not self._has_task:  # It is never condensed.
            self._context.memory.add(Episode("goal", said.text))
        else:
            self._context.memory.add(Episode("heard", heard))
        self._context.hear(said)
        self._has_news = self._has_task = True
        self._heard = said.text

    def adopt(self, goal: str) -> None:
        self._context.memory.pin(goal)
        self._heard = self._heard or goal
        self._has_news = self._has_news or not self._has_task

    async def act(self, scope: Scope, cue: str = "") -> str:
        """Use tools until there is something to say. Raises `Unanswered` if there never is."""
        part = self._part
        if not self._box.is_filled:
            self._box = self._box.filled(scope.on(part.model), await part.tools(scope))
        if self._box.catalogue and (asked := f"{self._heard} {cue}".strip()):
            # A small model seldom thinks of searching, so the first search is made for it.
            self._box, self._heard = await self._box.searched(scope / "tools", asked), ""
        if not part.strategies:
            return await self._speak(scope, cue, Manner())
        turn = Turn(
            agent=self,
            cue=cue,
            strategies=part.strategies,
            tools=self._box.offers(self._box.tools),
            in_turn=any(it.kind != "pure" for it in self._box.tools),
            sandbox=part.sandbox,
        )
        return await deliberate(scope, turn)

    async def _speak(self, scope: Scope, cue: str, manner: Manner) -> str:
        # Only a copy of the agent is ever asked to reply in another manner.
        if manner.varied:
            self._part = replace(self._part, request=self._request(manner))
        tools = self._box.tools
        if manner.stage != "whole":
            tools = self._box.signals if manner.stage == "ending" else self._box.own
        if manner.stage == "step":
            self._part, self._offered = replace(self._part, options=(), writes=""), ()
        if options := self._offered or self._part.options:
            return await self._pick(scope, cue, options)
        repeats = any(strategy.repeats for strategy in self._part.strategies)
        shared = SharedResults(manner.results if repeats else [], tools)
        rounds, earlier, failed = list[Episode](), list(manner.fired), list[Call]()
        external, done = {it.name for it in tools if it.kind == "external"}, list[Call]()
        request, turn = self._part.request, list[Used]()
        runs_python = any((it.name, it.kind) == ("python", "workspace") for it in tools)
        for step in range(1, self._part.max_steps + 1):
            at = scope / f"step {step}"
            if manner.pause:
                self._hold(cue)
                cue = await manner.pause(at, self)
            if step == 1 and manner.by_program and runs_python:
                reply = Reply(text="", calls=(await program(at, self._context, cue, request),))
            else:
                reply = await self._reply(at, cue, tools)
            if not reply.calls:
                return await self._last_words(at, cue, reply.text, manner, turn)
            # A small model often makes a call again in place of saying that it is done.
            if all(Call(it.tool, it.arguments) in done for it in reply.calls):
                break
            if not (calls := [c for c in reply.calls if Call(c.tool, c.arguments) not in earlier]):
                break
            if runs_python:
                asked = self._cue(cue)
                first = await rewritten(
                    at / "code", self._context, asked, request, calls[0], failed
                )
                calls = calls if first is calls[0] else [first]
            used = await use(at, self.name, shared.tools, calls)
            shared.note(used)
            failed = [Call(it.tool, it.arguments) for it in used if it.outcome == "failed"]
            self._remember(cue, episode := _episode(calls, used))
            for it in used:
                self._context.note(it.tool, shortened(it.result, _NOTED))
                self._box = self._box.after(it)
            if (ending := self._box.ending(used, turn)) is not None:
                return ending
            turn += used
            done = [
                Call(it.tool, it.arguments)
                for it in used
                if it.outcome == "ok" and it.tool in external
            ]
            manner.fired.extend(done)
            rounds.append(replace(episode, calls=()))
            cue = manner.reminder * all(it.outcome == "ok" for it in used)
            if rounds[-_MOST_REPEATS:].count(rounds[-1]) == _MOST_REPEATS:
                break
        cue = PROMPTS["stop_calling"]
        reply = await self._reply(scope / "last", cue, tools, may_call=False)
        return await self._last_words(scope / "last", cue, reply.text, manner, turn)

    async def _last_words(
        self, scope: Scope, cue: str, text: str, manner: Manner, used: Sequence[Used]
    ) -> str:
        self._keep(cue, text)
        if not self._box.handoffs or manner.stage not in ("whole", "ending"):
            return text
        to = await self._box.promised(scope.on(self._part.model), text)
        return self._box.handed(to, text, used) if to else text

    async def choose(self, scope: Scope, question: str, options: Sequence[str]) -> Choice:
        """Give its probability for each option. It is not remembered."""
        return await self._context.choose(scope, question, options)

    async def conclude(self, scope: Scope) -> Say | None:
        """Give the typed result from what was said, if it is to give one."""
        if not (form := self._part.result):
            return None
        cue = PROMPTS["conclude"].format(schema=json.dumps(form.model_json_schema()))
        return result_of(
            await self._context.ask(
                scope, self._part.request, cue, lambda s, r: ask_typed(s, r, form)
            )
        )

    def _cue(self, cue: str) -> str:
        """A prompt must end with words that are not its own."""
        return cue or ("" if self._has_news else PROMPTS["go_on"])

    def _hold(self, cue: str) -> None:
        if cue:
            self._context.memory.add(Episode("cue", cue))

    def _remember(self, cue: str, episode: Episode) -> None:
        self._hold(self._cue(cue))
        self._context.memory.add(episode)
        self._has_news, self._offered = bool(episode.calls), ()

    def _say(self, cue: str, text: str) -> str:
        self._keep(cue, text)
        return text

    def _keep(self, cue: str, text: str, *, is_thought: bool = False) -> None:
        offered = self._offered
        self._remember(cue, Episode("said", text))
        self._offered = offered if is_thought or self._context.is_fork else ()
        self._context.note(self.name, text)

    def _request(self, manner: Manner) -> Request:
        request = self._part.request
        return replace(request, temperature=max(request.temperature, _VARIED * manner.varied))

    async def _muse(self, scope: Scope, cue: str, tokens: int, manner: Manner) -> str:
        """A thought that is cut off is still of use, so it is not asked for again."""

        async def ask(scope: Scope, request: Request) -> str:
            return (await scope.complete(request)).text.strip() or "…"

        offers = self._box.offers(self._box.tools)
        request = replace(
            self._request(manner), max_tokens=tokens, tools=offers, may_call=not offers
        )
        return await self._context.ask(scope, request, cue, ask)

    async def _reply(
        self, scope: Scope, cue: str, tools: Sequence[Tool], *, may_call: bool = True
    ) -> Reply:
        def read(reply: Reply) -> Reply:
            if reply.calls and may_call:
                return reply
            is_open = self._part.writes and reply.text.count(_FENCE) % 2
            text = f"{reply.text.rstrip()}\n{_FENCE}" if is_open else reply.text
            return Reply(text=own_words(text, self.name, self._others))

        offers = self._box.offers(tools)
        request = altered(self._part.request, tools=offers, may_call=may_call or not offers)
        if language := self._part.writes:  # Told so in its role, a small model still writes prose.
            asked = PROMPTS["code_only"].format(language=language)
            request = replace(request, lead=f"{_FENCE}{language}\n", stop=(_FENCE,), cue=asked)
        return await self._context.ask(
            scope, request, self._cue(cue), lambda s, r: ask_reply(s, r, read, _ATTEMPTS)
        )

    async def _pick(self, scope: Scope, cue: str, options: Sequence[str]) -> str:
        if len(options) == 1:
            return self._say(cue, options[0])
        if len(options) <= _FEW_OPTIONS:
            question = cue or PROMPTS["which"]
            choice = await both_ways(
                scope, options, lambda s, o: self._context.choose(s, question, o, cue)
            )
            return self._say(cue, options[choice.probabilities.index(max(choice.probabilities))])

        def read(text: str) -> str:
            found = re.search(r'"answer"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u\w{4})*")', text)
            if (answer := json.loads(found[1], strict=False) if found else text) in options:
                return str(answer)
            raise Rejected(PROMPTS["not_offered"].format(options=", ".join(options)))

        answer = {"type": "string", "enum": list(options)}
        schema = {"type": "object", "properties": {"answer": answer}}
        request = replace(self._part.request, schema=schema, max_tokens=30 + max(map(len, options)))
        picked = await self._context.ask(
            scope, request, self._cue(cue), lambda s, r: ask_text(s, r, read)
        )
        return self._say(cue, picked)


def _episode(calls: Sequence[Call], used: Sequence[Used]) -> Episode:
    results = tuple(
        PROMPTS["result" if it.outcome == "ok" else "failure"].format(tool=it.tool, text=it.result)
        for it in used
    )
    return Episode("used", spell_calls(calls), tuple(calls), results)
