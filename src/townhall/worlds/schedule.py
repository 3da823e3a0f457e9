"""Run a world's model calls concurrently, with the same outcome as running them in order.

The world's clock and its people's movements advance in plain code, in order. Anything that needs a
model is a job, which may change only the state of the people whom it names. A job therefore waits
only for earlier jobs of those same people, and the clock waits for a job only when its result is
due. A job's events are held back until those of every earlier job have been emitted.

None of this depends on which call returns first.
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
class _EventBuffer:
    """The events of one job, held until every earlier job has emitted its own."""

    held: list[Event] = field(default_factory=list)
    is_done: bool = False


class Schedule:
    """Runs a world's jobs, at most `width` at once.

    With `lockstep`, the clock waits for every job at every step, and never runs ahead.
    """

    def __init__(self, scope: Scope, width: int, *, lockstep: bool = False) -> None:
        self._scope = scope
        self._slots = asyncio.Semaphore(width)
        self._lockstep = lockstep
        self._buffers: deque[_EventBuffer] = deque()
        self._latest_job: dict[str, asyncio.Task[Any]] = {}
        self._running: set[asyncio.Task[Any]] = set()
        self._due: list[tuple[int, int, asyncio.Task[Any], Callable[[Any], object]]] = []
        self._numbers = itertools.count()
        self._failure: Exception | None = None

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator["Schedule"]:
        """Return a context that waits for every job on exit.

        If one job fails the rest still finish, so that no call is paid for and then lost.
        """
        try:
            try:
                yield self
            except Exception:
                await self._wait_for_jobs()
                raise
            await self.drain()
        finally:
            for task in self._running:
                task.cancel()
            await self._wait_for_jobs()

    def emit(self, event: Event) -> None:
        """Emit an event once the events of all earlier jobs are out."""
        self._buffers.append(_EventBuffer([event], is_done=True))
        self._flush_events()

    def start(
        self,
        scope: Scope,
        who: Iterable[str],
        work: Callable[[Scope], Awaitable[T]],
        then: Callable[[T], object] | None = None,
        due: int = 0,
    ) -> None:
        """Start `work` once the earlier jobs of the people in `who` have finished.

        `then` is called with its result when the clock reaches `due`.
        """
        buffer, names = _EventBuffer(), list(who)
        earlier = [self._latest_job[name] for name in names if name in self._latest_job]

        def emit(event: Event) -> None:
            buffer.held.append(event)
            self._flush_events()

        async def job() -> T:
            while earlier:
                await earlier.pop()
            async with self._slots:
                result = await work(replace(scope, emit=emit))
            buffer.is_done = True
            self._flush_events()
            return result

        self._buffers.append(buffer)
        self._running.add(task := asyncio.create_task(job()))
        task.add_done_callback(self._on_job_done)
        self._latest_job |= dict.fromkeys(names, task)
        if then:
            heapq.heappush(self._due, (due, next(self._numbers), task, then))

    async def reach(self, time: int) -> None:
        """Advance the clock to `time`: wait for each job that is due, and apply its result."""
        if self._lockstep:
            await self.drain()
        while self._due and self._due[0][0] <= time:
            _, _, task, then = heapq.heappop(self._due)
            then(await task)

    async def drain(self) -> None:
        """Wait for every job, and raise the first failure if there was one."""
        await self._wait_for_jobs()
        if self._failure:
            raise self._failure

    async def _wait_for_jobs(self) -> None:
        if self._running:
            await asyncio.wait(self._running)

    def _on_job_done(self, task: "asyncio.Task[Any]") -> None:
        self._running.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._failure = self._failure or error

    def _flush_events(self) -> None:
        while self._buffers:
            first = self._buffers[0]
            events, first.held = first.held, []
            for event in events:
                self._scope.emit(event)
            if not first.is_done:
                return
            self._buffers.popleft()
