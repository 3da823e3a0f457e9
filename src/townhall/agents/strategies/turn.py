"""What a strategy is, and the turn that it works on."""

import copy
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Protocol, Self

from townhall.agents.blocks import ask_block
from townhall.agents.conditions import decide
from townhall.agents.context import Context
from townhall.core.data import Data
from townhall.core.errors import Unanswered
from townhall.core.events.memory import Reasoned, State, Step
from townhall.core.events.teams import Used
from townhall.core.model import Call, Offer, Request
from townhall.core.scope import Scope
from townhall.core.text import clipped
from townhall.core.tool import Tool
from townhall.models.asking import Typed, ask_typed, both_ways
from townhall.tools.calling import use
from townhall.tools.sandbox import Sandbox
from townhall.tools.sandbox.limits import Language

Pause = Callable[[Scope, "Thinker"], Awaitable[str]]
"""Comes before each of an agent's steps, and gives the cue for it."""


@dataclass(frozen=True)
class Manner:
    """How a strategy would have the agent itself reply."""

    varied: bool = False
    """Whether to sample, even if its own temperature is low."""
    pause: Pause | None = None
    stage: Literal["whole", "step", "ending"] = "whole"
    """A step uses tools and is in free words. An ending has the reply's form, and no tools."""
    reminder: str = ""
    """Follows calls that worked."""
    by_program: bool = False
    """Whether to begin by writing a program for its `python` tool, if it has that."""
    fired: list[Call] = field(default_factory=list)
    """The external calls that this turn has made, which no other reply in it makes again."""
    results: list[Used] = field(default_factory=list)
    """What this turn's unrepeatable calls gave, if a strategy has the agent reply several times."""


class Thinker(Protocol):
    """An agent that a model plays. All its state for a turn is in its context."""

    _context: Context

    @property
    def name(self) -> str: ...

    async def _speak(self, scope: Scope, cue: str, manner: Manner) -> str:
        """Reply as it would with no strategy, using any tools."""

    async def _muse(self, scope: Scope, cue: str, tokens: int, manner: Manner) -> str:
        """Write something private, with no tools. It is not remembered."""

    def _keep(self, cue: str, text: str, *, is_thought: bool = False) -> None: ...


class Strategy(Data):
    """A way to come to a reply: its settings, and its logic."""

    use: str
    repeats: ClassVar[bool] = False
    """Whether the agent replies several times, and so would repeat any call to a tool."""
    language: ClassVar[Language] = "python"
    """What the sandbox must run, if it runs code."""

    @property
    def keeps_lessons(self) -> bool:
        return False

    @property
    def runs_code(self) -> bool:
        return False

    @abstractmethod
    async def run(self, scope: Scope, turn: "Turn") -> str: ...


