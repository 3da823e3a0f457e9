"""Find the user's functions in a team, to track the data that they are bound to."""

from collections.abc import Iterator

from pydantic import BaseModel

from townhall.core.references import Reference
from townhall.teams.member import Member
from townhall.teams.members import CustomAgent, Function
from townhall.teams.settings import Takeover
from townhall.tools.function_spec import FunctionSpec


def acting_functions(member: Member) -> Iterator[object]:
    """Yield the tools and agents that are the user's code. Their results are journaled."""
    for setting in _settings_in(member):
        if isinstance(setting, FunctionSpec | Function | Takeover):
            yield setting.function.target
        elif isinstance(setting, CustomAgent):
            yield setting.instance


def steering_functions(member: Member) -> Iterator[object]:
    """Yield the other functions, such as conditions and scorers, which are not journaled."""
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
