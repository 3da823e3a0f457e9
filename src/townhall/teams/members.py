"""The kinds of single agent, as a user writes them."""

import copy
import inspect
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from townhall.agents.config import AgentConfig
from townhall.core.data import Line, Name, Names, listed, mistake, word
from townhall.core.errors import InputError
from townhall.core.inputs import Permissions
from townhall.core.references import Code, as_given
from townhall.core.text import digest, name_key, nearest
from townhall.core.users_code import plain_values, version_of
from townhall.engine.conditions import Condition
from townhall.memory.settings import MemorySetting
from townhall.people import Person
from townhall.teams.member import Member, Members
from townhall.teams.settings import Files, ModelName, Result, Text
from townhall.teams.toolset import Tools
from townhall.tools.spec import Approval


class _Equipped(Member):
    tools: Tools = ()
    consults: Members = ()
    """Agents and teams that it can put a question to, out of the others' hearing."""

    def inner_members(self) -> tuple[Member, ...]:
        return self.consults

    @model_validator(mode="after")
    def _check_consults(self) -> Self:
        for at, it in enumerate(self.consults):
            if getattr(it, "handoffs", ()):
                raise mistake("one who is consulted has nobody to hand over to.", "consults", at)
        return self


class Assistant(AgentConfig, _Equipped):
    """An agent played by a model."""

    name: Name = "Assistant"
    role: Text = ""
    handoffs: Names = ()
    options: Names = ()
    """All that it may say."""
    writes: Annotated[Literal["python", "shell"], word] | None = None
    result: Result | None = None
    documents: Files = ()
    skills: MemorySetting = None
    passages: Annotated[int, Field(ge=1, le=50)] = 3
    reads: Annotated[Literal["all", "last"], word] = "all"
    relays: bool = False
    model: ModelName | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.3
    max_tokens: Annotated[int, Field(ge=16, le=100_000)] = 1024
    max_steps: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Rounds of calls in one turn, or of reading its documents."""

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = [it for it in ("documents", "options", "writes") if getattr(self, it)]
        given += [it for it in ("tools", "consults", "handoffs", "result") if getattr(self, it)]
        if len(given) > 1 and given[0] in ("documents", "options", "writes"):
            raise mistake(
                f"an agent with `{given[0]}` cannot have `{given[1]}`. Make it two agents, one "
                "of which `consults` the other.",
                given[1],
            )
        tools = (spec for it in self.all_members() for spec in getattr(it, "tools", ()))
        if any("external" in it.effects for it in tools):
            for it in (it for it in self.strategy if it.repeats):
                raise mistake(
                    f"{it.use} answers several times, so it would repeat what an external tool "
                    "does. Give that tool to another agent.",
                    "strategy",
                )
        return self


def _when(given: Any, info: ValidationInfo) -> Any:
    """Its four words are read as words, and anything else as a condition."""
    if isinstance(given, str | bool) and " " not in str(given).strip():
        if name_key(given := str(given)) in (words := ("always", "never", "end", "stuck")):
            return name_key(given)
        if ".py:" not in given and given.isascii():
            raise mistake(
                f"{given!r} is not a time to ask, nor a sentence. {nearest(given, words)}"
            )
    return Condition.model_validate(given, context=info.context)


class UserProxy(Member):
    """Stands for a person, and runs the code in others' messages."""

    name: Name = "User"
    asks: Annotated[str | Condition, PlainValidator(_when), as_given] | None = None
    """Without it, `never` for one that has something to say by itself, and otherwise `always`."""
    runs: Annotated[
        tuple[Annotated[Literal["python", "shell"], word], ...], BeforeValidator(listed)
    ] = ()
    approve: Approval = False
    reply: Text = ""
    """What it says when it neither asks nor has code to run."""
    default: Text | None = None
    """The person's answer when nobody is there."""

    @property
    def may_ask(self) -> bool:
        return (
            bool(self.approve)
            or (self.asks or ("never" if self.runs or self.reply else "always")) != "never"
        )

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None: ...


class Function(_Equipped):
    """An agent that is a function of the messages so far."""

    name: Annotated[Line, Field(max_length=100)] = ""
    function: Code

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _named(self) -> Self:
        if (self.tools or self.consults) and not inspect.iscoroutinefunction(self.function.target):
            raise mistake("a function with tools must be `async def`, and await them.", "function")
        self.__dict__["name"] = self.name or self.function.name
        return self


class Played(AgentConfig, Member):
    """A simulated person, as in a focus group."""

    name: Annotated[Line, Field(max_length=100)] = ""
    person: Person

    @model_validator(mode="after")
    def _named(self) -> Self:
        self.__dict__["name"] = self.name or self.person.name or "Person"
        return self


def _copyable(given: Any) -> Any:
    if not hasattr(given, "act"):
        raise mistake("`instance` is for an agent object, which only Python can give.")
    try:
        copy.deepcopy(given)
    except TypeError as error:
        raise mistake(
            f"each task needs a copy of {given.name} ({error}). Add __deepcopy__."
        ) from None
    return given


def _identity(agent: Any, info: Any) -> Any:
    if isinstance(info.context, Permissions):
        raise InputError(f"{agent.name} is an object, which cannot be saved.")
    person = getattr(agent, "person", None)
    told = person.told() if isinstance(person, Person) else None
    return digest(version_of(agent), plain_values(getattr(agent, "__dict__", {})), told).hex()


class Own(Member):
    """Any object that keeps the `Agent` contract. Each task gets a copy."""

    instance: Annotated[Any, AfterValidator(_copyable), PlainSerializer(_identity)]
