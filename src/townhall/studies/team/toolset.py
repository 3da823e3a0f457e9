"""A tool as a user gives it: one of ours, a function, an MCP server or an OpenAPI description."""

import dataclasses
import fnmatch
import functools
import inspect
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar, overload
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    SerializationInfo,
    TypeAdapter,
    ValidationInfo,
    field_serializer,
    model_validator,
)

from townhall.core.data import Data, Line, listed, mistake
from townhall.core.errors import CallFailed, InputError
from townhall.core.files import sha256
from townhall.core.inputs import NAMES_ONLY, InputFile, Keeping, Reach, dumped_path, need_grant
from townhall.core.references import Code, Reference, as_given, is_reference, referred
from townhall.core.scope import Scope
from townhall.core.text import count, digest, name_key, nearest
from townhall.core.tool import Kind, Tool, handle
from townhall.tools.files import file_tools
from townhall.tools.functions import from_function
from townhall.tools.mcp import Server, need_sdk
from townhall.tools.openapi import Service, read_description
from townhall.tools.sandbox import Sandbox

F = TypeVar("F", bound=Callable[..., Any])
_OURS = ("python", "shell", "files")
_TRUTH = TypeAdapter(bool)

Names = Annotated[tuple[Line, ...], BeforeValidator(listed)]


def _approval(given: Any, info: ValidationInfo) -> bool | Reference:
    if callable(given) or isinstance(given, Reference) or is_reference(given):
        return referred(given, info)
    word = {"always": True, "never": False}.get(name_key(str(given)), given)
    return _TRUTH.validate_python(word)


Approval = Annotated[bool | Code, PlainValidator(_approval), as_given]


