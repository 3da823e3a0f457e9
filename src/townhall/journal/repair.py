"""Make a sound journal of all that can be read in a damaged one."""

import contextlib
import itertools
import os
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from townhall.journal.history import journal_in
from townhall.journal.schema import (
    EVENT_CODECS,
    FILE,
    explain_sqlite_errors,
    format_version,
    migrate,
)
from townhall.journal.store import lock_folder

Row = tuple[Any, ...]
_NUMBERED = ("effects", "texts", "prompts", "blobs", "revisions", "origins", "units")
_KEYED = ("lessons", "deleted", "revision_units")
_FIRST, _LAST = -(2**63), 2**63 - 1
_NO_PROMPT = "NOT IN (SELECT id FROM prompts)"
_CLEAN_UPS = (
    ("revisions", "DELETE FROM revisions WHERE NOT json_valid(study)"),
    ("origins", "DELETE FROM origins WHERE NOT json_valid(data)"),
    # The numbers of lost rows will be given again, so nothing may point to one.
    ("prompts", f"UPDATE effects SET prompt = NULL WHERE prompt {_NO_PROMPT} AND prompt"),
    ("prompts", f"UPDATE prompts SET parent = NULL WHERE parent {_NO_PROMPT} AND parent"),
    ("units", "DELETE FROM revision_units WHERE unit NOT IN (SELECT id FROM units)"),
    (
        "revisions",
        "DELETE FROM revision_units WHERE revision NOT IN (SELECT number FROM revisions)",
    ),
)
_PROBLEM = "Its journal was repaired, and a part was lost."


@dataclass(frozen=True)
class Repaired:
    """The outcome of repairing a journal."""

    results: int
    """How many results of models and tools were kept."""
    damaged: list[str]
    """The tables of which a part could not be read."""
    original: Path | None
    """Where the damaged file now is. None if nothing was wrong, and nothing was changed."""


def repair(folder: Path) -> Repaired:
    """Replace a damaged journal with all that can be read in it. The original is kept."""
    file = journal_in(folder)
    with (
        lock_folder(folder),
        explain_sqlite_errors(file),
        tempfile.TemporaryDirectory(dir=folder) as scratch,
    ):
        copy, fresh = Path(scratch, "old"), Path(scratch, "new")
        for suffix in ("", "-wal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{file}{suffix}", f"{copy}{suffix}")
        with contextlib.closing(sqlite3.connect(fresh)) as new:
            migrate(new, fresh)
            is_sound = _is_sound(copy, file)
            (page,) = new.execute("PRAGMA page_size").fetchone()
            os.truncate(copy, copy.stat().st_size // page * page)  # Half a page reads as zeros.
            with contextlib.closing(_open_damaged(copy, fresh)) as old, new:
                damaged = _copy_readable(old, new)
            (results,) = new.execute("SELECT count(*) FROM effects").fetchone()
        if is_sound and not damaged:
            return Repaired(results, [], None)
        names = (folder / f"{FILE}.damaged-{number}" for number in itertools.count(1))
        original = next(name for name in names if not name.exists())
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{file}{suffix}").rename(f"{original}{suffix}")
        fresh.rename(file)
    return Repaired(results, damaged, original)


def _is_sound(copy: Path, file: Path) -> bool:
    with (
        contextlib.suppress(sqlite3.DatabaseError),
        contextlib.closing(sqlite3.connect(copy)) as db,
    ):
        format_version(db, file)
        return bool(db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
    return False


def _open_damaged(copy: Path, fresh: Path) -> sqlite3.Connection:
    """Open a damaged journal, replacing its first page with a new journal's if need be.

    That page fits, because every journal's tables start on the same pages.
    """
    for has_new_first_page in (False, True):
        db = sqlite3.connect(copy)
        try:
            db.execute("PRAGMA writable_schema = ON")  # Accepts a file that is cut short.
            for table in (*_NUMBERED, *_KEYED, "events"):
                db.execute(f"EXPLAIN SELECT * FROM {table}")
            return db
        except sqlite3.DatabaseError:
            if has_new_first_page:
                break
            db.close()
        content = fresh.read_bytes()
        page_size = int.from_bytes(content[16:18])
        page = bytearray(content[:page_size])
        page[28:32] = bytes(4)  # The count of pages, which is then taken from the file's size.
        with copy.open("r+b") as stream:
            stream.write(page)
    return db


def _copy_readable(old: sqlite3.Connection, new: sqlite3.Connection) -> list[str]:
    """Copy every row that can be read, and return the names of the tables that lost any."""
    damaged: dict[str, None] = {}
    for table in (*_NUMBERED, *_KEYED):
        read_rows = _read_by_rowid if table in _NUMBERED else _read_from_both_ends
        for row in read_rows(old, table):
            try:
                marks = ", ".join("?" * len(row))
                new.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)
            except (sqlite3.OperationalError, sqlite3.IntegrityError) as error:
                if row and error.sqlite_errorcode != sqlite3.SQLITE_MISMATCH:
                    raise
                damaged[table] = None
    for table, clean_up in _CLEAN_UPS:
        if new.execute(clean_up).rowcount:
            damaged[table] = None
    for unit, checksum in new.execute("SELECT id, checksum FROM units").fetchall():
        if (rows := _read_events(old, unit, checksum)) is None:
            # The next run makes them again from the effects.
            new.execute("UPDATE units SET finished = 0, checksum = NULL WHERE id = ?", (unit,))
            damaged["events"] = None
        else:
            new.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", rows)
    if damaged.keys() & {"events", "units", "revision_units"}:
        new.execute("UPDATE revisions SET complete = 0, problem = ?", (_PROBLEM,))
    return list(damaged)


def _read_events(db: sqlite3.Connection, unit: int, checksum: int | None) -> list[Row] | None:
    """Return the rows of a unit's events, or None if any is lost or changed."""
    try:
        rows, actual = db.execute("SELECT * FROM events WHERE unit = ?", (unit,)).fetchall(), 0
        for _, _, kind, data in rows:
            EVENT_CODECS[kind].validate_json(data)
            actual = zlib.crc32(data.encode(), actual)
    except (sqlite3.DatabaseError, ValueError, KeyError, AttributeError):
        return None
    return rows if checksum in (None, actual) else None


def _read_by_rowid(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    """Yield the rows that can be read, and an empty row for each damaged part that is skipped."""
    start, stride = _FIRST, 1
    sql = f"SELECT rowid, * FROM {table} WHERE rowid {{}} ?"
    while start <= _LAST:
        try:
            for number, *row in db.execute(sql.format(">="), (start,)):
                yield tuple(row)
                start, stride = max(start, number) + 1, 1
            return
        except sqlite3.DatabaseError:
            yield ()
        # Reading a row looks at the next, so the last one before a gap is asked for alone.
        with contextlib.suppress(sqlite3.DatabaseError):
            yield from (row[1:] for row in db.execute(sql.format("="), (start,)))
        start, stride = start + stride, stride + stride // 16 + 1
        if start < 0 and table != "texts":  # Only hashes are negative.
            start, stride = 1, 1


def _read_from_both_ends(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    """Yield the rows up to the damage from each end, and an empty row where reading fails."""
    for order in ("ASC", "DESC"):
        try:
            yield from db.execute(f"SELECT * FROM {table} ORDER BY 1 {order}")
            return
        except sqlite3.DatabaseError:
            yield ()
