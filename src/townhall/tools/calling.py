"""Carry out an agent's calls: check them, have them approved, and run each at most once.

A result is journaled before the agent hears of it. What else a resumed run needs depends on
the tool's kind:

    pure        nothing
    workspace   the files, from their snapshot
    stateful    the tool's state, rebuilt by repeating its calls before the first new one
    external    a person's word, if the call may have taken effect already: see `repeats.py`
    undeclared  the same, for a user's function that does not say what it is
"""

import asyncio
import contextlib
import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from townhall.core.errors import CallFailed, TownhallError
from townhall.core.events.common import Called
from townhall.core.events.teams import Outcome, Used
from townhall.core.model import Call, Usage
from townhall.core.outages import is_outage, was_interrupted
from townhall.core.parallel import side_by_side
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import DELETED, clipped, nearest
from townhall.core.tool import (
    UNREPEATABLE,
    Arguments,
    Forbidden,
    NotSent,
    Site,
    Tool,
    ToolError,
    TryLater,
    spell,
)
from townhall.core.users_code import call as call_function
from townhall.core.users_code import consult, described, without_bound_keys, without_keys
from townhall.journal.erasure import RECORD_KEY
from townhall.tools.desk import desk_of
from townhall.tools.oversight import ask_approval
from townhall.tools.repeats import Intent, finish_despite_cancel

_SAYS = load_prompts(__package__, "calling")
NO_OUTPUT = _SAYS["empty"]
MOST_CALLS = 20
"""In one reply."""
ORDERED = ("workspace", "stateful")
"""The kinds whose results depend on the order of their calls."""

Result = tuple[Outcome, str]


async def use(scope: Scope, agent: str, tools: Sequence[Tool], calls: Sequence[Call]) -> list[Used]:
    """Make the calls, in parallel unless their order could matter."""
    named = {tool.name: tool for tool in tools}
    called = [named[call.tool] for call in calls if call.tool in named]
    parts = {
        f"call {number}": functools.partial(_use, agent, named, call, number)
        for number, call in enumerate(calls, 1)
    }
    in_turn = any(it.writes or it.kind not in ("pure", *UNREPEATABLE) for it in called)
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
        if DELETED in json.dumps(arguments) and scope.context.stored(RECORD_KEY):
            raise Forbidden(_SAYS["erased"])  # It was made already, with the words that are gone.
        _check(tool, arguments)
    except ToolError as error:
        told = clipped(without_keys(str(error)), 1000)
        result = "refused" if isinstance(error, Forbidden) else "invalid", told
    else:
        arguments, refusal = await _approved(scope, agent, tool, arguments)
        result = ("refused", refusal) if refusal else await _once(scope, tool, arguments)
        if tool.price and result[0] != "refused":
            scope.emit(Called(path=scope.path, usage=Usage(calls=0, cost=tool.price)))
        if tool.kind in UNREPEATABLE and result[0] != "refused":
            tries = max(Intent(scope, tool, arguments, _key(scope, tool, arguments)).tries, 1)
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
    text = _SAYS["approve"].format(agent=agent, call=spell(tool.name, arguments))
    if (decision := await ask_approval(scope, text, tool, arguments)) is None:
        return arguments, _SAYS["unapproved"]
    if not decision.approved:
        return arguments, f"{_SAYS['refused']} {decision.reason}".strip()
    return arguments if decision.arguments is None else decision.arguments, ""


def _key(scope: Scope, tool: Tool, arguments: Arguments) -> bytes:
    desk = desk_of(scope)
    # Mending an external tool is no reason to send its mail again.
    version = "" if tool.kind == "external" else tool.version
    before = {"workspace": desk.workspace.snapshot, "stateful": desk.state}.get(tool.kind, "")
    return desk.key(scope, "tool", tool.name, version, arguments, before)


async def _once(scope: Scope, tool: Tool, arguments: Arguments) -> Result:
    desk, venue = desk_of(scope), scope.context
    if tool.kind == "inline":
        return await _run(scope, tool, arguments)
    key = _key(scope, tool, arguments)
    if tool.kind == "stateful":
        desk.state = key.hex()
    elif tool.kind in UNREPEATABLE:
        desk.fired.add(key.hex())

    if (stored := venue.stored(key)) is not None:
        outcome, text, snapshot = json.loads(stored)
        if snapshot and tool.writes:  # It is not called again if the other files have changed.
            desk.workspace.add(snapshot)
        elif snapshot:
            desk.workspace.snapshot = snapshot
        if (
            desk.unrecorded
            and (call := [tool.name, spell(tool.name, arguments)]) in desk.unrecorded
        ):
            desk.unrecorded.remove(call)
        desk.backlog += [(tool, arguments)] * (tool.kind == "stateful")
        return outcome, text
    if venue.mode == "rehearsal":
        return "ok", NO_OUTPUT
    scope.must_be_live()

    if tool.kind not in UNREPEATABLE:
        return await _make(scope, tool, arguments, key)
    intent = Intent(scope, tool, arguments, key)
    if await intent.is_allowed():
        return await finish_despite_cancel(scope, tool, _make(scope, tool, arguments, key, intent))
    await venue.store(key, scope.path, json.dumps(["refused", _SAYS["not_again"], ""]))
    return "refused", _SAYS["not_again"]


async def _make(
    scope: Scope, tool: Tool, arguments: Arguments, key: bytes, intent: Intent | None = None
) -> Result:
    """Make a call that the journal does not have, and journal its result."""
    scope.context.charge(tool.name, tool.price)
    snapshot = ""
    async with intent.recorded() if intent else contextlib.nullcontext():
        if tool.kind == "workspace" or tool.writes:
            files = desk_of(scope).workspace
            earlier = files.snapshot
            outcome, text = await _in_workspace(scope, tool, arguments)
            snapshot = files.since(earlier) if tool.writes else files.snapshot
        else:
            if tool.kind == "stateful":
                await _rebuild(scope, tool)
            outcome, text = await _run(scope, tool, arguments)
    await scope.context.store(key, scope.path, json.dumps([outcome, text, snapshot]))
    return outcome, text


async def _run(scope: Scope, tool: Tool, arguments: Arguments) -> Result:
    outcome: Outcome = "failed"
    limit, folder = asyncio.timeout(tool.timeout), desk_of(scope).workspace.folder
    try:
        async with limit:
            text = await tool.run(arguments, Site(scope, folder))
        outcome = "ok"
    except ToolError as error:
        text = without_bound_keys(str(error), tool.function)
    except Exception as error:
        if isinstance(error, TownhallError if tool.kind == "inline" else CallFailed):
            raise
        if limit.expired():
            text = _timed_out(tool)
        elif isinstance(error, TryLater) or is_outage(error):
            raise _failure(tool, error) from None
        else:
            text = without_bound_keys(described(error), tool.function)
    for spelling in (folder.resolve(), folder):
        text = text.replace(str(spelling), "/workspace")
    return outcome, clipped(without_keys(text).strip("\n").rstrip(), tool.max_output) or NO_OUTPUT


def _failure(tool: Tool, error: Exception) -> CallFailed:
    """Return the error that stops the task, so that the next run makes the call again.

    That run first asks a person if the tool is external, or undeclared and cut off mid-request.
    """
    is_deliberate = isinstance(error, TryLater)
    cause = without_keys(str(error)) if is_deliberate else f"It raised {described(error)}."
    cause = clipped(without_bound_keys(cause, tool.function), 500)
    is_unsent = tool.kind == "undeclared" and (is_deliberate or not was_interrupted(error))
    return (NotSent if is_unsent else CallFailed)(f"{tool.name} must be tried later. {cause}")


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
