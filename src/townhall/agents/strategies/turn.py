"""The contract for reasoning strategies: `Strategy`, and the `Turn` that it works on."""

import copy
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Protocol, Self

from townhall.agents.blocks import ask_block
from townhall.agents.conditions import decide, estimate_yes
from townhall.agents.context import Context
from townhall.core.data import Data
from townhall.core.errors import Unanswered
from townhall.core.events.memory import Reasoned, Step, StepState
from townhall.core.events.teams import Used
from townhall.core.model import Call, Request, ToolDescription
from townhall.core.scope import Scope
from townhall.core.text import clip_middle
from townhall.core.tool import Tool
from townhall.models.asking import Typed, ask_typed, choose_in_both_orders
from townhall.tools.calling import use
from townhall.tools.sandbox import Sandbox
from townhall.tools.sandbox.limits import Language

BeforeStep = Callable[[Scope, "ModelAgent"], Awaitable[str]]
"""Runs before each step of an agent's reply, and returns the cue for that step."""
_SAMPLING_TEMPERATURE = 0.8


@dataclass(frozen=True)
class ReplyStyle:
    """How a strategy wants the agent to write its reply."""

    varied: bool = False
    """Whether to sample, even if the agent's own temperature is low."""
    before_step: BeforeStep | None = None
    stage: Literal["whole", "step", "ending"] = "whole"
    """Which part of a reply this is. A `step` may use tools and is in free words. An `ending` has
    the reply's required form, and only the tools that end a turn.
    """
    reminder: str = ""
    """A cue that follows each round of successful tool calls."""
    by_program: bool = False
    """Whether to begin by writing a program for its `python` tool, if it has that."""
    external_calls: list[Call] = field(default_factory=list)
    """The calls with outside effects that this turn has made. No later reply in it repeats them."""
    results: list[Used] = field(default_factory=list)
    """The results of this turn's unrepeatable calls, which later replies in it reuse."""


class ModelAgent(Protocol):
    """What a `Turn` needs of an agent that a model plays. `Actor` and assistants have it.

    The underscored members are for this package only. A strategy works through the `Turn`. All the
    state that a reply changes is in `_context`, so copying that copies the agent.
    """

    _context: Context

    @property
    def name(self) -> str:
        """The agent's name."""

    async def _speak(self, scope: Scope, cue: str, style: ReplyStyle) -> str:
        """Reply as it would with no strategy, using any tools."""

    async def _muse(self, scope: Scope, cue: str, tokens: int, style: ReplyStyle) -> str:
        """Write something private, with no tools. It is not remembered."""

    def _keep(self, cue: str, text: str, *, is_thought: bool = False) -> None:
        """Add a cue, and the reply or thought that followed it, to the agent's history."""


