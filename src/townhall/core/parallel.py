"""Do parts of a unit's work at the same time, with the outcome of doing them in turn."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from townhall.core.events.base import Event
from townhall.core.scope import Scope

T = TypeVar("T")


async def side_by_side(
    scope: Scope, parts: Mapping[str, Callable[[Scope], Awaitable[T]]], *, in_turn: bool = False
) -> list[T]:
    """Give each part's result. Events keep the parts' order, whichever ends first.

    If one fails the rest still finish, so that nothing in flight is paid for in vain.
    """
    if in_turn or len(parts) < 2:
        return [await work(scope / name) for name, work in parts.items()]
    held: list[list[Event]] = [[] for _ in parts]
    emits = [scope.emit, *(events.append for events in held[1:])]
    works = (
        work(replace(scope / name, emit=emit))
        for (name, work), emit in zip(parts.items(), emits, strict=True)
    )
    try:
        outcomes = await asyncio.gather(*works, return_exceptions=True)
    finally:
        for events in held:
            for event in events:
                scope.emit(event)
    results = []
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results
