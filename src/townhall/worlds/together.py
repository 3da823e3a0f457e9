"""Team patterns in which agents answer independently, and their answers are then combined."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from townhall.analysis.answers import extract_answer
from townhall.core.agent import Agent
from townhall.core.capabilities import Voter, supports
from townhall.core.errors import Unanswered
from townhall.core.events.talk import Said
from townhall.core.events.teams import Ended, Reason
from townhall.core.parallel import run_concurrently
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clip_middle, one_line
from townhall.models.asking import choose_in_both_orders
from townhall.worlds.conversation import Conversation

_PROMPTS = load_prompts(__package__, "together")


@dataclass(frozen=True, kw_only=True)
class FanOut:
    """Every agent answers without hearing the others, and the answers are joined or merged."""

    merges: bool
    """Whether the last agent hears the others and answers for all."""
    in_turn: bool
    """Whether the agents must answer one after another, because their tools have effects."""

    async def __call__(self, scope: Scope, room: Conversation, heard: Sequence[Said]) -> Ended:
        workers = room.agents[: -1 if self.merges else None]
        answers = await room._speak_at_once(workers, in_turn=self.in_turn)
        room._share(answers)
        if self.merges and (merged := await room.turn(room.agents[-1], role="agent")):
            detail = f"{merged.speaker} merged the answers."
            return Ended(reason="done", detail=detail, answer=merged.text, result=merged.result)
        joined = "\n\n".join(f"{said.speaker}: {said.text}" for said in answers)
        return Ended(reason="done", detail="Everyone had their say.", answer=joined)


@dataclass(frozen=True, kw_only=True)
class Vote:
    """Agents answer independently until `agree` of them give the same answer.

    With several `rounds` it is a debate: they hear each other's answers between rounds. If they
    never agree, the answer with the most votes wins.
    """

    agree: int
    rounds: int
    same: Callable[[str, str], bool]
    """Says whether two answers count as the same."""
    in_turn: bool
    """Whether the agents must answer one after another, because their tools have effects."""

    async def __call__(self, scope: Scope, room: Conversation, heard: Sequence[Said]) -> Ended:
        groups: list[list[Said]] = []
        for number in range(1, self.rounds + 1):
            cue = _PROMPTS["again" if number > 1 else "first"] if self.rounds > 1 else ""
            groups, waiting, answers = [], list(room.agents), list[Said]()
            # Nobody is asked whose answer can no longer matter.
            while waiting and (needed := self.agree - max(map(len, groups), default=0)) > 0:
                asked, waiting = waiting[:needed], waiting[needed:]
                for said in await room._speak_at_once(asked, cue, in_turn=self.in_turn):
                    answers.append(said)
                    self._add_to_group(groups, said)
            if groups and len(largest := max(groups, key=len)) >= self.agree:
                names = ", ".join(said.speaker for said in largest)
                return _end_with_winner(
                    largest, "agreement", f"These gave the same answer: {names}."
                )
            if number < self.rounds:
                room._share(answers)
                room.time += 1
        if not groups:
            return Ended(reason="done", detail="Nobody gave an answer.")
        votes = await self._count_votes(scope, room, groups)
        winner = max(range(len(groups)), key=lambda index: votes[index])
        tied = sum(tally == votes[winner] for tally in votes.values()) > 1
        tie = ", in a tie" if tied else ""
        detail = f"It had {votes[winner]} of {votes.total()} votes{tie}."
        return _end_with_winner(groups[winner], "vote", detail)

    def _add_to_group(self, groups: list[list[Said]], said: Said) -> None:
        if not self.same(said.text, said.text):  # It has no answer of the kind compared.
            return
        for group in groups:
            if self.same(group[0].text, said.text):
                group.append(said)
                return
        groups.append([said])

    async def _count_votes(
        self, scope: Scope, room: Conversation, groups: list[list[Said]]
    ) -> Counter[int]:
        """Count the votes for each group of equal answers, by the group's index.

        After a debate, each agent that can vote does so. Anyone else's answer is their vote.
        """
        group_of = {said.speaker: index for index, group in enumerate(groups) for said in group}
        options = [clip_middle(one_line(extract_answer(group[0].text)), 300) for group in groups]

        async def ballot(agent: Agent, scope: Scope) -> int | None:
            own_group = group_of.get(agent.name)
            if not supports(agent, Voter) or self.rounds == 1 or len(groups) == 1:
                return own_group
            try:
                choice = await choose_in_both_orders(
                    scope,
                    options,
                    lambda scope, order: agent.choose(scope, _PROMPTS["ballot"], order),
                )
            except Unanswered:
                return own_group
            return choice.probabilities.index(max(choice.probabilities))

        parts = {agent.name: functools.partial(ballot, agent) for agent in room.agents}
        return Counter(
            index for index in await run_concurrently(scope / "vote", parts) if index is not None
        )


def _end_with_winner(group: Sequence[Said], reason: Reason, detail: str) -> Ended:
    return Ended(reason=reason, detail=detail, answer=group[0].text, result=group[0].result)
