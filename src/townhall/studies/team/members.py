"""Who can be in a team, as a user writes them."""

import copy
import inspect
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticSerializationError
from ruamel.yaml import YAML

from townhall.agents.listener import TASK
from townhall.core.agent import Agent
from townhall.core.data import Data, Filled, Line, listed, mistake
from townhall.core.errors import InputError
from townhall.core.inputs import Reach
from townhall.core.text import digest, name_key, nearest
from townhall.core.users_code import plain_values, version_of
from townhall.people import Person
from townhall.studies.places import mistakes
from townhall.studies.team.references import Code
from townhall.studies.team.settings import (
    Condition,
    Files,
    ModelName,
    Result,
    Speaker,
    Takeover,
    Text,
    several,
    word,
)
from townhall.studies.team.toolset import Approval, Names, Tools
from townhall.studies.yaml_text import read_yaml
from townhall.tools.sandbox import Sandbox

MOST_MEMBERS, _DEEPEST = 200, 10
"""In a team with all that is inside it; and of saved files that use each other."""
_OF_A_STUDY = ("kind", "title", "task", "tasks", "prompt", "sample", "score", "designs")


def _member(given: Any, info: ValidationInfo) -> "Member":
    if isinstance(given, Member):
        return given
    if isinstance(given, Person):
        given = {"person": given}
    elif isinstance(given, str | PathLike):
        given = {"use": given}
    elif hasattr(given, "act") and hasattr(given, "listen"):
        given = {"name": given.name, "instance": given}
    elif callable(given):
        given = {"function": given}
    elif not isinstance(given, Mapping):
        raise mistake("an agent is settings, like {name: Critic, role: You find faults.}")
    return _stated(given, info.context)


def _stated(given: Mapping[str, Any], context: Any) -> "Member":
    settings = {name_key(str(key)): value for key, value in given.items()}
    if "agents" in settings:  # A study serves as a team, without its tasks.
        settings = {key: value for key, value in settings.items() if key not in _OF_A_STUDY}
    if (name := settings.pop("use", None)) is not None:
        saved = _saved(str(name), context if isinstance(context, Reach) else Reach.of(Path(), ()))
        own = {key: getattr(saved, key) for key in saved.model_fields_set}
        return type(saved).model_validate(own | settings, context=context)
    marks = {"agents": Group, "function": Function, "person": Played, "instance": Own}
    marks |= dict.fromkeys(("asks", "runs", "reply"), UserProxy)
    kind: Any = next((kind for key, kind in marks.items() if key in settings), Assistant)
    member: Member = kind.model_validate(settings, context=context)
    return member


def _saved(name: str, reach: Reach) -> "Member":
    folders = (reach.home, reach.home / "agents", reach.home / "teams")
    names = [name] if name.endswith((".yaml", ".yml")) else [f"{name}.yaml", f"{name}/study.yaml"]
    files = (folder / it for folder in folders for it in names)
    if not (file := next((it for it in files if it.is_file()), None)):
        known = [
            it.stem for folder in folders for it in folder.glob("*.yaml") if it.stem != "study"
        ]
        hint = nearest(name, known) if known else f"Give its settings, like {{name: {name}}}."
        raise mistake(f"no agent or team is saved as {name!r}, here or in agents/. {hint}")
    file = reach.checked(file.absolute())
    if file.resolve() in reach.using or len(reach.using) >= _DEEPEST:
        raise mistake(f"{file.name} uses itself, or is nested over {_DEEPEST} files deep.")
    try:
        return _read(file, replace(reach, allowed=(reach.home, *reach.allowed)))
    except InputError as error:
        raise mistake(str(error)) from None


def _read(file: Path, reach: Reach) -> "Member":
    data, places = read_yaml(file)
    if not isinstance(data, dict):
        raise InputError(f"{file}, line 1: an agent is settings, like `role: You find faults.`")
    named = {"name": file.resolve().parent.name if file.stem == "study" else file.stem}
    own = {name_key(key): value for key, value in data.items()}
    reach = replace(reach, home=file.parent.absolute(), using=(*reach.using, file.resolve()))
    try:
        return _stated(named | own, reach)
    except ValidationError as invalid:
        raise mistakes(invalid, places) from None


