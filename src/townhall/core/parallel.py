"""Run parts of a unit's work concurrently, with the same events as running them in order."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from townhall.core.events.base import Event
from townhall.core.scope import Scope

T = TypeVar("T")


async def run_concurrently(
    scope: Scope, parts: Mapping[str, Callable[[Scope], Awaitable[T]]], *, in_turn: bool = False
) -> list[T]:
    """Run each part in a child scope of its name, and return the results in order.

    Events keep the order of the parts, whichever ends first. If one part fails, the rest still
    finish before its error is raised, so that no call in flight is paid for in vain. With
    `in_turn`, the parts run one after another.
    """
    if in_turn or len(parts) < 2:
        return [await work(scope / name) for name, work in parts.items()]
    buffers: list[list[Event]] = [[] for _ in parts]
    # The first part emits at once. The events of the others wait until all have ended.
    emits = [scope.emit, *(events.append for events in buffers[1:])]
    coroutines = (
        work(replace(scope / name, emit=emit))
        for (name, work), emit in zip(parts.items(), emits, strict=True)
    )
    try:
        outcomes = await asyncio.gather(*coroutines, return_exceptions=True)
    finally:
        for events in buffers:
            for event in events:
                scope.emit(event)
    results = []
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results
