"""The tools of an MCP server, reached over standard input and output or over HTTP."""

import asyncio
import contextlib
import functools
import json
import os
import shlex
import tempfile
from collections.abc import AsyncIterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    PrivateAttr,
    SerializationInfo,
    ValidationInfo,
    field_serializer,
    model_validator,
)

from townhall.core.data import Line, Names, mistake
from townhall.core.errors import CallFailed, InputError
from townhall.core.extras import require
from townhall.core.inputs import NAMES_ONLY, Permissions, SavingContext, need_grant
from townhall.core.model import ToolDescription
from townhall.core.network import is_local
from townhall.core.scope import Scope
from townhall.core.text import digest, one_line, printable, suggest_spelling
from townhall.core.tool import Arguments, Site, Tool, ToolError, handle
from townhall.core.users_code import describe_error, without_keys
from townhall.tools.functions import as_text, schema_checker
from townhall.tools.http import TEMPORARY_STATUSES
from townhall.tools.spec import ThirdPartySpec, check_address, grant_variables

if TYPE_CHECKING:
    import httpx2
    from mcp import Client

_PATIENCE, _MOST_TOOLS = 60, 1000
"""Seconds for a server to start and list its tools."""
_LARGEST_EVENT = 32 * 2**20
"""Bytes in a streamed result. One screenshot can exceed the SDK's own limit of 1 MiB."""


def need_sdk() -> None:
    """Raise an error with the command to install the MCP SDK, if it is missing."""
    require("MCP", "mcp", install='"mcp>=2.4"')


@dataclass(frozen=True, kw_only=True)
class Server:
    """An MCP server: a program to start, or an address."""

    command: tuple[str, ...] = ()
    folder: str | None = None
    env: tuple[str, ...] = ()
    """The names of the variables that the program gets, besides a harmless few."""
    url: str = ""
    key: str = ""
    """The name of the variable that holds a bearer token."""

    @property
    def name(self) -> str:
        """A short name for messages, with no secret in it."""
        return urlsplit(self.url).netloc or " ".join(Path(word).name for word in self.command[:2])

    async def tools(self, scope: Scope) -> list[Tool]:
        """Return the server's tools. A live run asks for them, and any other uses the last list."""
        key = digest("mcp", self.command, self.url)
        if scope.context.mode == "live":
            _, listing = await self._get_connection(scope)
            await scope.context.store(key, ("mcp",), listing)
        elif (stored := scope.context.stored(key)) is not None:
            listing = stored
        else:
            scope.must_be_live()
            return []
        try:
            return [self._make_tool(*entry) for entry in json.loads(listing)]
        except ValueError as error:
            raise CallFailed(f"The MCP server {self.name} lists a broken tool: {error}.") from None

    def _make_tool(self, name: str, about: str, schema: dict[str, Any], reads_only: bool) -> Tool:
        return Tool(
            offer=ToolDescription(handle(name), one_line(about), schema),
            run=functools.partial(self._call, name),
            check=schema_checker(schema),
            kind="pure" if reads_only else "external",
            approve=not reads_only,
        )

    async def _call(self, name: str, arguments: Arguments, site: Site) -> str:
        from mcp import ConnectionClosedError, MCPError, SessionNotFoundError

        client, _ = await self._get_connection(site.scope)
        try:
            result = await client.call_tool(name, arguments)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            # Not an answer, so it is not journaled and the next run tries again.
            raise self._explain_status(error) or CallFailed(
                f"The connection to the MCP server {self.name} was lost."
            ) from None
        except MCPError as error:
            raise ToolError(str(error)) from None
        text = "\n".join(map(_text_of, result.content))
        if result.is_error:
            raise ToolError(text)
        return text or as_text(result.structured_content)

    def _explain_status(self, error: BaseException) -> CallFailed | None:
        """Explain a status that `_check_status` stopped, if that is what lies behind an error."""
        if not (status := getattr(error.__cause__, "status", None)):
            return None
        remedy = "Try again later."
        if status == 401:
            remedy = "Give `key` the name of a variable that holds a token which it accepts."
        return CallFailed(f"The MCP server {self.name} answered {status}. {remedy}")

    async def _get_connection(self, scope: Scope) -> tuple["Client", str]:
        return await scope.context.shared(digest("mcp", astuple(self)), self._connect)

    @contextlib.asynccontextmanager
    async def _connect(self) -> AsyncIterator[tuple["Client", str]]:
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with asyncio.timeout(_PATIENCE) as limit, self._open_client(log) as client:
                    listing = await _list_tools(client)
                    limit.reschedule(None)
                    yield client, listing
            except Exception as error:
                cause: BaseException = error
                while isinstance(cause, BaseExceptionGroup):
                    cause = cause.exceptions[0]
                log.seek(0)
                said = without_keys(one_line(log.read())[-300:]) or describe_error(cause)
                raise self._explain_status(cause) or CallFailed(
                    f"Cannot use the MCP server {self.name} ({said}). Check that it starts."
                ) from None

    @contextlib.asynccontextmanager
    async def _open_client(self, log: IO[str]) -> AsyncIterator["Client"]:
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if not self.url:
            env = {name: os.environ[name] for name in self.env if name in os.environ}
            program, *arguments = self.command
            parameters = StdioServerParameters(
                command=program, args=arguments, env=env, cwd=self.folder
            )
            async with Client(stdio_client(parameters, log)) as client:  # type: ignore[arg-type]
                yield client
            return
        token = os.environ.get(self.key, "").strip()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        is_remote = not is_local(self.url)
        http = httpx2.AsyncClient(headers=headers, timeout=None, trust_env=is_remote)
        http.event_hooks["response"].append(_check_status)
        transport = streamable_http_client(
            self.url,
            http_client=http,
            max_sse_event_size=_LARGEST_EVENT,
            keep_open_on_network_error=True,  # Or one broken call would end every other.
        )
        async with http, Client(transport) as client:
            yield client