@dataclass(frozen=True, kw_only=True)
class Turn:
    """A moment at which an agent is to speak. Nothing done with it changes the agent."""

    agent: Thinker
    cue: str
    strategies: Sequence[Strategy]
    """Those that are still to apply, the outermost first."""
    tools: Sequence[Offer] = ()
    in_turn: bool = False
    """Whether replies must come one after another, because of what its tools do."""
    sandbox: Sandbox = field(default_factory=Sandbox)
    manner: Manner = field(default_factory=Manner)
    is_begun: bool = False

    @property
    def question(self) -> str:
        return self.agent._context.question or self.cue

    async def answer(self, scope: Scope, cue: str = "") -> str:
        """Give the agent's reply, by the remaining strategies."""
        cue = _joined(cue, self.cue)
        if not self.strategies:
            return await self._copy()._speak(scope, cue, self.manner)
        first, *rest = self.strategies
        inner = replace(self, cue=cue, strategies=rest, is_begun=False)
        return await first.run(scope / first.use, inner)

    async def muse(self, scope: Scope, cue: str, tokens: int = 400) -> str:
        return await self._copy()._muse(scope, self._cued(cue), tokens, self.manner)

    async def fill(self, scope: Scope, cue: str, form: type[Typed], tokens: int = 400) -> Typed:
        request = Request(messages=(), max_tokens=tokens, temperature=0.8 * self.manner.varied)
        return await self._copy()._context.ask(
            scope, request, self._cued(cue), lambda s, r: ask_typed(s, r, form)
        )

    async def write(self, scope: Scope, cue: str, language: str, tokens: int) -> str:
        request = Request(messages=(), max_tokens=tokens, temperature=0.8 * self.manner.varied)
        return await ask_block(scope, self._copy()._context, self._cued(cue), language, request)

    async def use(self, scope: Scope, tool: Tool, **arguments: object) -> Used:
        """Make a call on the agent's behalf. The report shows it, but the agent is not told."""
        (used,) = await use(scope, self.agent.name, [tool], [Call(tool.name, arguments)])
        return used

    async def chance(self, scope: Scope, question: str, yes: str, no: str) -> float:
        """Give the agent's probability for the first of two answers; even if it will not say."""
        context, cue = self._copy()._context, self._cued(question)
        try:
            choice = await both_ways(scope, (yes, no), lambda s, o: context.choose(s, cue, o))
        except Unanswered:
            return 0.5
        return choice.probabilities[0]

    async def judge(self, scope: Scope, question: str) -> float:
        """Ask the agent's model as an outsider. Give 1 for a yes, or else the chance of one."""
        try:
            yes, no = await decide(scope.on(self.agent._context.model), question, ("Yes", "No"))
        except Unanswered:
            return 0
        return 1.0 if yes > no else yes

    def after(self, cue: str, text: str, *, is_thought: bool = True) -> Self:
        """Give the turn as it would be had the agent written this."""
        (agent := self._copy())._keep(self._cued(cue), text, is_thought=is_thought)
        return replace(self, agent=agent, is_begun=True)

    def restated(self, task: str) -> Self:
        """Give the turn as it would be had this been the task."""
        (agent := self._copy())._context.memory.reword(self.question, task)
        agent._context.question = task
        return replace(self, agent=agent, cue=self.cue.replace(self.question, task))

    def varied(self, is_varied: bool = True) -> Self:
        return replace(self, manner=replace(self.manner, varied=is_varied or self.manner.varied))

    def for_step(self, reminder: str) -> Self:
        return replace(self, manner=replace(self.manner, stage="step", reminder=reminder))

    def by_program(self) -> Self:
        return replace(self, manner=replace(self.manner, by_program=True))

    def for_ending(self) -> Self:
        return replace(self, strategies=(), manner=replace(self.manner, stage="ending"))

    def _cued(self, cue: str) -> str:
        return cue if self.is_begun else _joined(self.cue, cue)

    def _copy(self) -> Thinker:
        agent = copy.copy(self.agent)
        agent._context = agent._context.fork()
        return agent


async def deliberate(scope: Scope, turn: Turn) -> str:
    """The agent remembers its reply, and none of the working."""
    await turn.agent._context.prepare(scope, turn.cue)
    if any(it.keeps_lessons or it.runs_code for it in turn.strategies):
        turn = replace(turn, in_turn=True)
    text = await turn.answer(scope)
    turn.agent._keep(turn.cue, text)
    return text


class Trace:
    """The steps of a piece of reasoning, for the report to draw."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def add(self, label: str, text: str, *after: int, state: State = "plain") -> int:
        self.steps.append(Step(label=label, text=clipped(text, 2000), after=after, state=state))
        return len(self.steps) - 1

    def then(self, label: str, text: str, state: State = "plain") -> int:
        return self.add(label, text, *range(len(self.steps))[-1:], state=state)

    def mark(self, at: int, state: State, score: float | None = None) -> None:
        step = self.steps[at]
        self.steps[at] = replace(step, state=state, score=step.score if score is None else score)

    def record(self, scope: Scope, turn: Turn, strategy: Strategy, summary: str) -> None:
        name, steps = turn.agent.name, tuple(self.steps)
        scope.emit(Reasoned(agent=name, strategy=strategy.use, summary=summary, steps=steps))


def _joined(*cues: str) -> str:
    return "\n".join(filter(None, cues))
