"""A team that acts as one agent."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from townhall.agents.listener import TASK, Direction, Listener
from townhall.core.agent import Agent, Say
from townhall.core.events.base import Event
from townhall.core.events.common import Missed
from townhall.core.events.talk import Said
from townhall.core.events.teams import Ended
from townhall.core.scope import Scope
from townhall.worlds.conversation import Conversation

Pattern = Callable[[Scope, Conversation, Sequence[Said]], Awaitable[Ended]]
"""A way for a team to work, such as a chat or a vote. It takes the conversation and the messages
that its agents have just heard, and returns how the work ended.
"""


class TeamAgent(Listener):
    """An agent whose reply is the answer that its members reach together.

    The members remember from one turn to the next, and are told `role` at the start of each.
    """

    def __init__(
        self,
        name: str,
        agents: Sequence[Agent],
        pattern: Pattern,
        *,
        role: str,
        room: str,
        owes_result: bool,
    ) -> None:
        super().__init__(name)
        self._owes_result = owes_result
        self._agents = agents
        self._pattern = pattern
        self._role = role
        self._room = room

    async def act(self, scope: Scope, cue: str = "") -> str:
        """Let the members confer, and return their answer."""
        ended = await self.confer(scope, cue)
        return Say(ended.answer, result=ended.result)

    async def confer(self, scope: Scope, cue: str = "") -> Ended:
        """Pass on what was heard since the last turn, play the pattern and return how it ended."""
        members = {agent.name for agent in self._agents}
        news = [
            replace(
                said,
                speaker=f"{said.speaker} (outside)" if said.speaker in members else said.speaker,
                to="",
            )
            for said in self.messages
        ]
        news += [
            Direction(speaker=TASK, text=text, role="moderator")
            for text in (self._role, cue)
            if text
        ]
        self.messages = []
        events: list[Event] = []
        watched = scope.watched(events.append)
        room = Conversation(watched, self._agents, room=self._room)
        room._share(news)
        ended = replace(await self._pattern(watched, room, news), room=self._room)
        scope.emit(ended := self._report_failure(ended, events))
        return ended

    def _report_failure(self, ended: Ended, events: Sequence[Event]) -> Ended:
        """Say so in the ending if a required result is missing or the last reply never came."""
        turns = [event for event in events if isinstance(event, Said | Missed)]
        results = (turn.result for turn in turns if isinstance(turn, Said))
        lacks_result = self._owes_result and all(result is None for result in results)
        missed = turns[-1] if turns and isinstance(turns[-1], Missed) else None
        if not (lacks_result or (missed and ended.reason == "done")):
            return ended
        details = [ended.detail]
        if lacks_result:
            details.append("No result was given.")
        if missed:
            details.append(f"{missed.who} gave no usable reply. {missed.reason}")
        # A chat that was cut short, or ended on purpose, keeps that as its reason.
        kept_reasons = (
            ("limit", "circles") if missed else ("limit", "circles", "final", "condition")
        )
        reason = ended.reason if ended.reason in kept_reasons else "failed"
        return replace(ended, reason=reason, detail=" ".join(details))
