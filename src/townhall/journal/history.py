"""Reading `run.db`. This needs no lock, so it works while another process is writing."""

import contextlib
import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from townhall.core.errors import InputError
from townhall.core.events import Event
from townhall.journal.schema import EVENT_CODECS, FILE, explained, format_version

E = TypeVar("E")


@dataclass(frozen=True, kw_only=True)
class Revision:
    """One version of a study as it was run, with everything that happened in it."""

    number: int
    started: str
    study: dict[str, Any]
    seed: int
    model: str
    complete: bool
    problem: str
    """Why it is not complete."""
    events: list[Event]
    deleted: frozenset[str] = frozenset()
    """The ids of the memories that a user has deleted."""

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]


def connect_read_only(file: Path) -> sqlite3.Connection:
    db = sqlite3.connect(f"{file.resolve().as_uri()}?mode=rw", uri=True)
    # Unlike `mode=ro`, this tidies away SQLite's side files on closing.
    db.execute("PRAGMA query_only = ON")
    return db


def read_revision(folder: Path, number: int | None = None) -> Revision:
    """Read the revision with that number, or the latest."""
    file = folder / FILE
    if not file.is_file():
        raise InputError(f"{folder} is not a run: it has no {FILE}. Give a run's --out folder.")
    with explained(file), contextlib.closing(connect_read_only(file)) as db:
        db.execute("BEGIN")  # One snapshot for all that follows.
        rows = format_version(db, file) and db.execute("SELECT number FROM revisions").fetchall()
        if not rows:
            raise InputError(f"{folder} holds no run yet. Run a study into it first.")
        (latest,) = max(rows)
        number = latest if number is None else number
        if (number,) not in rows:
            raise InputError(f"{folder} has no revision {number}. Choose from 1 to {latest}.")
        started, study, seed, model, complete, problem = db.execute(
            "SELECT started, study, seed, model, complete, problem FROM revisions WHERE number = ?",
            (number,),
        ).fetchone()
        events = db.execute(
            "SELECT kind, data FROM revision_units JOIN events USING (unit) "
            "WHERE revision = ? ORDER BY position, sequence",
            (number,),
        )
        can_delete = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'deleted'").fetchone()
        deleted = db.execute("SELECT memory FROM deleted").fetchall() if can_delete else []
        return Revision(
            number=number,
            started=started,
            study=json.loads(study),
            seed=seed,
            model=model,
            complete=bool(complete),
            problem=problem,
            events=[EVENT_CODECS[kind].validate_json(data) for kind, data in events],
            deleted=frozenset(name for (name,) in deleted),
        )
