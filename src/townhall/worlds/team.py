"""A team as one agent: asked to act, its members confer, and their answer is what it says."""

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
"""Plays a room whose agents have heard these messages."""


class TeamAgent(Listener):
    """Its members remember from one turn to the next. `role` is said to them at each."""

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
        ended = await self.confer(scope, cue)
        return Say(ended.answer, result=ended.result)

    async def confer(self, scope: Scope, cue: str = "") -> Ended:
        inside = {agent.name for agent in self._agents}
        news = [
            replace(
                it, speaker=f"{it.speaker} (outside)" if it.speaker in inside else it.speaker, to=""
            )
            for it in self.messages
        ]
        news += [
            Direction(speaker=TASK, text=it, role="moderator") for it in (self._role, cue) if it
        ]
        self.messages = []
        events: list[Event] = []
        watched = scope.watched(events.append)
        room = Conversation(watched, self._agents, room=self._room)
        room._share(news)
        ended = replace(await self._pattern(watched, room, news), room=self._room)
        scope.emit(ended := self._checked(ended, events))
        return ended

    def _checked(self, ended: Ended, events: Sequence[Event]) -> Ended:
        """Say so if the team gave no result that it owes, or ended on a reply that never came."""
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
        kept = ("limit", "circles") if missed else ("limit", "circles", "final", "condition")
        reason = ended.reason if ended.reason in kept else "failed"
        return replace(ended, reason=reason, detail=" ".join(details))
