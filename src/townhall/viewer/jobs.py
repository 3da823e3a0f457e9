"""Runs that the viewer starts, each on a thread. One that is cut off can be continued."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from townhall.api import running
from townhall.api.blocking import block_on
from townhall.api.plan import RunPlan
from townhall.api.settings import Settings
from townhall.core.console import duration
from townhall.core.errors import InputError, TownhallError
from townhall.core.tool import TIMEOUT
from townhall.journal.inbox import ask_to_stop
from townhall.journal.progress import read_progress
from townhall.reporting.usage import describe_usage
from townhall.reporting.view import Json

_PATIENCE = TIMEOUT + 5
"""Seconds that closing the viewer waits for each run's calls in flight, a tool's included."""


@dataclass(frozen=True)
class Plan:
    """Work whose input has been checked."""

    course: RunPlan
    settings: Settings
    journal: Path
    """The folder that holds what is paid for already."""
    prepare: Callable[[], None] = lambda: None

    def estimate(self) -> Json:
        it = block_on(running.estimate_plan(self.course, self.settings, self.journal))
        return {
            "estimate": f"{describe_usage(it.usage)}; about {duration(it.seconds)}",
            "model": self.settings.model,
            "told": self.course.prepared.traits(),
        }


class Jobs:
    def __init__(self) -> None:
        self._threads: dict[Path, threading.Thread] = {}
        self._started: dict[Path, float] = {}
        self._starting = threading.Lock()
        self.failures: dict[Path, str] = {}

    def folders(self) -> list[Path]:
        return list(self._threads)

    def is_busy(self, folder: Path) -> bool:
        return folder in self._threads and self._threads[folder].is_alive()

    def is_starting(self, folder: Path) -> bool:
        """A fork's journal says what its parent's does until the fork has begun."""
        results = folder / "results.json"
        has_ended = results.exists() and results.stat().st_mtime > self._started.get(folder, 0)
        return self.is_busy(folder) and not has_ended and not read_progress(folder)

    def start(self, plan: Plan, held: contextlib.ExitStack) -> None:
        """Take over what is `held`, such as a template's files, until the work ends."""
        folder = plan.settings.out

        def work(stack: contextlib.ExitStack) -> None:
            try:
                with stack:
                    running.run_blocking(plan.course, plan.settings, before_opening=plan.prepare)
            except (TownhallError, OSError) as error:
                self.failures[folder] = str(error)
            except Exception:
                self.failures[folder] = "Townhall failed. The viewer's terminal says how."
                logging.getLogger(__name__).exception("The run in %s failed.", folder)

        with self._starting:
            if self.is_busy(folder) or read_progress(folder):
                raise InputError("This run is going on already.")
            self.failures.pop(folder, None)
            self._started[folder] = time.time()
            thread = threading.Thread(target=work, args=[held.pop_all()], daemon=True)
            thread.start()
            self._threads[folder] = thread

    def close(self) -> None:
        going = [it for it in self.folders() if self.is_busy(it) and read_progress(it)]
        for folder in going:
            ask_to_stop(folder)
        for folder in going:
            self._threads[folder].join(_PATIENCE)
