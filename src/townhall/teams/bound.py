"""Find the user's functions in a team, to track the data that they are bound to."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from townhall.core.agent import Agent
from townhall.core.references import Reference
from townhall.core.scope import Scope
from townhall.teams.member import Member
from townhall.teams.members import Function, Own
from townhall.teams.settings import Takeover
from townhall.tools.bindings import Binding, BoundFunctions
from townhall.tools.desk import desk_of
from townhall.tools.own import FunctionSpec


def acting_functions(member: Member) -> Iterator[object]:
    """Yield the tools and agents that are the user's code. Their results are journaled."""
    for setting in _settings_in(member):
        if isinstance(setting, FunctionSpec | Function | Takeover):
            yield setting.function.target
        elif isinstance(setting, Own):
            yield setting.instance


def steering_functions(member: Member) -> Iterator[object]:
    """Yield the other functions, such as conditions and scorers. Every play calls them anew."""
    acting = set(map(id, acting_functions(member)))
    for setting in _settings_in(member):
        if isinstance(setting, Reference) and id(setting.target) not in acting:
            yield setting.target


def _settings_in(setting: object) -> Iterator[object]:
    if isinstance(setting, BaseModel | Reference):
        yield setting
    if isinstance(setting, BaseModel):
        # What `reset` is bound to is a tool's state, which is cleared before it is used.
        setting = {name: value for name, value in vars(setting).items() if name != "reset"}
    if isinstance(setting, dict | tuple):
        for inner in setting.values() if isinstance(setting, dict) else setting:
            yield from _settings_in(inner)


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
        (bound, desk_of(scope).binding), finished = self._tracked, False
        try:
            text, finished = await self._agent.act(scope, cue), True
            return text
        finally:
            await bound.remember(finished=finished)
