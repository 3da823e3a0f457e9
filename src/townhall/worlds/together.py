"""Agents answer at the same time, unheard by each other, and their answers are brought together."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from townhall.analysis.answers import gist
from townhall.core.agent import Agent
from townhall.core.errors import Unanswered
from townhall.core.events.talk import Said
from townhall.core.events.teams import Ended, Reason
from townhall.core.parallel import side_by_side
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped, one_line
from townhall.models.asking import both_ways
from townhall.worlds.conversation import Conversation

_PROMPTS = load_prompts(__package__, "together")


@dataclass(frozen=True, kw_only=True)
class FanOut:
    merges: bool
    """Whether the last agent hears the others and answers for all."""
    in_turn: bool

    async def __call__(self, scope: Scope, room: Conversation, heard: Sequence[Said]) -> Ended:
        workers = room.agents[: -1 if self.merges else None]
        answers = await room._at_once(workers, in_turn=self.in_turn)
        room._share(answers)
        if self.merges and (merged := await room.turn(room.agents[-1], role="agent")):
            detail = f"{merged.speaker} merged the answers."
            return Ended(reason="done", detail=detail, answer=merged.text, result=merged.result)
        joined = "\n\n".join(f"{it.speaker}: {it.text}" for it in answers)
        return Ended(reason="done", detail="Everyone had their say.", answer=joined)


@dataclass(frozen=True, kw_only=True)
class Vote:
    """Ends when `agree` answers are the same. With several `rounds` it is a debate."""

    agree: int
    rounds: int
    same: Callable[[str, str], bool]
    in_turn: bool

    async def __call__(self, scope: Scope, room: Conversation, heard: Sequence[Said]) -> Ended:
        camps: list[list[Said]] = []
        for number in range(1, self.rounds + 1):
            cue = _PROMPTS["again" if number > 1 else "first"] * (self.rounds > 1)
            camps, waiting, answers = [], list(room.agents), list[Said]()
            # Nobody is asked whose answer can no longer matter.
            while waiting and (needed := self.agree - max(map(len, camps), default=0)) > 0:
                asked, waiting = waiting[:needed], waiting[needed:]
                for said in await room._at_once(asked, cue, in_turn=self.in_turn):
                    answers.append(said)
                    self._enlist(camps, said)
            if camps and len(largest := max(camps, key=len)) >= self.agree:
                names = ", ".join(it.speaker for it in largest)
                return _won(largest, "agreement", f"These gave the same answer: {names}.")
            if number < self.rounds:
                room._share(answers)
                room.time += 1
        if not camps:
            return Ended(reason="done", detail="Nobody gave an answer.")
        votes = await self._votes(scope, room, camps)
        winner = max(range(len(camps)), key=lambda at: votes[at])
        tied = sum(it == votes[winner] for it in votes.values()) > 1
        detail = f"It had {votes[winner]} of {votes.total()} votes{', in a tie' * tied}."
        return _won(camps[winner], "vote", detail)

    def _enlist(self, camps: list[list[Said]], said: Said) -> None:
        if not self.same(said.text, said.text):  # It has no answer of the kind compared.
            return
        for camp in camps:
            if self.same(camp[0].text, said.text):
                camp.append(said)
                return
        camps.append([said])

    async def _votes(
        self, scope: Scope, room: Conversation, camps: list[list[Said]]
    ) -> Counter[int]:
        """After a debate, those who can choose do. Anyone else's answer is their vote."""
        own = {said.speaker: at for at, camp in enumerate(camps) for said in camp}
        options = [clipped(one_line(gist(camp[0].text)), 300) for camp in camps]

        async def ballot(agent: Agent, scope: Scope) -> int | None:
            choose = getattr(agent, "choose", None)
            if not choose or self.rounds == 1 or len(camps) == 1:
                return own.get(agent.name)
            try:
                odds = await both_ways(
                    scope, options, lambda s, o: choose(s, _PROMPTS["ballot"], o)
                )
            except Unanswered:
                return own.get(agent.name)
            return odds.probabilities.index(max(odds.probabilities))

        parts = {agent.name: functools.partial(ballot, agent) for agent in room.agents}
        return Counter(at for at in await side_by_side(scope / "vote", parts) if at is not None)


def _won(camp: Sequence[Said], reason: Reason, detail: str) -> Ended:
    return Ended(reason=reason, detail=detail, answer=camp[0].text, result=camp[0].result)
