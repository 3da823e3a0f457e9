"""The one place where async code is waited for."""

import asyncio
import contextvars
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end, also where a loop is running already, as in a notebook."""
    if asyncio._get_running_loop() is None:
        return asyncio.run(work)

    started = threading.Event()
    tasks: list[asyncio.Task[T]] = []

    async def main() -> T:
        tasks.append(asyncio.create_task(work))
        started.set()
        return await tasks[0]

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(contextvars.copy_context().run, asyncio.run, main())
        try:
            return future.result()
        except KeyboardInterrupt:
            started.wait()
            if not future.done():
                tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)
            raise
