"""The layout of `run.db`. To change it, append a migration; never edit one that has shipped."""

import contextlib
import functools
import json
import shlex
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter, ValidationError

from townhall.core.errors import InputError, JournalError
from townhall.core.events.base import EVENT_TYPES, PLUG_IN, Event, OpaqueEvent, is_opaque
from townhall.core.text import shortened

FILE = "run.db"
_APPLICATION_ID = int.from_bytes(b"Town")
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR


class _Codecs:
    """Reads and writes events as JSON, by their stored names. An unknown name is a `KeyError`."""

    def __getitem__(self, name: str) -> TypeAdapter[Event]:
        if is_opaque(name):
            return _opaque_codec(name)
        event_type: Any = EVENT_TYPES[name]
        return _codec(event_type)


@functools.cache
def _codec(event_type: Any) -> TypeAdapter[Event]:
    """Build a codec on first use. A run has few of the types, and all would slow every start."""
    return TypeAdapter(event_type)


@functools.cache
def _opaque_codec(name: str) -> TypeAdapter[Any]:
    wrap = AfterValidator(lambda fields: OpaqueEvent(name.removeprefix(PLUG_IN), fields))
    return TypeAdapter(Annotated[dict[str, Any], wrap])


EVENT_CODECS = _Codecs()

MIGRATIONS = {
    "effects and events": """
        -- A text is stored once, under its hash. A prompt is its last message and a link to the
        -- prompt before it, so a conversation takes space in step with what was said. An
        -- effect's form is a text too: the rest of its request, as JSON.
        CREATE TABLE texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
        CREATE TABLE prompts (
            id INTEGER PRIMARY KEY, parent INTEGER, role TEXT NOT NULL, text INTEGER NOT NULL
        );
        CREATE TABLE effects (
            id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, path TEXT NOT NULL,
            prompt INTEGER, form INTEGER, result TEXT NOT NULL
        );
        CREATE TABLE lessons (
            model TEXT, lesson TEXT, PRIMARY KEY (model, lesson)
        ) WITHOUT ROWID;

        -- Events belong to a unit of work, which is keyed by a hash of its inputs. A revision
        -- is a list of units, so revisions share whatever an edit left alone. A finished
        -- unit's checksum is the CRC-32 of its events' data, for SQLite keeps none of its own.
        CREATE TABLE units (
            id INTEGER PRIMARY KEY, key BLOB UNIQUE, finished INTEGER NOT NULL, checksum INTEGER
        );
        CREATE TABLE events (
            unit INTEGER, sequence INTEGER, kind TEXT NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (unit, sequence)
        ) WITHOUT ROWID;
        CREATE TABLE revisions (
            number INTEGER PRIMARY KEY, fingerprint BLOB NOT NULL, started TEXT NOT NULL,
            study TEXT NOT NULL, seed INTEGER NOT NULL, asked_for TEXT NOT NULL,
            model TEXT NOT NULL, window INTEGER, complete INTEGER NOT NULL, problem TEXT NOT NULL
        );
        CREATE TABLE revision_units (
            revision INTEGER, position INTEGER, unit INTEGER NOT NULL,
            PRIMARY KEY (revision, position)
        ) WITHOUT ROWID;

        -- The contents of agents' files, and the lists of them that make up snapshots.
        CREATE TABLE blobs (hash TEXT PRIMARY KEY, content BLOB NOT NULL);

        -- Memories that are deleted and not yet erased. No reader gives them.
        CREATE TABLE deleted (memory TEXT PRIMARY KEY) WITHOUT ROWID;

        -- What it takes to build a revision's study again, for a fork.
        CREATE TABLE origins (revision INTEGER PRIMARY KEY, data TEXT NOT NULL);
    """,
}
"""In order. The format version, `PRAGMA user_version`, is how many have been applied."""


def format_version(db: sqlite3.Connection, file: Path) -> int:
    """Return a journal's format version. Raise `InputError` if this release cannot open it."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    (application,) = db.execute("PRAGMA application_id").fetchone()
    if application != _APPLICATION_ID and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise InputError(f"{file} is not a Townhall journal. Use another folder.")
    if version > len(MIGRATIONS):
        raise InputError(f"{file} was written by a newer Townhall. Upgrade Townhall to open it.")
    return int(version)


def migrate(db: sqlite3.Connection, file: Path) -> None:
    """Bring a new or older journal to the current format, one transaction for each step."""
    applied = format_version(db, file)
    for version, script in enumerate(list(MIGRATIONS.values())[applied:], applied + 1):
        db.executescript(
            f"BEGIN; {script}; PRAGMA application_id = {_APPLICATION_ID};"
            f"PRAGMA user_version = {version}; COMMIT;"
        )


@contextlib.contextmanager
def explain_sqlite_errors(file: Path) -> Iterator[None]:
    """Turn SQLite's errors into ones that say which file it is and what to do."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if not isinstance(error, sqlite3.OperationalError) or code in _DAMAGE:
            raise damage_error(file, shortened(str(error), 60)) from error
        kind = JournalError if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) else InputError
        raise kind(
            f"Cannot use {file}: {error}. Check that the folder is writable and the disk has "
            "room, then run again; finished work is kept."
        ) from error


@contextlib.contextmanager
def report_unreadable_records(file: Path) -> Iterator[None]:
    """Report a stored value that cannot be parsed as damage, which SQLite does not notice."""
    try:
        yield
    except (ValidationError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise damage_error(file, "a record is unreadable") from error


def damage_error(file: Path, how: str) -> InputError:
    """Return the error that tells the user that a journal is damaged, and how to repair it."""
    return InputError(
        f"{file} is damaged or is not a journal ({how}). Restore a copy of it, or keep all that "
        f"can be read with: townhall repair {shlex.quote(str(file.parent))}"
    )
