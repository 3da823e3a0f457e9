"""A room where everyone hears everything but the asides."""

import itertools
from collections.abc import Callable, Sequence

from townhall.core.agent import Agent
from townhall.core.errors import InputError, Unanswered
from townhall.core.events import Joined, Missed, Role, Said
from townhall.core.scope import Scope
from townhall.core.text import nearest


class Conversation:
    """Holds agents, the goal that they share and a clock that counts rounds."""

    def __init__(
        self, scope: Scope, agents: Sequence[Agent], goal: str = "", *, room: str = ""
    ) -> None:
        if len({agent.name for agent in agents}) < len(agents):
            raise InputError("Two agents in a conversation have the same name. Rename one.")
        self._scope = scope
        self._room = room
        self.agents = tuple(agents)
        self.goal = goal
        self.time = 1
        """The round that is being played."""
        self.transcript: list[Said] = []
        for agent, other in itertools.permutations(agents, 2):
            agent.listen(Joined(person=other.name, name=other.name, told={}))
        for agent in agents if goal else ():
            agent.adopt(goal)

    def broadcast(
        self,
        text: str,
        speaker: str = "Moderator",
        role: Role = "moderator",
        *,
        to: str = "",
        aside: bool = False,
    ) -> Said:
        """Put words on the record, and let everyone but their speaker hear them.

        `to` names whom they address. An `aside` is heard by that one alone.
        """
        self._check(to, aside)
        said = Said(
            speaker=speaker,
            text=text,
            role=role,
            time=self.time,
            to=to,
            aside=aside,
            room=self._room,
        )
        self.transcript.append(said)
        self._scope.emit(said)
        for agent in self.agents:
            if agent.name != speaker and (agent.name == to or not aside):
                agent.listen(said)
        return said

    async def turn(
        self,
        agent: Agent,
        cue: str = "",
        role: Role = "participant",
        *,
        to: str = "",
        aside: bool = False,
    ) -> Said | None:
        """Let one agent speak. One that has nothing usable to say passes, and that is recorded."""
        self._check(to, aside)
        what = f"round {self.time}{f', aside to {to}' * aside}"
        try:
            text = await agent.act(self._scope / what / agent.name, cue)
        except Unanswered as silence:
            self._scope.emit(Missed(who=agent.name, what=what, reason=str(silence)))
            return None
        return self.broadcast(text, agent.name, role, to=to, aside=aside)

    def _check(self, to: str, aside: bool) -> None:
        names = [agent.name for agent in self.agents]
        if (to or aside) and to not in names:
            raise InputError(f"`to` must name someone in the conversation. {nearest(to, names)}")

    async def step(
        self, order: Sequence[Agent] | None = None, cue: Callable[[Agent], str] | None = None
    ) -> list[Said]:
        """Let each agent speak once, in `order` if given, and move the clock on.

        `cue` gives each a private direction as their turn comes.
        """
        start = len(self.transcript)
        for agent in self.agents if order is None else order:
            await self.turn(agent, cue(agent) if cue else "")
        self.time += 1
        return self.transcript[start:]
