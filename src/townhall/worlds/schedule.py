"""Let a world's clock run ahead of the model, with exactly the outcome of waiting for it.

A world is split in two. Its clock and its bodies move in plain code, in order. Whatever needs a
model is a job, which touches nothing but the minds of those whom it names. So:

- a job waits only for the earlier jobs of those same people;
- the clock waits for a job only at the time when its result could first change the world;
- events are held back until those of every earlier job are out.

None of that depends on which call returns first.
"""

import asyncio
import contextlib
import heapq
import itertools
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from townhall.core.events.base import Event
from townhall.core.scope import Scope

T = TypeVar("T")


@dataclass
class _Entry:
    """A place in the order of events."""

    held: list[Event] = field(default_factory=list)
    is_done: bool = False


class Schedule:
    """At most `width` jobs are at work at once. In `lockstep`, the clock waits for all of them."""

    def __init__(self, scope: Scope, width: int, *, lockstep: bool = False) -> None:
        self._scope = scope
        self._slots = asyncio.Semaphore(width)
        self._lockstep = lockstep
        self._entries: deque[_Entry] = deque()
        self._latest: dict[str, asyncio.Task[Any]] = {}
        self._running: set[asyncio.Task[Any]] = set()
        self._due: list[tuple[int, int, asyncio.Task[Any], Callable[[Any], object]]] = []
        self._numbers = itertools.count()
        self._failure: Exception | None = None

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator["Schedule"]:
        """If a job fails the rest still finish, so that nothing in flight is paid for in vain."""
        try:
            try:
                yield self
            except Exception:
                await self._idle()
                raise
            await self.drain()
        finally:
            for task in self._running:
                task.cancel()
            await self._idle()

    def emit(self, event: Event) -> None:
        self._entries.append(_Entry([event], is_done=True))
        self._release()

    def start(
        self,
        scope: Scope,
        who: Iterable[str],
        work: Callable[[Scope], Awaitable[T]],
        then: Callable[[T], object] | None = None,
        due: int = 0,
    ) -> None:
        """Begin a job. `then` is given its result when the clock reaches `due`."""
        entry, names = _Entry(), list(who)
        earlier = [self._latest[name] for name in names if name in self._latest]

        def emit(event: Event) -> None:
            entry.held.append(event)
            self._release()

        async def job() -> T:
            while earlier:
                await earlier.pop()
            async with self._slots:
                result = await work(replace(scope, emit=emit))
            entry.is_done = True
            self._release()
            return result

        self._entries.append(entry)
        self._running.add(task := asyncio.create_task(job()))
        task.add_done_callback(self._ended)
        self._latest |= dict.fromkeys(names, task)
        if then:
            heapq.heappush(self._due, (due, next(self._numbers), task, then))

    async def reach(self, time: int) -> None:
        if self._lockstep:
            await self.drain()
        while self._due and self._due[0][0] <= time:
            _, _, task, then = heapq.heappop(self._due)
            then(await task)

    async def drain(self) -> None:
        await self._idle()
        if self._failure:
            raise self._failure

    async def _idle(self) -> None:
        if self._running:
            await asyncio.wait(self._running)

    def _ended(self, task: "asyncio.Task[Any]") -> None:
        self._running.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._failure = self._failure or error

    def _release(self) -> None:
        while self._entries:
            first = self._entries[0]
            events, first.held = first.held, []
            for event in events:
                self._scope.emit(event)
            if not first.is_done:
                return
            self._entries.popleft()
