"""Printing and progress bars that suit a terminal, a log and a notebook."""

import contextlib
import time
from collections.abc import Iterator

from rich import progress
from rich.console import Console as RichConsole

from townhall.core.text import count

_LOG_EVERY = 15
"""Seconds between lines of progress where there is no terminal to draw a bar on."""
_MOVE_EVERY = 0.1


class Console(RichConsole):
    """Takes no text as markup, and leaves line breaks to a pipe's reader."""

    def __init__(self, *, stderr: bool = False, quiet: bool = False) -> None:
        super().__init__(
            stderr=stderr,
            quiet=quiet,
            markup=False,
            highlight=False,
            emoji=False,
            # A notebook gets plain lines: a live bar there would need ipywidgets.
            force_jupyter=False,
            force_terminal=False if RichConsole().is_jupyter else None,
        )
        self.soft_wrap = not self.is_terminal

    def on_broken_pipe(self) -> None:
        """Go on with the work when whoever was reading, such as `head`, has had enough."""
        self.quiet = True


class Bar:
    """Counts up to `total` of something, with the time that is left."""

    def __init__(self, console: Console, total: int, noun: str) -> None:
        self._console = console
        self._logged = time.monotonic()
        self._moved, self._unshown = 0.0, 0.0
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.TextColumn("{task.completed:,.0f} of {task.total:,.0f} {task.description},"),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("left"),
            console=console,
            transient=True,
            speed_estimate_period=600,  # Long enough to hold several answers of a slow model.
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._bar.add_task(noun, total=total)
        self._task = self._bar.tasks[0]

    @contextlib.contextmanager
    def shown(self) -> Iterator["Bar"]:
        with self._bar if self._drawn else contextlib.nullcontext():
            yield self

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Take the bar away while someone types."""
        if not self._drawn:
            yield
            return
        self._bar.stop()
        try:
            yield
        finally:
            self._bar.start()

    def skip(self, amount: float) -> None:
        """Count what was done before, which says nothing about the pace."""
        self._task.completed += amount

    def reading(self) -> tuple[int, int, float | None]:
        """Give how many are done, of how many, and the seconds left."""
        self.advance(0)
        return (
            int(self._task.completed + self._unshown),
            int(self._task.total or 0),
            self._task.time_remaining,
        )

    def extend(self, amount: int) -> None:
        self._bar.update(self._task.id, total=(self._task.total or 0) + amount)

    def reach(self, completed: float) -> None:
        self.advance(completed - self._task.completed - self._unshown)

    def advance(self, amount: float = 1) -> None:
        self._unshown += amount
        if not self._unshown or (now := time.monotonic()) - self._moved < _MOVE_EVERY:
            return
        task = self._task
        self._bar.advance(task.id, self._unshown)
        self._moved, self._unshown = now, 0
        if not self._drawn and time.monotonic() - self._logged > _LOG_EVERY:
            self._logged = time.monotonic()
            left = f", {duration(task.time_remaining)} left" if task.time_remaining else ""
            self._console.print(f"{task.completed:,.0f} of {task.total:,} {task.description}{left}")

    @property
    def _drawn(self) -> bool:
        return self._console.is_terminal and not self._console.quiet


def duration(seconds: float) -> str:
    if seconds < 120:
        return count(round(seconds), "second")
    return count(round(seconds / 60), "minute") if seconds < 5400 else f"{seconds / 3600:.1f} hours"
