"""A cluster on this machine, on loopback only. As a program, this is one of its workers.

Dask's own local clusters would run the user's script again in each worker, or outlive a run that
is killed. These workers exit when their standard input closes.
"""

import asyncio
import contextlib
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from typing import Any

import dask.config
from distributed import Scheduler, Worker

from townhall.models.embedded.threads import thread_count

# With any other spelling of these, Dask opens a socket to a public address to learn its own.
_LOOPBACK: dict[str, Any] = {"protocol": "tcp://", "host": "127.0.0.1", "port": 0}
_LOOPBACK |= {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_MINIMAL_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}
_MOST_STARTS = 4


@contextlib.asynccontextmanager
async def local_cluster(size: int) -> AsyncIterator[str]:
    """Start a scheduler and `size` workers, which share the cores, and yield its address."""
    threads = str(max(thread_count() // size, 1))
    env = {"TOWNHALL_THREADS": threads, "OPENBLAS_NUM_THREADS": threads, **os.environ}
    with contextlib.ExitStack() as stack:
        for log in map(logging.getLogger, ("distributed", "tornado")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(dask.config.set({**_MINIMAL_CONFIG, "temporary-directory": scratch}))
        async with Scheduler(**_LOOPBACK) as scheduler:
            command = sys.executable, "-P", "-m", __name__, scheduler.address, scratch
            workers = [asyncio.create_task(_keep_running(command, env)) for _ in range(size)]
            try:
                yield scheduler.address
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)


async def _keep_running(command: tuple[str, ...], env: dict[str, str]) -> None:
    """Keep one worker running, and replace it a few times."""
    for _ in range(_MOST_STARTS):
        # Its own session keeps Ctrl-C from it, for the run ends it in good order.
        process = await asyncio.create_subprocess_exec(
            *command,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            await process.wait()
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()


async def _work(address: str, scratch: str) -> None:
    logging.disable()
    with dask.config.set(_MINIMAL_CONFIG):
        worker = Worker(address, nthreads=1, memory_limit=0, local_directory=scratch, **_LOOPBACK)

        async def live() -> None:
            await worker.start()
            await worker.finished()

        ends = map(asyncio.ensure_future, (live(), asyncio.to_thread(sys.stdin.read)))
        await asyncio.wait(list(ends), return_when=asyncio.FIRST_COMPLETED)
        os._exit(0)


if __name__ == "__main__":
    asyncio.run(_work(*sys.argv[1:]))
