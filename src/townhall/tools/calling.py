"""Carry out an agent's calls: check them, have them approved, and run each at most once.

A result is journaled before the agent hears of it. What else a resumed run needs depends on
the tool's kind:

    pure        nothing
    workspace   the files, from their snapshot
    stateful    the tool's state, rebuilt by repeating its calls before the first new one
    external    a person's word, if the call may have taken effect already
"""

import asyncio
import contextlib
import functools
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from townhall.core.errors import CallFailed, TownhallError
from townhall.core.events import Called, Outcome, Used, Waiting
from townhall.core.model import Call, Usage
from townhall.core.parallel import side_by_side
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped, digest, nearest
from townhall.core.tool import Arguments, Forbidden, NotSent, Site, Tool, ToolError, TryLater
from townhall.core.users_code import call as call_function
from townhall.core.users_code import consult, described, without_keys
from townhall.tools.oversight import MOST_ASKINGS, OVERSEER, ask_person, is_hedged, is_no, is_yes
from townhall.tools.workspace import Workspace

_SAYS = load_prompts(__package__, "calling")
NO_OUTPUT = _SAYS["empty"]
MOST_CALLS = 20
"""In one reply."""
ORDERED = ("workspace", "stateful")
"""The kinds whose results depend on the order of their calls."""

Result = tuple[Outcome, str]


@dataclass
class Desk:
    """What the tools of one task share."""

    task: tuple[str, ...]
    """Names it in a way that an edit leaves alone."""
    workspace: Workspace
    state: str = ""
    """A hash of the stateful calls so far."""
    backlog: list[tuple[Tool, Arguments]] = field(default_factory=list)
    """Those of them that were replayed, which the tool in this process has not seen."""
    cleared: list[object] = field(default_factory=list)
    fired: set[str] = field(default_factory=set)
    """The keys of the external calls that this play has come to."""
    overdue: set[str] = field(default_factory=set)
    """The external tools whose last call timed out, and may yet take effect."""


def desk_of(
    scope: Scope,
    folder: str = "conversation",
    files: Mapping[str, bytes] | None = None,
    task: tuple[str, ...] = (),
) -> Desk:
    """Give the unit's desk, setting it up at first with a workspace of those files."""
    if "desk" not in scope.play.state:
        scope.play.state["desk"] = Desk(task, Workspace(scope.venue, folder, files or {}))
    desk: Desk = scope.play.state["desk"]
    return desk


async def use(scope: Scope, agent: str, tools: Sequence[Tool], calls: Sequence[Call]) -> list[Used]:
    """Make the calls, in parallel unless their order could matter."""
    named = {tool.name: tool for tool in tools}
    called = [named[call.tool] for call in calls if call.tool in named]
    parts = {
        f"call {number}": functools.partial(_use, agent, named, call, number)
        for number, call in enumerate(calls, 1)
    }
    in_turn = any(it.writes or it.kind not in ("pure", "external") for it in called)
    return await side_by_side(scope, parts, in_turn=in_turn)


async def _use(
    agent: str, tools: Mapping[str, Tool], call: Call, number: int, scope: Scope
) -> Used:
    arguments, tool = call.arguments, tools.get(call.tool)
    result: Result
    tries = 1
    try:
        if tool is None:
            raise ToolError(_SAYS["unknown"].format(hint=nearest(call.tool, tools)))
        if number > MOST_CALLS:
            raise ToolError(_SAYS["too_many"].format(most=MOST_CALLS))
        _check(tool, arguments)
    except ToolError as error:
        told = clipped(without_keys(str(error)), 1000)
        result = "refused" if isinstance(error, Forbidden) else "invalid", told
    else:
        arguments, refusal = await _approved(scope, agent, tool, arguments)
        result = ("refused", refusal) if refusal else await _once(scope, tool, arguments)
        if tool.price and result[0] != "refused":
            scope.emit(Called(path=scope.path, usage=Usage(calls=0, cost=tool.price)))
        if tool.kind == "external" and result[0] != "refused":
            tries = max(_Intents(scope, tool, _key(scope, tool, arguments)).tries, 1)
            overdue = desk_of(scope).overdue
            (overdue.add if result[1] == _timed_out(tool) else overdue.discard)(tool.name)
        if arguments != call.arguments:
            edit = _SAYS["edited"].format(arguments=json.dumps(arguments, ensure_ascii=False))
            result = result[0], f"{edit}\n{result[1]}"
    outcome, text = result
    used = Used(agent=agent, tool=call.tool, arguments=arguments, result=text, outcome=outcome)
    scope.emit(used := replace(used, tries=tries))
    return used


