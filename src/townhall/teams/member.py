"""What all who can be in a team have, as a user writes them."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, cast

from pydantic import (
    BeforeValidator,
    PlainValidator,
    SerializeAsAny,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticSerializationError
from ruamel.yaml import YAML

from townhall.agents.listener import TASK
from townhall.core.agent import Agent
from townhall.core.data import Data, Line, Name, mistake, several
from townhall.core.errors import InputError
from townhall.core.inputs import Permissions
from townhall.core.text import name_key
from townhall.core.written import save_file
from townhall.teams.settings import Takeover

MOST_MEMBERS = 200
"""In a team, with all that is inside it."""


def _member(given: Any, info: ValidationInfo) -> "Member":
    from townhall.teams.loading import member_of  # Members hold members of every kind.

    return member_of(given, info.context)


AnyMember = Annotated[SerializeAsAny["Member"], PlainValidator(_member)]
Members = Annotated[tuple[AnyMember, ...], BeforeValidator(several)]


class Member(Data):
    name: Name
    about: Line = ""
    """What it is for, as others are told. Without it, they are told the start of its role."""
    takeover: Annotated[tuple[Takeover, ...], BeforeValidator(several)] = ()

    _ELSEWHERE: ClassVar = {
        **dict.fromkeys(("system_message", "instructions"), "role"),
        **dict.fromkeys(("model_client", "llm_config"), "model"),
        **dict.fromkeys(("max_messages", "max_round"), "max_turns"),
        **dict.fromkeys(("termination_condition", "is_termination_msg"), "until"),
        **dict.fromkeys(("selector_func", "speaker_selection_method"), "speaker"),
        "description": "about",
        "participants": "agents",
        "output_content_type": "result",
        "max_tool_iterations": "max_steps",
        "reflect_on_tool_use": "relays",
        "human_input_mode": "asks",
    }

    if TYPE_CHECKING:  # The constructor takes looser values than the fields hold.

        def __init__(self, **fields: Any) -> None: ...

    def agent(self) -> Agent:
        """Give a fresh agent, for a conversation that you direct."""
        from townhall.teams.bound import DirectedAgent, acting_functions
        from townhall.teams.building import Builder

        agent, functions = Builder().build(self), list(acting_functions(self))
        return cast(Agent, DirectedAgent(agent, functions)) if functions else agent

    def save(self, path: str | Path) -> None:
        """Write it as YAML, to be used by the file's name."""
        path, text = Path(path), io.StringIO()
        try:
            context = Permissions.of(path.parent, ())
            settings = self.model_dump(mode="json", exclude_unset=True, context=context)
        except PydanticSerializationError as error:
            raise InputError(str(error).rpartition("InputError: ")[2]) from None
        YAML().dump(settings, text)
        save_file(path, text.getvalue())

    def model_post_init(self, context: Any, /) -> None:
        """Count as set what tells its kind in a file, so that it is saved."""
        self.model_fields_set.update({"kind", "asks"} & type(self).model_fields.keys())

    def inner_members(self) -> tuple["Member", ...]:
        return ()

    def all_members(self) -> Iterator["Member"]:
        yield self
        for member in self.inner_members():
            yield from member.all_members()

    @model_validator(mode="after")
    def _check_inner(self) -> Self:
        if next(itertools.islice(self.all_members(), MOST_MEMBERS, None), None):
            raise mistake(f"a team is limited to {MOST_MEMBERS} agents, nested ones included.")
        names = [name_key(member.name) for member in self.inner_members()]
        for member in self.inner_members():
            if member.name == TASK:
                raise mistake(f"{TASK!r} is the name that the task goes by. Rename that agent.")
            if names.count(name_key(member.name)) > 1:
                raise mistake(f"two agents are named {member.name!r}. Give each its own `name`.")
        return self