class ToolSpec(Data):
    use: Annotated[Literal["python", "shell", "files"], BeforeValidator(name_key)] | None = None
    function: Code | None = None
    mcp: str | tuple[str, ...] | None = None
    """An address, or the command that starts the server."""
    openapi: InputFile | None = None
    url: Line = ""
    """Of the service, if its description has none or another."""
    only: Names = ()
    env: Names = ()
    key: Line = ""
    name: Line = ""
    description: Line = ""
    parameters: dict[str, Any] | None = None
    kind: Kind | None = None
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    max_output: Annotated[int, Field(ge=100, le=1_000_000)] | None = None
    approve: Approval | None = None
    """Without it, an external tool needs approval and no other does."""
    default: Line | None = None
    reset: Code | None = None

    _server: Server | None = PrivateAttr(None)
    _tools: Sequence[Tool] = PrivateAttr(())
    _notes: Sequence[str] = PrivateAttr(())

    if TYPE_CHECKING:  # The constructor takes looser values than the fields hold.

        def __init__(self, **fields: Any) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any, info: ValidationInfo) -> Any:
        if callable(given) or is_reference(given):
            given = {"function": given}
        elif isinstance(given, str):
            if name_key(given) not in _OURS:
                hint = f"{nearest(given, _OURS)} Your own is written like tools.py:search."
                raise mistake(f"there is no tool {given!r}. {hint}")
            return {"use": given}
        if not isinstance(given, Mapping):
            return given
        given = {name_key(str(key)): value for key, value in given.items()}
        if given.get("function") is None:
            return given
        function = referred(given["function"], info)
        return {**getattr(function.target, "_townhall_tool", {}), **given, "function": function}

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if self._server or self._tools:
            return self
        if sum(map(bool, (self.use, self.function, self.mcp, self.openapi))) != 1:
            raise mistake("a tool has exactly one of `use`, `function`, `mcp` and `openapi`.")
        own = {"only", "env", "key"} if self.mcp else set()
        own |= {"name", "description", "parameters", "reset"} if self.function else set()
        own |= {"only", "url", "key"} if self.openapi else set()
        own |= set() if self.use else {"kind", "timeout"}
        general = {"use", "function", "mcp", "openapi", "max_output", "approve", "default"}
        for setting in sorted(self.model_fields_set - own - general):
            hint = " The sandbox's time limit is `sandbox: {seconds: N}`." * (setting == "timeout")
            raise mistake(f"`{setting}` is not for this sort of tool. Remove it.{hint}", setting)
        if self.mcp:
            self._server = self._checked_server(self.mcp, info)
        elif self.openapi:
            self._tools = self._operations(self.openapi, info)
        elif self.function:
            if (self.kind == "stateful") != bool(self.reset):
                raise mistake(
                    "`kind: stateful` goes with `reset`, a function that clears the state."
                )
            try:
                made = from_function(self.function.target, self.kind or "pure", self.parameters)
            except ValueError as error:
                raise mistake(f"{error}.", "function") from None
            name, about = handle(self.name or made.name), self.description or made.offer.description
            offer = dataclasses.replace(made.offer, name=name, description=about)
            self._tools = [dataclasses.replace(made, offer=offer, version=self.function.version)]
        return self

    @field_serializer("openapi", when_used="json-unless-none")
    def _versioned(self, file: Path, info: SerializationInfo) -> str:
        """An edit to the description is an edit to the study."""
        if info.context != NAMES_ONLY:
            return dumped_path(file, info)
        return f"{file.name}@{sha256(file)[:16]}"

    @field_serializer("mcp")
    def _private(self, mcp: Any, info: SerializationInfo) -> Any:
        """A command or an address may hold a token or a path, so the journal gets its hash."""
        if mcp and isinstance(info.context, Keeping):
            raise InputError("A server's address is not kept.")
        return mcp and digest(mcp).hex() if info.context == NAMES_ONLY else mcp

    def _grant_variables(self, info: ValidationInfo) -> None:
        for variable in filter(None, (*self.env, self.key)):
            need_grant(info, f"env:{variable}", f"the study would hand {variable} to a server")

    def _granted(self, address: str, info: ValidationInfo, setting: str) -> str:
        self._grant_variables(info)
        url = urlsplit(address)
        if url.scheme not in ("http", "https") or not url.hostname or url.username or url.query:
            raise mistake(
                "write the address like https://example.com/api, with no user name or query. "
                "`key` names the environment variable that holds a token.",
                setting,
            )
        need_grant(info, f"host:{url.netloc}", f"the study would send to {url.netloc}")
        return address

    def _operations(self, file: Path, info: ValidationInfo) -> list[Tool]:
        described = read_description(file)
        if not (address := self.url or described.server).startswith("http") or "{" in address:
            raise mistake(
                f"{file.name} gives no whole address for its service. Add `url`.", "openapi"
            )
        tools = Service(described, self._granted(address, info, "url"), self.key).tools
        names = [it.name for it in tools]
        for wanted in (it for it in self.only if not fnmatch.filter(names, it)):
            raise mistake(
                f"{file.name} has no operation {wanted!r}. {nearest(wanted, names)}", "only"
            )
        if described.left_out and not self.only:
            number, first = count(len(described.left_out), "operation"), described.left_out[0]
            self._notes = [
                f"{file.name}: left out {number} that must send a file, such as {first}."
            ]
        return [
            it for it in tools if any(fnmatch.fnmatchcase(it.name, one) for one in self.only or "*")
        ]

    def _checked_server(self, given: str | Sequence[str], info: ValidationInfo) -> Server:
        need_sdk()
        if isinstance(given, str) and "://" in given.partition(" ")[0]:
            return Server(url=self._granted(given, info, "mcp"), key=self.key)
        self._grant_variables(info)
        words = shlex.split(given, posix=os.name != "nt") if isinstance(given, str) else given
        if not words:
            raise mistake("give the command that starts the server, or its address.", "mcp")
        need_grant(info, f"run:{words[0]}", f"the study would start `{shlex.join(words)}`")
        home = str(info.context.home.resolve()) if isinstance(info.context, Reach) else None
        return Server(command=tuple(words), folder=home, env=self.env)

    @property
    def effects(self) -> str:
        """The kind of its tools, where that is known before a server is asked."""
        is_external = any(it.kind == "external" for it in self._tools)
        return "workspace" if self.use else self.kind or ("external" if is_external else "pure")

    def at_hand(self, sandbox: Sandbox) -> list[Tool]:
        """Give its tools, unless they are a server's."""
        if self.use:
            tools = file_tools() if self.use == "files" else [sandbox.tool(self.use)]
        else:
            tools = list(self._tools)
        return list(map(self._adjusted, tools))

    async def served(self, scope: Scope) -> list[Tool]:
        tools = await self._server.tools(scope) if self._server else []
        names, wanted = [tool.name for tool in tools], list(map(handle, self.only))
        for name in (name for name in wanted if tools and name not in names):
            raise CallFailed(f"The MCP server has no tool {name!r}. {nearest(name, names)}")
        return [self._adjusted(it) for it in tools if it.name in wanted or not wanted]

    def _adjusted(self, tool: Tool) -> Tool:
        approve: Any = self.approve.target if isinstance(self.approve, Reference) else self.approve
        kind = self.kind or tool.kind
        return dataclasses.replace(
            tool,
            kind=kind,
            timeout=self.timeout or tool.timeout,
            max_output=self.max_output or tool.max_output,
            approve=kind == "external" if approve is None else approve,
            default=self.default,
            reset=self.reset.target if self.reset else None,
        )


Tools = Annotated[
    tuple[ToolSpec, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


@overload
def tool(function: F, /, **settings: Any) -> F: ...
@overload
def tool(**settings: Any) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **settings: Any) -> Any:
    """Give a function the settings of a tool, such as its `kind` and `timeout`.

    A function with none needs no decorating. It can be called as before.
    """
    if function is None:
        return lambda function: tool(function, **settings)
    ToolSpec(function=function, **settings)

    def blocking(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def waiting(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    marked = functools.wraps(function)(
        waiting if inspect.iscoroutinefunction(function) else blocking
    )
    marked._townhall_tool = {**getattr(function, "_townhall_tool", {}), **settings}  # type: ignore[attr-defined]
    return marked