class Strategy(Data):
    """A way for an agent to reason before it replies.

    To write one, subclass this, give `use` a default that names it, add its settings as fields, and
    implement `run`. Pass an instance as an agent's `strategy`.
    """

    use: str
    """The name of the strategy."""
    repeats: ClassVar[bool] = False
    """Set it if the agent replies several times in a turn, so that tools do not act twice."""
    language: ClassVar[Language] = "python"
    """The language that the sandbox must be able to run, if the strategy runs code."""

    @property
    def keeps_lessons(self) -> bool:
        """Whether it calls `Turn.learn`, for which the agent needs a long-term memory."""
        return False

    @property
    def runs_code(self) -> bool:
        """Whether it runs code, for which the agent needs a sandbox and a workspace."""
        return False

    @abstractmethod
    async def run(self, scope: Scope, turn: "Turn") -> str:
        """Return the agent's reply for this turn, usually by way of `turn.answer`.

        Give each model call a scope of its own, such as `scope / "draft"`: a resumed run finds
        the call by that path. Raise `Unanswered` to pass the turn.
        """


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One turn of an agent, as a strategy sees it.

    The async methods ask the agent's model, with the agent's history before it. They work on a
    copy, so the agent remembers only the reply that the strategy returns and the lessons that it
    stores with `learn`. Tool calls do take effect. A turn never changes: `after`, `varied` and the
    like return a new one.
    """

    agent: ModelAgent
    cue: str
    """The private direction for this turn, which may be empty."""
    strategies: Sequence[Strategy]
    """The strategies that `answer` has still to apply, the outermost first."""
    tools: Sequence[ToolDescription] = ()
    """The name, description and parameters of each tool that the agent is shown."""
    in_turn: bool = False
    """Whether replies must be written one after another, because tools have effects."""
    sandbox: Sandbox = field(default_factory=Sandbox)
    """Where the agent's code runs."""
    style: ReplyStyle = field(default_factory=ReplyStyle)
    is_begun: bool = False
    """Whether `cue` is already in the history of the agent's copy."""

    @property
    def question(self) -> str:
        """The task or question that the agent is answering."""
        return self.agent._context.question or self.cue

    async def answer(self, scope: Scope, cue: str = "") -> str:
        """Return the agent's reply, with its tools and any remaining strategies.

        `cue` is a direction for this reply, in addition to the turn's own.
        """
        cue = _join_cues(cue, self.cue)
        if not self.strategies:
            return await self._copy_agent()._speak(scope, cue, self.style)
        first, *rest = self.strategies
        inner = replace(self, cue=cue, strategies=rest, is_begun=False)
        return await first.run(scope / first.use, inner)

    async def muse(self, scope: Scope, cue: str, tokens: int = 400) -> str:
        """Return a private thought in answer to `cue`. No tool is called.

        `tokens` limits an assistant's thought. An actor's is always one line.
        """
        return await self._copy_agent()._muse(scope, self._with_cue(cue), tokens, self.style)

    async def fill(
        self, scope: Scope, cue: str, reply_type: type[Typed], tokens: int = 400
    ) -> Typed:
        """Return the answer to `cue` as an instance of the pydantic class `reply_type`.

        Raises `Unanswered` if the model never gives a valid one.
        """
        request = self._make_request(tokens)
        return await self._copy_agent()._context.ask(
            scope,
            request,
            self._with_cue(cue),
            lambda scope, request: ask_typed(scope, request, reply_type),
        )

    async def write(self, scope: Scope, cue: str, language: str, tokens: int) -> str:
        """Return a file's text in `language`. Raises `Unanswered` if it is never complete."""
        request = self._make_request(tokens)
        return await ask_block(
            scope, self._copy_agent()._context, self._with_cue(cue), language, request
        )

    async def use(self, scope: Scope, tool: Tool, **arguments: object) -> Used:
        """Call a tool on the agent's behalf. The report shows it, but the agent is not told."""
        (used,) = await use(scope, self.agent.name, [tool], [Call(tool.name, arguments)])
        return used

    async def chance(self, scope: Scope, question: str, yes: str, no: str) -> float:
        """Return the agent's probability of answering `yes` and not `no`, or 0.5 if it refuses."""
        context, cue = self._copy_agent()._context, self._with_cue(question)
        try:
            choice = await choose_in_both_orders(
                scope, (yes, no), lambda scope, order: context.choose(scope, cue, order)
            )
        except Unanswered:
            return 0.5
        return choice.probabilities[0]

    async def judge(self, scope: Scope, question: str) -> float:
        """Ask the agent's model a yes-or-no question, without the agent's role or history.

        Return 1 if it favours yes, and otherwise the probability of a yes.
        """
        try:
            yes, no = await decide(scope.on(self.agent._context.model), question, ("Yes", "No"))
        except Unanswered:
            return 0
        return 1.0 if yes > no else yes

    async def estimate(self, scope: Scope, question: str) -> float:
        """Return the probability of a yes, as `judge` would ask it, but from a single call.

        The figure is biased, so use it only to rank.
        """
        return await estimate_yes(scope.on(self.agent._context.model), question)

    async def learn(self, scope: Scope, lesson: str, task: str) -> None:
        """Store a lesson in the agent's long-term memory, to be recalled in tasks like `task`."""
        await self.agent._context.learn(scope, lesson, task)

    def after(self, cue: str, text: str, *, is_thought: bool = True) -> Self:
        """Return a turn in which the agent has already written `text` in answer to `cue`."""
        agent = self._copy_agent()
        agent._keep(self._with_cue(cue), text, is_thought=is_thought)
        return replace(self, agent=agent, is_begun=True)

    def restated(self, task: str) -> Self:
        """Return a turn in which the agent's task is `task`."""
        agent = self._copy_agent()
        agent._context.history.reword(self.question, task)
        agent._context.question = task
        return replace(self, agent=agent, cue=self.cue.replace(self.question, task))

    def varied(self, is_varied: bool = True) -> Self:
        """Return a turn whose replies are sampled, so that they differ from one another."""
        return replace(self, style=replace(self.style, varied=is_varied or self.style.varied))

    def for_step(self, reminder: str) -> Self:
        """Return a turn for one step of a task. `reminder` follows each successful tool call."""
        return replace(self, style=replace(self.style, stage="step", reminder=reminder))

    def by_program(self) -> Self:
        """Return a turn that begins with a program for the agent's `python` tool, if it has one."""
        return replace(self, style=replace(self.style, by_program=True))

    def for_ending(self) -> Self:
        """Return a turn for the final reply, with no more strategies and no ordinary tools."""
        return replace(self, strategies=(), style=replace(self.style, stage="ending"))

    def _make_request(self, tokens: int) -> Request:
        temperature = _SAMPLING_TEMPERATURE if self.style.varied else 0.0
        return Request(messages=(), max_tokens=tokens, temperature=temperature)

    def _with_cue(self, cue: str) -> str:
        return cue if self.is_begun else _join_cues(self.cue, cue)

    def _copy_agent(self) -> ModelAgent:
        agent = copy.copy(self.agent)
        agent._context = agent._context.fork()
        return agent


async def apply_strategies(scope: Scope, turn: Turn) -> str:
    """Return the reply that the turn's strategies reach. The agent remembers only that reply."""
    await turn.agent._context.prepare(scope, turn.cue)
    if any(strategy.keeps_lessons or strategy.runs_code for strategy in turn.strategies):
        turn = replace(turn, in_turn=True)
    text = await turn.answer(scope)
    turn.agent._keep(turn.cue, text)
    return text


class Trace:
    """The steps of a strategy's reasoning, which the report draws as a graph."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def add(self, label: str, text: str, *after: int, state: StepState = "plain") -> int:
        """Add a step that follows the steps at the indexes `after`, and return its index."""
        self.steps.append(Step(label=label, text=clip_middle(text, 2000), after=after, state=state))
        return len(self.steps) - 1

    def then(self, label: str, text: str, state: StepState = "plain") -> int:
        """Add a step that follows the latest one, and return its index."""
        latest = [len(self.steps) - 1] if self.steps else []
        return self.add(label, text, *latest, state=state)

    def mark(self, index: int, state: StepState, score: float | None = None) -> None:
        """Set the state of a step, and its score if one is given."""
        step = self.steps[index]
        self.steps[index] = replace(step, state=state, score=step.score if score is None else score)

    def record(self, scope: Scope, turn: Turn, strategy: Strategy, summary: str) -> None:
        """Emit the steps as a `Reasoned` event."""
        name, steps = turn.agent.name, tuple(self.steps)
        scope.emit(Reasoned(agent=name, strategy=strategy.use, summary=summary, steps=steps))


def _join_cues(*cues: str) -> str:
    return "\n".join(filter(None, cues))
