"""Let other processes follow a run, and stop it."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from townhall.journal.inbox import forget_stop, is_asked_to_stop
from townhall.journal.progress import Progress, write_progress
from townhall.reporting.terminal import Display

_POLL_SECONDS = 0.25


@contextlib.contextmanager
def publish_progress_file(folder: Path) -> Iterator[None]:
    """Keep a progress file during the run. Clear any stop request on entry and on exit."""
    forget_stop(folder)
    write_progress(folder, Progress())
    try:
        yield
    finally:
        write_progress(folder, None)
        with contextlib.suppress(OSError):
            forget_stop(folder)


@contextlib.contextmanager
def watch_for_stop(folder: Path, display: Display, halt: Callable[[str], None]) -> Iterator[None]:
    """Update the progress file in the background, and call `halt` if a stop is requested."""

    async def poll() -> None:
        last = Progress()
        while True:
            if (progress := display.pulse()) != last:
                write_progress(folder, last := progress)
            if is_asked_to_stop(folder):
                halt("It was stopped from the viewer.")
            await asyncio.sleep(_POLL_SECONDS)

    polling = asyncio.create_task(poll())
    try:
        yield
    finally:
        polling.cancel()
