"""Draft, find fault, and revise (Self-Refine; Madaan et al. 2023)."""

from typing import Annotated, ClassVar

from pydantic import Field

from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.data import Line
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import count

_PROMPTS = load_prompts(__package__, "critique")


class Critique(Strategy):
    """Write a draft, criticise it, and revise it if the criticism finds a fault."""

    use: str = "critique"
    """The name of the strategy."""
    rounds: Annotated[int, Field(ge=1, le=20)] = 1
    """The most times that the draft is criticised and revised."""
    against: Line = ""
    """A standard that the draft must meet besides the task itself, as a sentence."""
    repeats: ClassVar[bool] = True

    async def run(self, scope: Scope, turn: Turn) -> str:
        trace, revisions = Trace(), 0
        cue = _PROMPTS["review"].format(against=f" {self.against}".rstrip())
        draft = await turn.answer(scope / "draft")
        latest = trace.then("Draft", draft)
        for number in range(1, self.rounds + 1):
            round_scope, drafted = (
                scope / f"round {number}",
                turn.after("", draft, is_thought=False),
            )
            review = await drafted.muse(round_scope / "review", cue, 200)
            trace.then("Criticism", review)
            reviewed = drafted.after(cue, review)
            options = _PROMPTS["faulty"], _PROMPTS["sound"]
            if await reviewed.chance(round_scope / "verdict", _PROMPTS["verdict"], *options) < 0.5:
                break
            draft, revisions = (
                await reviewed.answer(round_scope / "revise", _PROMPTS["revise"]),
                number,
            )
            latest = trace.then("Revision", draft)
        trace.mark(latest, "chosen")
        trace.record(scope, turn, self, f"made {count(revisions, 'revision')}")
        return draft
