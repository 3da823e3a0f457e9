"""Worlds work with a user's own agents, whichever optional capabilities those have."""

import asyncio

import townhall
from townhall.core.capabilities import GivesResult, Speaker, Voter, supports
from townhall.core.events.talk import Said
from townhall.worlds.chat import Chat
from townhall.worlds.speakers import in_turn


class Minimal:
    """Has only the four members that every agent needs."""

    def __init__(self, name):
        self.name = name
        self.heard = []

    def listen(self, event):
        if isinstance(event, Said):
            self.heard.append(event.text)

    def adopt(self, goal):
        pass

    async def act(self, scope, cue=""):
        return f"{self.name} has heard {len(self.heard)}."


class Wrapper:
    def __init__(self, agent):
        self._agent = agent

    def __getattr__(self, name):
        return getattr(self._agent, name)


class Mailbox:
    """A world in which only the first agent hears what is said."""

    def __init__(self, scope, agents):
        self.scope = scope
        self.agents = agents
        self.time = 1
        self.transcript = []

    def broadcast(self, text, *, speaker="Moderator", role="moderator"):
        said = Said(speaker=speaker, text=text, role=role, time=self.time)
        self.transcript.append(said)
        self.agents[0].listen(said)
        return said

    async def turn(self, agent, cue="", *, role="participant"):
        text = await agent.act(self.scope / f"round {self.time}", cue)
        return self.broadcast(text, speaker=agent.name, role=role)

    async def step(self):
        said = [await self.turn(agent) for agent in self.agents]
        self.time += 1
        return said


def test_a_minimal_agent_can_speak_and_has_no_optional_capability():
    assert supports(Minimal("Ana"), Speaker)
    assert not supports(Minimal("Ana"), Voter)


def test_a_wrapper_has_the_capabilities_that_it_passes_on():
    wrapped = Wrapper(townhall.Actor(townhall.Person(name="Ana")))

    assert supports(wrapped, Voter)
    assert not supports(wrapped, GivesResult)


def test_a_chat_plays_minimal_agents_in_a_world_of_the_users_own(tmp_path):
    async def play():
        model = townhall.ScriptedModel(lambda request: "")
        async with townhall.convene("mail", model=model, out=tmp_path / "run") as scope:
            world = Mailbox(scope, [Minimal("Ana"), Minimal("Ben")])
            await Chat(select=in_turn, max_turns=3)(scope, world, [])
            return [said.text for said in world.transcript]

    assert asyncio.run(play()) == ["Ana has heard 0.", "Ben has heard 0.", "Ana has heard 2."]