def _check(tool: Tool, arguments: Any) -> None:
    if not isinstance(arguments, dict):
        raise ToolError(_SAYS["not_object"])
    tool.check(arguments)


async def _approved(
    scope: Scope, agent: str, tool: Tool, arguments: Arguments
) -> tuple[Arguments, str]:
    """Give the arguments to use, and why the call is refused if it is."""
    if not (
        await consult(scope, tool.approve, arguments) if callable(tool.approve) else tool.approve
    ):
        return arguments, ""
    text = asked = _SAYS["approve"].format(agent=agent, call=spell(tool.name, arguments))
    for _ in range(MOST_ASKINGS):
        scope /= "approval"
        answer = await ask_person(scope, _approval(text, tool, arguments), tool.default)
        if is_yes(answer):
            return arguments, ""
        if is_hedged(answer):
            text = f"{_SAYS['hedged']}\n{asked}"
            continue
        if not answer.startswith("{"):
            reason = "" if is_no(answer) else answer
            return arguments, f"{_SAYS['refused']} {reason}".strip()
        try:
            _check(tool, edited := arguments | json.loads(answer))
            return edited, ""
        except (ValueError, ToolError) as error:
            text = f"{_SAYS['bad_edit'].format(error=error)}\n{asked}"
    return arguments, _SAYS["unapproved"]


def _approval(text: str, tool: Tool, arguments: Arguments) -> Waiting:
    return Waiting(
        id="", who=OVERSEER, text=text, form="approval", tool=tool.name, arguments=arguments
    )


def spell(tool: str, arguments: Any) -> str:
    """Write a call for a person to read."""
    pairs = arguments.items() if isinstance(arguments, dict) else [("arguments", arguments)]
    listed = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in pairs)
    return f"{tool}({', '.join(listed)})"


def _key(scope: Scope, tool: Tool, arguments: Arguments) -> bytes:
    desk = desk_of(scope)
    # Mending an external tool is no reason to send its mail again.
    version = "" if tool.kind == "external" else tool.version
    before = {"workspace": desk.workspace.snapshot, "stateful": desk.state}.get(tool.kind, "")
    return scope.key("tool", tool.name, version, arguments, before)


async def _once(scope: Scope, tool: Tool, arguments: Arguments) -> Result:
    desk, venue = desk_of(scope), scope.venue
    if tool.kind == "inline":
        return await _run(scope, tool, arguments)
    key = _key(scope, tool, arguments)
    if tool.kind == "stateful":
        desk.state = key.hex()
    elif tool.kind == "external":
        desk.fired.add(key.hex())

    if (stored := venue.stored(key)) is not None:
        outcome, text, snapshot = json.loads(stored)
        if snapshot and tool.writes:  # It is not called again if the other files have changed.
            desk.workspace.add(snapshot)
        elif snapshot:
            desk.workspace.snapshot = snapshot
        desk.backlog += [(tool, arguments)] * (tool.kind == "stateful")
        return outcome, text
    if venue.mode == "rehearsal":
        return "ok", NO_OUTPUT
    scope.must_be_live()

    snapshot = ""
    if tool.kind == "external" and not await _may_fire(scope, tool, arguments, key):
        outcome, text = "refused", _SAYS["not_again"]
    else:
        venue.charge(tool.name, tool.price)
        async with _intending(scope, tool, arguments, key):
            if tool.kind == "workspace" or tool.writes:
                files, earlier = desk.workspace, desk.workspace.snapshot
                outcome, text = await _in_workspace(scope, tool, arguments)
                snapshot = files.since(earlier) if tool.writes else files.snapshot
            else:
                if tool.kind == "stateful":
                    await _rebuild(scope, tool)
                outcome, text = await _run(scope, tool, arguments)
    await venue.store(key, scope.path, json.dumps([outcome, text, snapshot]))
    return outcome, text


