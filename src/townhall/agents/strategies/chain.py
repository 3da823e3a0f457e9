"""Answer at once, or think first (Wei et al. 2022)."""

from typing import Annotated

from pydantic import Field

from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope

_PROMPTS = load_prompts(__package__, "chain")


class Direct(Strategy):
    """Answer at once, with no reasoning first."""

    use: str = "direct"
    """The name of the strategy."""

    async def run(self, scope: Scope, turn: Turn) -> str:
        return await turn.answer(scope)


class ChainOfThought(Strategy):
    """Think step by step, and then answer.

    The answer is a second call, so it keeps its form: code, an option or a line of speech.
    """

    use: str = "chain_of_thought"
    """The name of the strategy."""
    max_tokens: Annotated[int, Field(ge=16, le=100_000)] = 600
    """The most tokens that the thought may take."""

    async def run(self, scope: Scope, turn: Turn) -> str:
        trace = Trace()
        thought = await turn.muse(scope / "think", _PROMPTS["think"], self.max_tokens)
        answer = await turn.after(_PROMPTS["think"], thought).answer(scope, _PROMPTS["answer"])
        trace.then("Thought", thought)
        trace.then("Answer", answer, "chosen")
        trace.record(scope, turn, self, "thought before answering")
        return answer
