"""A team as one agent: asked to act, its members confer, and their answer is what it says."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from townhall.agents.listener import TASK, Direction, Listener
from townhall.core.agent import Agent, Say
from townhall.core.events import Ended, Said
from townhall.core.scope import Scope
from townhall.worlds.conversation import Conversation

Pattern = Callable[[Scope, Conversation, Sequence[Said]], Awaitable[Ended]]
"""Plays a room whose agents have heard these messages."""


class TeamAgent(Listener):
    """Its members remember from one turn to the next. `role` is said to them at each."""

    def __init__(
        self, name: str, agents: Sequence[Agent], pattern: Pattern, *, role: str, room: str
    ) -> None:
        super().__init__(name)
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
        room = Conversation(scope, self._agents, room=self._room)
        room._share(news)
        ended = replace(await self._pattern(scope, room, news), room=self._room)
        scope.emit(ended)
        return ended
