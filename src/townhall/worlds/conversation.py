"""A room where everyone hears everything but the asides."""

import functools
import itertools
import typing
from collections.abc import Callable, Sequence

from townhall.agents.listener import Correction
from townhall.core.agent import Agent, Say
from townhall.core.arguments import check_list, check_text, name_of, wrong_type
from townhall.core.errors import InputError, Unanswered
from townhall.core.events.common import Joined, Missed
from townhall.core.events.talk import Role, Said
from townhall.core.parallel import side_by_side
from townhall.core.scope import Scope
from townhall.core.text import nearest
from townhall.worlds.directing import deliver, fired


def _check_agent(agent: Agent, parameter: str) -> Agent:
    if not (hasattr(agent, "name") and hasattr(agent, "act")):
        wanted = "an Actor, or anything with `name`, `listen`, `adopt` and `act`"
        raise wrong_type(parameter, wanted, agent)
    return agent


class Conversation:
    """Holds agents, the goal that they share and a clock that counts rounds."""

    def __init__(
        self, scope: Scope, agents: Sequence[Agent], *, goal: str = "", room: str = ""
    ) -> None:
        if not isinstance(scope, Scope):
            raise wrong_type("scope", "the scope that `convene` gives", scope)
        agents = [_check_agent(agent, "agents") for agent in check_list(agents, "agents", "agents")]
        if len({agent.name for agent in agents}) < len(agents):
            raise InputError("Two agents in a conversation have the same name. Rename one.")
        self._scope = scope
        self._room = check_text(room, "room")
        self.agents = tuple(agents)
        self.goal = check_text(goal or "", "goal")
        self.time = 1
        """The round that is being played."""
        self.transcript: list[Said] = []
        self._director = scope.play.director
        self._is_directed = self._director.take()
        self._checked = 0
        """How many lines the director has read."""
        for agent, other in itertools.permutations(agents, 2):
            agent.listen(Joined(person=other.name, name=other.name, told={}))
        for agent in agents if goal else ():
            agent.adopt(goal)

    def broadcast(
        self,
        text: str,
        *,
        speaker: str | Agent = "Moderator",
        role: Role = "moderator",
        to: str | Agent = "",
        aside: bool = False,
    ) -> Said:
        """Put words on the record, and let everyone but their speaker hear them.

        `to` names whom they address. An `aside` is heard by that one alone.
        """
        check_text(text, "text")
        speaker, to = name_of(speaker, "speaker"), name_of(to or "", "to")
        text = self._director.instead(speaker, self.time, self._room) or text
        said = self._worded(text, speaker, role, to, aside)
        self.transcript.append(said)
        self._scope.emit(said)
        self._share([said])
        return said

    def _share(self, lines: Sequence[Said]) -> None:
        """Let the agents hear what is on the record already."""
        for said, agent in itertools.product(lines, self.agents):
            if agent.name != said.speaker and (agent.name == said.to or not said.aside):
                agent.listen(said)

    def _worded(
        self, text: str, speaker: str, role: Role, to: str = "", aside: bool = False
    ) -> Said:
        more = vars(text) if isinstance(text, Say) else {}
        self._check(role, to := to or more.get("to", ""), aside)
        more = more | {"to": to, "aside": bool(aside), "room": self._room}
        return Said(speaker=speaker, text=str(text), role=role, time=self.time, **more)

    async def turn(
        self,
        agent: Agent | str,
        cue: str = "",
        *,
        role: Role = "participant",
        to: str | Agent = "",
        aside: bool = False,
    ) -> Said | None:
        """Let one agent speak. One that has nothing usable to say passes, and that is recorded."""
        agent, cue = self._find(agent), check_text(cue or "", "cue")
        self._check(role, to := name_of(to or "", "to"), aside)
        what = f"round {self.time}{f', aside to {to}' * aside}"
        await self._direct()
        text = await self._words(agent, cue, what, self._scope / what / agent.name)
        if text is None:
            return None
        text = text if isinstance(text, str) else str(text)
        return self.broadcast(text, speaker=agent.name, role=role, to=to, aside=aside)

    def _find(self, agent: Agent | str) -> Agent:
        if not isinstance(agent, str):
            return _check_agent(agent, "agent")
        if agent not in (named := {member.name: member for member in self.agents}):
            raise InputError(f"Nobody here is called {agent!r}. {nearest(agent, named)}")
        return named[agent]

    async def _at_once(
        self, agents: Sequence[Agent], cue: str = "", *, in_turn: bool = False
    ) -> list[Said]:
        """Let agents speak side by side. Nobody hears them until their words are shared."""
        what = f"round {self.time}"
        await self._direct()

        async def speak(agent: Agent, scope: Scope) -> Said | None:
            if (text := await self._words(agent, cue, what, scope)) is None:
                return None
            scope.emit(said := self._worded(text, agent.name, "agent"))
            return said

        parts = {agent.name: functools.partial(speak, agent) for agent in agents}
        lines = list(filter(None, await side_by_side(self._scope / what, parts, in_turn=in_turn)))
        self.transcript += lines
        return lines

    async def _direct(self) -> None:
        if self._is_directed:
            new, self._checked = len(self.transcript) - self._checked, len(self.transcript)
            for event in await fired(self._scope, self.time, self.transcript, new):
                if deliver(event, self.agents):
                    self._scope.emit(event)

    async def _words(self, agent: Agent, cue: str, what: str, scope: Scope) -> str | None:
        try:
            text = await agent.act(scope, cue)
        except Unanswered as silence:
            scope.emit(Missed(who=agent.name, what=what, reason=str(silence)))
            return None
        # The turn was still played, from the journal, for its tools and inner talk are past.
        if other := self._director.instead(agent.name, self.time, self._room):
            agent.listen(Correction(speaker=agent.name, text=other, role="agent", was=str(text)))
            return other
        return None if isinstance(text, Say) and not (text or text.final) else text

    def _check(self, role: Role, to: str, aside: bool) -> None:
        if role not in (roles := typing.get_args(Role)):
            raise InputError(f"`role` cannot be {role!r}. Choose from: {', '.join(roles)}.")
        if aside and aside is not True:
            raise wrong_type("aside", "True or False, with `to` for who hears it", aside)
        if (to or aside) and to not in (names := [agent.name for agent in self.agents]):
            raise InputError(f"`to` must name someone in the conversation. {nearest(to, names)}")

    async def step(
        self,
        *,
        order: Sequence[Agent | str] | None = None,
        cue: Callable[[Agent], str] | str | None = None,
    ) -> list[Said]:
        """Let each agent speak once, in `order` if given, and move the clock on.

        `cue` is a private direction for all, or a function that gives each theirs in turn.
        """
        start = len(self.transcript)
        speakers = self.agents if order is None else check_list(order, "order", "agents")
        for agent in [*map(self._find, speakers)]:
            await self.turn(agent, cue(agent) if callable(cue) else cue or "")
        self.time += 1
        return self.transcript[start:]
