"""Think before each use of a tool, in the light of what the last one gave (Yao et al. 2022)."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from townhall.agents.strategies.turn import ModelAgent, Strategy, Trace, Turn
from townhall.core.events.base import Event
from townhall.core.events.lines import describe_call
from townhall.core.events.teams import Used
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import count, shortened

_PROMPTS, _CHAIN = load_prompts(__package__, "react"), load_prompts(__package__, "chain")


class ReAct(Strategy):
    """Think before each tool call, in the light of the last call's result."""

    use: str = "react"
    """The name of the strategy."""
    max_tokens: Annotated[int, Field(ge=16, le=100_000)] = 150
    """The most tokens that each thought may take."""

    async def run(self, scope: Scope, turn: Turn) -> str:
        trace, question = Trace(), shortened(turn.question, 300)

        async def think(scope: Scope, agent: ModelAgent) -> str:
            has_results = agent._context.has_results
            cue = _PROMPTS["again" if has_results else "first"].format(question=question)
            thought = await agent._muse(scope / "thought", cue, self.max_tokens, turn.style)
            trace.then("Thought", thought)
            if not turn.tools:
                agent._keep(cue, thought, is_thought=True)
                return _CHAIN["answer"]
            # Given a thought as its own reply, or the choice whether to act, a small model only
            # says the thought again.
            is_done = has_results and _PROMPTS["found"] in thought[:8].lower()
            cue = _PROMPTS["answer" if is_done else "act"]
            return cue.format(thought=thought, question=question)

        def watch(event: Event) -> None:
            if isinstance(event, Used):
                text = f"{describe_call(event.tool, event.arguments)}\n→ {event.result}"
                trace.then("Action", text, "plain" if event.outcome == "ok" else "failed")

        stepwise = replace(turn, style=replace(turn.style, before_step=think))
        answer = await stepwise.answer(scope.watched(watch))
        trace.then("Answer", answer, "chosen")
        actions = sum(step.label == "Action" for step in trace.steps)
        trace.record(scope, turn, self, f"reasoned through {count(actions, 'action')}")
        return answer
