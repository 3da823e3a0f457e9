"""Read what a folder's journal holds, where the folder may not be a run at all."""

import contextlib
from pathlib import Path

from townhall.core.errors import InputError
from townhall.journal.history import Revision, read_head, snapshot


def find_head(folder: Path, number: int | None = None) -> Revision | None:
    """Read a revision without its events: the latest, unless `number` is given."""
    with contextlib.suppress(InputError), snapshot(folder) as db:
        return read_head(db, folder, number)
    return None


def has_live_results(folder: Path) -> bool:
    """Return whether the journal holds a result of a tool, a function or a person."""
    with contextlib.suppress(InputError), snapshot(folder) as db:
        # Only a model's result is stored with the form of its request.
        return bool(db.execute("SELECT 1 FROM effects WHERE form IS NULL LIMIT 1").fetchone())
    return False