async def _run(scope: Scope, tool: Tool, arguments: Arguments) -> Result:
    outcome: Outcome = "failed"
    limit, folder = asyncio.timeout(tool.timeout), desk_of(scope).workspace.folder
    try:
        async with limit:
            text = await tool.run(arguments, Site(scope, folder))
        outcome = "ok"
    except ToolError as error:
        text = str(error)
    except TryLater as error:
        raise CallFailed(f"{tool.name} must be tried later. {without_keys(str(error))}") from None
    except Exception as error:
        if isinstance(error, TownhallError if tool.kind == "inline" else CallFailed):
            raise
        text = _timed_out(tool) if limit.expired() else described(error)
    for spelling in (folder.resolve(), folder):
        text = text.replace(str(spelling), "/workspace")
    return outcome, clipped(without_keys(text).strip("\n").rstrip(), tool.max_output) or NO_OUTPUT


def _timed_out(tool: Tool) -> str:
    return _SAYS["timeout"].format(seconds=tool.timeout or 0)


async def _in_workspace(scope: Scope, tool: Tool, arguments: Arguments) -> Result:
    workspace = desk_of(scope).workspace
    workspace.restore()
    result = await _run(scope, tool, arguments)
    try:
        workspace.save()
    except ToolError as error:
        return "failed", str(error)
    return result


async def _rebuild(scope: Scope, tool: Tool) -> None:
    desk = desk_of(scope)
    for reset in (it.reset for it in (*(earlier for earlier, _ in desk.backlog), tool)):
        if reset and reset not in desk.cleared:
            desk.cleared.append(reset)
            await consult(scope, call_function, reset)
    while desk.backlog:
        await _run(scope, *desk.backlog.pop(0))


class _Intents:
    """The journal's record of the external calls that were about to be made."""

    def __init__(self, scope: Scope, tool: Tool, key: bytes) -> None:
        self._scope = scope
        self._own = digest("intent", key.hex())
        self._ledger = digest("intents", desk_of(scope).task, tool.name)
        self.tries = int(scope.venue.stored(self._own) or 0)
        """Of this very call, in earlier runs."""

    def listed(self) -> list[list[str]]:
        """Give the key, the play and the words of each of the task's calls to the tool."""
        return list(json.loads(self._scope.venue.stored(self._ledger) or "[]"))

    async def store(self, listed: list[list[str]], tries: int) -> None:
        await self._scope.venue.store(self._ledger, self._scope.path, json.dumps(listed))
        await self._scope.venue.store(self._own, self._scope.path, str(tries))


async def _may_fire(scope: Scope, tool: Tool, arguments: Arguments, key: bytes) -> bool:
    """Ask a person before an external call that could be a repeat."""
    desk, intents = desk_of(scope), _Intents(scope, tool, key)
    stale = [
        it for at, play, it in intents.listed() if play != scope.play.key and at not in desk.fired
    ]
    if not (intents.tries or stale or tool.name in desk.overdue):
        return True
    why = "crashed" if intents.tries else "fired" if stale else "overdue"
    text = _SAYS[why].format(call=spell(tool.name, arguments), earlier=stale and stale[-1])
    asked = replace(_approval(text, tool, arguments), repeats=True)
    return is_yes(await ask_person(scope / f"again {intents.tries}", asked))


@contextlib.asynccontextmanager
async def _intending(
    scope: Scope, tool: Tool, arguments: Arguments, key: bytes
) -> AsyncIterator[None]:
    """Record the intent to make an external call, and take it back if nothing was sent."""
    if tool.kind != "external":
        yield
        return
    intents, own = (
        _Intents(scope, tool, key),
        [key.hex(), scope.play.key, spell(tool.name, arguments)],
    )
    await intents.store([*intents.listed(), own], intents.tries + 1)
    try:
        yield
    except NotSent:
        (listed := intents.listed()).remove(own)  # Read anew, for other calls go on meanwhile.
        await intents.store(listed, intents.tries)
        raise
