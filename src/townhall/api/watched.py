"""Let other processes follow a run, and stop it."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from townhall.journal.inbox import forget_stop, is_asked_to_stop
from townhall.journal.progress import Progress, write_progress
from townhall.reporting.terminal import Display

_EVERY = 0.25
"""Seconds."""


@contextlib.contextmanager
def showing(folder: Path) -> Iterator[None]:
    """A wish to stop is for one invocation only."""
    forget_stop(folder)
    write_progress(folder, Progress())
    try:
        yield
    finally:
        write_progress(folder, None)
        with contextlib.suppress(OSError):
            forget_stop(folder)


@contextlib.contextmanager
def heeding(folder: Path, display: Display, halt: Callable[[str], None]) -> Iterator[None]:
    async def beat() -> None:
        last = Progress()
        while True:
            if (pulse := display.pulse()) != last:
                write_progress(folder, last := pulse)
            if is_asked_to_stop(folder):
                halt("It was stopped from the viewer.")
            await asyncio.sleep(_EVERY)

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()