def load_agent(path: str | Path, *, allow: Iterable[str] = ()) -> "Member":
    """Read an agent or a team that was saved. It is trusted as little as a study file is."""
    return _read(Path(path), Reach.of(Path(path).parent, allow))


AnyMember = Annotated[SerializeAsAny["Member"], PlainValidator(_member)]
Members = Annotated[tuple[AnyMember, ...], BeforeValidator(several)]


class Member(Data):
    name: Annotated[Line, Filled, Field(max_length=100)]
    about: Line = ""
    """What it is for, as others are told. Without it, they are told the start of its role."""
    takeover: Annotated[tuple[Takeover, ...], BeforeValidator(several)] = ()

    if TYPE_CHECKING:  # The constructor takes looser values than the fields hold.

        def __init__(self, **fields: Any) -> None: ...

    def agent(self) -> Agent:
        """Give a fresh agent, for a conversation that you direct."""
        from townhall.studies.team.building import Builder

        return Builder().build(self)

    def save(self, path: str | Path) -> None:
        """Write it as YAML, to be used by the file's name."""
        path, text = Path(path), io.StringIO()
        try:
            context = Reach.of(path.parent, ())
            settings = self.model_dump(mode="json", exclude_unset=True, context=context)
        except PydanticSerializationError as error:
            raise InputError(str(error).rpartition("InputError: ")[2]) from None
        YAML().dump(settings, text)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.getvalue(), "utf-8")

    def model_post_init(self, context: Any, /) -> None:
        """Count as set what tells its kind in a file, so that it is saved."""
        self.model_fields_set.update({"kind", "asks"} & type(self).model_fields.keys())

    def _inner(self) -> tuple["Member", ...]:
        return ()

    def _everyone(self) -> Iterator["Member"]:
        yield self
        for member in self._inner():
            yield from member._everyone()

    @model_validator(mode="after")
    def _check_inner(self) -> Self:
        if (
            sum(1 for _ in zip(self._everyone(), range(MOST_MEMBERS + 1), strict=False))
            > MOST_MEMBERS
        ):
            raise mistake(f"a team is limited to {MOST_MEMBERS} agents, nested ones included.")
        names = [name_key(member.name) for member in self._inner()]
        for member in self._inner():
            if member.name == TASK:
                raise mistake(f"{TASK!r} is the name that the task goes by. Rename that agent.")
            if names.count(name_key(member.name)) > 1:
                raise mistake(f"two agents are named {member.name!r}. Give each its own `name`.")
        return self


class _Equipped(Member):
    tools: Tools = ()
    consults: Members = ()
    """Agents and teams that it can put a question to, out of the others' hearing."""

    def _inner(self) -> tuple[Member, ...]:
        return self.consults

    @model_validator(mode="after")
    def _check_consults(self) -> Self:
        for at, it in enumerate(self.consults):
            if getattr(it, "handoffs", ()):
                raise mistake("one who is consulted has nobody to hand over to.", "consults", at)
        return self


class Assistant(_Equipped):
    """An agent played by a model."""

    name: Annotated[Line, Filled, Field(max_length=100)] = "Assistant"
    role: Text = ""
    handoffs: Names = ()
    options: Names = ()
    """All that it may say."""
    writes: Annotated[Literal["python", "shell"], word] | None = None
    result: Result | None = None
    documents: Files = ()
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
        return self


def _asks(given: Any) -> Any:
    """Its four words are read as words, and anything else as a condition."""
    spelt = {"true": "always", "yes": "always", "false": "never", "no": "never", "at_end": "end"}
    spelt |= {"at_the_end": "end", "terminate": "end", "when_stuck": "stuck"}
    key = name_key(str(given)) if isinstance(given, str | bool) else ""
    return (
        spelt.get(key, key) if spelt.get(key, key) in ("always", "never", "end", "stuck") else given
    )


def _when(given: Any, info: ValidationInfo) -> Any:
    if isinstance(given := _asks(given), str) and " " not in given.strip():
        if given in (words := ("always", "never", "end", "stuck")):
            return given
        if ".py:" not in given and given.isascii():
            raise mistake(
                f"{given!r} is not a time to ask, nor a sentence. {nearest(given, words)}"
            )
    return Condition.model_validate(given, context=info.context)


