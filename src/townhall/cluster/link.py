"""Calls in both directions over one of Dask's connections. What is sent together is batched."""

import asyncio
import itertools
import pickle
from collections.abc import Awaitable, Callable
from typing import Any

from distributed.comm import Comm

from townhall.core.errors import TownhallError, Transient


class Lost(Transient):
    """The other end is gone, perhaps in the middle of a request."""

    def __init__(self, message: str = "A worker was lost.") -> None:
        super().__init__(message, billed=True)


class Link:
    """One end of a connection, over which each side can call the other."""

    def __init__(self, comm: Comm, answer: Callable[..., Awaitable[Any]]) -> None:
        """`answer` is called with the arguments of each call from the other end."""
        self._comm = comm
        self._answer = answer
        self._numbers = itertools.count()
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}
        self._outbox: list[tuple[str, int, Any]] = []
        self._has_outgoing = asyncio.Event()
        self.is_open = True

    async def ask(self, *arguments: object) -> Any:
        """Call the other end. Return what it returns, or raise what it raises."""
        if not self.is_open:
            raise Lost
        self._enqueue("ask", number := next(self._numbers), arguments)
        self._asked[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._asked[number]
        except asyncio.CancelledError:
            self._enqueue("cancel", number, None)
            raise
        finally:
            del self._asked[number]

    async def serve(self) -> None:
        """Return when the connection ends. All work that came over it is then cancelled."""
        tasks = [asyncio.create_task(loop()) for loop in (self._read, self._write)]
        try:
            (ended, *_), _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if not isinstance(ended.exception(), OSError):
                ended.result()
        finally:
            self.is_open = False
            self._comm.abort()
            for task in (tasks := [*tasks, *self._answering.values()]):
                task.cancel()
            for waiter in self._asked.values():
                if not waiter.done():
                    waiter.set_exception(Lost())
            await asyncio.gather(*tasks, return_exceptions=True)

    def _enqueue(self, kind: str, number: int, value: object) -> None:
        self._outbox.append((kind, number, value))
        self._has_outgoing.set()

    async def _write(self) -> None:
        while await self._has_outgoing.wait():
            self._has_outgoing.clear()
            batch, self._outbox = self._outbox, []
            await self._comm.write(pickle.dumps(batch))

    async def _read(self) -> None:
        while True:
            for kind, number, value in pickle.loads(await self._comm.read()):
                if kind == "ask":
                    self._answering[number] = asyncio.create_task(self._reply(number, value))
                elif kind == "cancel":
                    if task := self._answering.get(number):
                        task.cancel()
                elif (waiter := self._asked.get(number)) and not waiter.done():
                    (waiter.set_result if kind == "result" else waiter.set_exception)(value)

    async def _reply(self, number: int, arguments: tuple[object, ...]) -> None:
        try:
            self._enqueue("result", number, await self._answer(*arguments))
        except TownhallError as error:
            self._enqueue("error", number, error)
        except Exception as error:  # It might not survive the trip as itself.
            self._enqueue("error", number, Unexpected(f"{type(error).__name__}: {error}"))
        finally:
            del self._answering[number]


class Unexpected(TownhallError):
    """The other end failed in a way that Townhall has no name for."""