async def _check_status(response: "httpx2.Response") -> None:
    """Fail a request that was turned away. The SDK would drop the status and call it an answer."""
    import httpx2

    request, status = response.request, response.status_code
    # An older server may refuse this probe in any way, and the SDK then greets it in the old one.
    is_probe = request.headers.get("mcp-method") == "server/discover"
    if (
        request.method == "POST"
        and not is_probe
        and (status == 401 or status in TEMPORARY_STATUSES)
    ):
        error = httpx2.RequestError(str(status), request=request)
        error.status = status  # type: ignore[attr-defined]
        raise error


def _text_of(part: Any) -> str:
    if part.type == "resource_link":
        return f"{part.name}: {part.uri}"
    return getattr(getattr(part, "resource", part), "text", "(Something that is not text.)")


async def _list_tools(client: "Client") -> str:
    """Return all the server's tools, as the JSON that the journal stores."""
    tools, cursor = list[Any](), None
    for _ in range(_MOST_TOOLS):  # A page may be empty and yet not be the last.
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            reads_only = bool(tool.annotations and tool.annotations.read_only_hint)
            tools.append(
                [tool.name, printable(tool.description or ""), tool.input_schema, reads_only]
            )
        if len(tools) > _MOST_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return json.dumps(tools)
    raise ValueError(f"it lists more than the limit of {_MOST_TOOLS:,} tools or pages")


class McpSpec(ThirdPartySpec):
    """The tools of an MCP server."""

    mcp: str | tuple[str, ...]
    """An address, or the command that starts the server."""
    only: Names = ()
    """The names of the tools to offer. By default, all."""
    env: Names = ()
    """The environment variables that the server's program gets, besides a few harmless ones."""
    key: Line = ""
    """The environment variable that holds the bearer token for an address."""

    _server: Server = PrivateAttr()

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        need_sdk()
        grant_variables(info, *self.env, self.key)
        if isinstance(target := self.mcp, str) and "://" in target.partition(" ")[0]:
            self._server = Server(url=check_address(target, info, "mcp"), key=self.key)
            return self
        words = shlex.split(target, posix=os.name != "nt") if isinstance(target, str) else target
        if not words:
            raise mistake("give the command that starts the server, or its address.", "mcp")
        need_grant(info, f"run:{words[0]}", f"the study would start `{shlex.join(words)}`")
        home = str(info.context.home.resolve()) if isinstance(info.context, Permissions) else None
        self._server = Server(command=tuple(words), folder=home, env=self.env)
        return self

    @field_serializer("mcp")
    def _hide_address(self, mcp: Any, info: SerializationInfo) -> Any:
        """A command or an address may hold a token or a path, so the journal gets its hash."""
        if isinstance(info.context, SavingContext):
            raise InputError("A server's address is not kept.")
        return digest(mcp).hex() if info.context == NAMES_ONLY else mcp

    @property
    def effects(self) -> set[str]:
        return {self.kind or "undeclared"}

    async def list_server_tools(self, scope: Scope) -> list[Tool]:
        tools = await self._server.tools(scope)
        names, wanted = [tool.name for tool in tools], list(map(handle, self.only))
        for name in wanted:
            if tools and name not in names:
                raise CallFailed(
                    f"The MCP server has no tool {name!r}. {suggest_spelling(name, names)}"
                )
        return [self.apply_settings(tool) for tool in tools if tool.name in wanted or not wanted]