class UserProxy(Member):
    """Stands for a person, and runs the code in others' messages."""

    name: Annotated[Line, Filled, Field(max_length=100)] = "User"
    asks: Annotated[str | Condition, PlainValidator(_when)] | None = None
    """Without it, `never` for one that has something to say by itself, and otherwise `always`."""
    runs: Annotated[
        tuple[Annotated[Literal["python", "shell"], word], ...], BeforeValidator(listed)
    ] = ()
    approve: Approval = False
    reply: Text = ""
    """What it says when it neither asks nor has code to run."""
    default: Text | None = None
    """The person's answer when nobody is there."""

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


class Played(Member):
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
    if isinstance(info.context, Reach):
        raise InputError(f"{agent.name} is an object, which cannot be saved.")
    person = getattr(agent, "person", None)
    told = person.told() if isinstance(person, Person) else None
    return digest(version_of(agent), plain_values(getattr(agent, "__dict__", {})), told).hex()


class Own(Member):
    """Any object that keeps the `Agent` contract. Each task gets a copy."""

    instance: Annotated[Any, AfterValidator(_copyable), PlainSerializer(_identity)]


class Group(Member):
    """A team, without what it is asked to do."""

    name: Annotated[Line, Filled, Field(max_length=100)] = "Team"
    agents: Members = ()
    role: Text = ""
    pattern: Annotated[Literal["chat", "sequence", "parallel", "vote", "debate"], word] = "chat"
    speaker: Speaker | None = None
    transitions: dict[Line, Names] | None = None
    until: Annotated[tuple[Condition, ...], BeforeValidator(several)] = ()
    max_turns: Annotated[int, Field(ge=1, le=1_000_000)] = 10
    max_repeats: Annotated[int, Field(ge=0)] = 3
    answer_from: Line = ""
    merge: AnyMember | None = None
    agree: Annotated[int, Field(ge=1)] | None = None
    rounds: Annotated[int, Field(ge=1, le=100)] = 2
    compare: Annotated[Literal["text", "number"], word] = "text"
    sandbox: Sandbox | None = None
    files: Files = ()
    """What the workspace starts with."""

    def _inner(self) -> tuple[Member, ...]:
        return (*self.agents, *filter(None, [self.merge]))

    @property
    def _may_be_empty(self) -> bool:
        return False

    @model_validator(mode="after")
    def _check_pattern(self) -> Self:
        if not (self.agents or self._may_be_empty):
            raise mistake("a team needs `agents`, like [{name: Writer, role: You write.}].")
        for setting, patterns in _ONLY_FOR.items():
            if setting in self.model_fields_set and self.pattern not in patterns:
                wanted = " or ".join(patterns)
                raise mistake(f"`{setting}` is for `pattern: {wanted}`. Change one.", setting)
        if (self.agree or 0) > len(self.agents):
            raise mistake(f"there are only {len(self.agents)} agents to agree.", "agree")
        names = [it.name for it in self.agents]
        for name, place in self._named():
            if name not in names:
                raise mistake(f"the team has no agent {name!r}. {nearest(name, names)}", *place)
        return self

    def _named(self) -> Iterator[tuple[str, tuple[str | int, ...]]]:
        if self.answer_from:
            yield self.answer_from, ("answer_from",)
        for speaker, others in (self.transitions or {}).items():
            yield from ((name, ("transitions", speaker)) for name in (speaker, *others))
        for at, agent in enumerate(self.agents):
            for name in getattr(agent, "handoffs", ()):
                if self.pattern != "chat":
                    raise mistake("hand-offs are for `pattern: chat`.", "agents", at, "handoffs")
                yield name, ("agents", at, "handoffs")


_ONLY_FOR: dict[str, tuple[str, ...]]
_ONLY_FOR = dict.fromkeys(("speaker", "transitions", "max_turns", "max_repeats"), ("chat",))
_ONLY_FOR |= dict.fromkeys(("until", "answer_from"), ("chat", "sequence"))
_ONLY_FOR |= dict.fromkeys(("agree", "compare"), ("vote", "debate"))
_ONLY_FOR |= {"merge": ("parallel",), "rounds": ("debate",)}
