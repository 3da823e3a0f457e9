"""The journal, `run.db`, which holds a run's stored results and its events."""

from townhall.journal.history import Revision, read_revision
from townhall.journal.run import Run, Unit, Watcher, record
from townhall.journal.store import Journal

__all__ = ["Journal", "Revision", "Run", "Unit", "Watcher", "read_revision", "record"]
