"""Committing to `run.db` in groups.

Writes gather in one open transaction. Whoever must not go on before their write is safe awaits
`committed()`, and all who do so in one turn of the event loop share a commit. Other writes ride
along with those. In WAL mode a commit survives the death of the process without waiting for the
disk.
"""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_LONGEST_WAIT = 0.1
"""Seconds for which a write that nobody waits for may be hidden from readers."""
_MOST_QUEUED = 1000


class Writer:
    """Batches the writes to one connection, and commits them in groups."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._queued = defaultdict[str, list[tuple[object, ...]]](list)
        self._waiting: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._broken: Exception | None = None

    def append(self, sql: str, *values: object) -> None:
        """Queue a row. It is written before the next commit, or the next `flush`."""
        self._begin()
        (rows := self._queued[sql]).append(values)
        if len(rows) > _MOST_QUEUED:
            self.flush()

    def write(self, sql: str, *values: object) -> sqlite3.Cursor:
        """Execute a statement now, in the open transaction."""
        self._begin()
        return self._guarded(self._db.execute, sql, values)

    def flush(self) -> None:
        """Execute the queued statements, without committing."""
        while self._queued:
            self._guarded(self._db.executemany, *self._queued.popitem())

    async def committed(self) -> None:
        """Wait until everything written so far would survive a crash."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit_group)
        self._waiting.append(waiter := loop.create_future())
        await waiter
        self.check()

    def close(self) -> None:
        """Commit what is left, and stop the timer."""
        if self._timer:
            self._timer.cancel()
        self.commit()

    def commit(self) -> None:
        """Commit now."""
        self._commit_group()
        self.check()

    def check(self) -> None:
        """Raise whatever has kept a write from being made."""
        if self._broken:
            raise self._broken

    def _begin(self) -> None:
        self.check()
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_LONGEST_WAIT, self._on_time)

    def _on_time(self) -> None:
        self._timer = None
        self._commit_group()

    def _commit_group(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not self._broken:
            try:
                self.flush()
                self._db.commit()
            except Exception as error:
                self._broken = error
        for waiter in waiting:
            if not waiter.done():
                waiter.set_result(None)

    def _guarded(self, execute: Callable[[str, Any], T], sql: str, values: object) -> T:
        try:
            return execute(sql, values)
        except Exception as error:
            # SQLite may have rolled back others' writes too, so nothing later can be trusted.
            self._broken = error
            raise
