"""Build the agent that `Member.agent` returns, for a conversation that the user's code directs."""

from typing import Any, cast

from townhall.core.agent import Agent
from townhall.core.scope import Scope
from townhall.teams.bound import acting_functions
from townhall.teams.building import Builder
from townhall.teams.member import Member, make_agent
from townhall.tools.bindings import Binding, BoundFunctions
from townhall.tools.task_state import get_task_state


@make_agent.register
def _make_directed_agent(member: Member) -> Agent:
    agent, functions = Builder().build(member), list(acting_functions(member))
    return cast(Agent, DirectedAgent(agent, functions)) if functions else agent


class DirectedAgent:
    """Tracks the bound data of an agent in a conversation that the user's own code directs."""

    def __init__(self, agent: Agent, functions: list[object]) -> None:
        self._agent = agent
        self._functions = functions
        self._tracked: tuple[BoundFunctions, Binding] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_agent"), name)

    async def act(self, scope: Scope, cue: str = "") -> str:
        if not self._tracked:
            bound = BoundFunctions(scope.context, f"agent {self._agent.name}", self._functions)
            self._tracked = bound, await bound.identify()
        bound, get_task_state(scope).binding = self._tracked
        finished = False
        try:
            text, finished = await self._agent.act(scope, cue), True
            return text
        finally:
            await bound.remember(finished=finished)
