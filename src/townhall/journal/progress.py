"""How another process learns that a run is going on, and how far it has got."""

import contextlib
import threading
from dataclasses import dataclass
from pathlib import Path

import filelock
from pydantic import TypeAdapter, ValidationError

from townhall.core.files import write_whole

FILE, LOCK = ".progress", ".lock"


@dataclass(frozen=True)
class Progress:
    done: int = 0
    total: int = 0
    noun: str = ""
    seconds_left: int | None = None


_CODEC = TypeAdapter(Progress)
_LOOKING = threading.Lock()
"""Two who try the lock at once would take each other for the writer."""


def write_progress(run: Path, pulse: Progress | None) -> None:
    """The run matters more than its watchers, so a failure here is passed over."""
    with contextlib.suppress(OSError):
        if pulse is None:
            (run / FILE).unlink()
        else:
            write_whole(run / FILE, _CODEC.dump_json(pulse))


def read_progress(run: Path) -> Progress | None:
    """Give None unless a writer is at work. One that was killed leaves its file, but no lock."""
    try:
        pulse = _CODEC.validate_json((run / FILE).read_bytes())
        with _LOOKING, filelock.FileLock(run / LOCK, blocking=False):
            return None
    except filelock.Timeout:
        return pulse
    except (OSError, ValidationError):
        return None
