"""Sample several answers, and give the commonest (Wang et al. 2022)."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from townhall.agents.strategies.chain import ChainOfThought
from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.analysis.answers import extract_answer, f1, only_number, same_number, same_text
from townhall.core.data import word
from townhall.core.errors import Unanswered
from townhall.core.parallel import run_concurrently
from townhall.core.scope import Scope


class SelfConsistency(Strategy):
    """Sample several answers, and reply with the most common one.

    With no strategy after it, each sample is a chain of thought.
    """

    use: str = "self_consistency"
    """The name of the strategy."""
    samples: Annotated[int, Field(ge=2, le=100)] = 5
    """The most answers to sample. Sampling stops as soon as one answer has a majority."""
    compare: Annotated[Literal["text", "numeric"], word] = "text"
    """Whether answers count as the same by their `text`, or by the number in them (`numeric`)."""
    repeats: ClassVar[bool] = True

    async def run(self, scope: Scope, turn: Turn) -> str:
        sampler = replace(turn, strategies=turn.strategies or [ChainOfThought()]).varied()

        async def sample(scope: Scope) -> str | None:
            try:
                return await sampler.answer(scope)
            except Unanswered:
                return None

        answers, drawn, votes = list[str](), 0, list[int]()
        # No more are drawn than could still change the outcome.
        while (needed := self._count_needed(votes, drawn)) > 0:
            parts = {f"sample {drawn + index + 1}": sample for index in range(needed)}
            answers += filter(None, await run_concurrently(scope, parts, in_turn=turn.in_turn))
            votes = [sum(self._are_same(answer, other) for other in answers) for answer in answers]
            drawn += needed
        if not answers:
            raise Unanswered(f"None of {drawn} samples was usable.")
        # Prose seldom agrees word for word, so a tie goes to the answer most like the others.
        overlaps = [
            sum(f1(answer, extract_answer(other)) for other in answers) for answer in answers
        ]
        best = max(range(len(answers)), key=lambda index: (votes[index], overlaps[index]))
        trace = Trace()
        for answer in answers:
            trace.add(
                "Sample",
                answer,
                state="chosen" if self._are_same(answer, answers[best]) else "dropped",
            )
        trace.record(
            scope, turn, self, f"gave the same answer in {votes[best]} of {len(answers)} samples"
        )
        return answers[best]

    def _count_needed(self, votes: list[int], drawn: int) -> int:
        majority = self.samples // 2 + 1
        return min(majority - max(votes, default=0), self.samples - drawn)

    def _are_same(self, one: str, other: str) -> bool:
        are_numbers = None not in (
            only_number(extract_answer(one)),
            only_number(extract_answer(other)),
        )
        return (same_number if are_numbers or self.compare == "numeric" else same_text)(one, other)
