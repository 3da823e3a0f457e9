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
from townhall.journal.schema import EVENT_CODECS, FILE, explained, format_version, migrate
from townhall.journal.store import lock_folder

Row = tuple[Any, ...]
_NUMBERED = ("effects", "texts", "prompts", "blobs", "revisions", "origins", "units")
_KEYED = ("lessons", "deleted", "revision_units")
_FIRST, _LAST = -(2**63), 2**63 - 1
_NO_PROMPT = "NOT IN (SELECT id FROM prompts)"
_MENDINGS = (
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
    results: int
    """How many results of models and tools were kept."""
    damaged: list[str]
    """The tables of which a part could not be read."""
    original: Path | None
    """Where the damaged file now is. None if nothing was wrong, and nothing was changed."""


def repair(folder: Path) -> Repaired:
    file = journal_in(folder)
    with lock_folder(folder), explained(file), tempfile.TemporaryDirectory(dir=folder) as scratch:
        copy, fresh = Path(scratch, "old"), Path(scratch, "new")
        for side in ("", "-wal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{file}{side}", f"{copy}{side}")
        with contextlib.closing(sqlite3.connect(fresh)) as new:
            migrate(new, fresh)
            is_sound = _is_sound(copy, file)
            (page,) = new.execute("PRAGMA page_size").fetchone()
            os.truncate(copy, copy.stat().st_size // page * page)  # Half a page reads as zeros.
            with contextlib.closing(_opened(copy, fresh)) as old, new:
                damaged = _copy(old, new)
            (results,) = new.execute("SELECT count(*) FROM effects").fetchone()
        if is_sound and not damaged:
            return Repaired(results, [], None)
        names = (folder / f"{FILE}.damaged-{number}" for number in itertools.count(1))
        original = next(it for it in names if not it.exists())
        for side in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{file}{side}").rename(f"{original}{side}")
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


def _opened(copy: Path, fresh: Path) -> sqlite3.Connection:
    """Every journal's tables start on the same pages, so a new one's first page fits any."""
    for is_grafted in (False, True):
        db = sqlite3.connect(copy)
        try:
            db.execute("PRAGMA writable_schema = ON")  # Accepts a file that is cut short.
            for table in (*_NUMBERED, *_KEYED, "events"):
                db.execute(f"EXPLAIN SELECT * FROM {table}")
            return db
        except sqlite3.DatabaseError:
            if is_grafted:
                break
            db.close()
        page = bytearray((start := fresh.read_bytes())[: int.from_bytes(start[16:18])])
        page[28:32] = bytes(4)  # The count of pages, which is then taken from the file's size.
        with copy.open("r+b") as stream:
            stream.write(page)
    return db


def _copy(old: sqlite3.Connection, new: sqlite3.Connection) -> list[str]:
    damaged: dict[str, None] = {}
    for table in (*_NUMBERED, *_KEYED):
        for row in _numbered(old, table) if table in _NUMBERED else _from_the_ends(old, table):
            try:
                marks = ", ".join("?" * len(row))
                new.execute(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", row)
            except (sqlite3.OperationalError, sqlite3.IntegrityError) as error:
                if row and error.sqlite_errorcode != sqlite3.SQLITE_MISMATCH:
                    raise
                damaged[table] = None
    for table, mending in _MENDINGS:
        if new.execute(mending).rowcount:
            damaged[table] = None
    for unit, checksum in new.execute("SELECT id, checksum FROM units").fetchall():
        if (rows := _events(old, unit, checksum)) is None:
            # The next run makes them again from the effects.
            new.execute("UPDATE units SET finished = 0, checksum = NULL WHERE id = ?", (unit,))
            damaged["events"] = None
        else:
            new.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)", rows)
    if damaged.keys() & {"events", "units", "revision_units"}:
        new.execute("UPDATE revisions SET complete = 0, problem = ?", (_PROBLEM,))
    return list(damaged)


def _events(db: sqlite3.Connection, unit: int, checksum: int | None) -> list[Row] | None:
    """Give all of a unit's, or None if any is lost or changed."""
    try:
        rows, found = db.execute("SELECT * FROM events WHERE unit = ?", (unit,)).fetchall(), 0
        for _, _, kind, data in rows:
            EVENT_CODECS[kind].validate_json(data)
            found = zlib.crc32(data.encode(), found)
    except (sqlite3.DatabaseError, ValueError, KeyError, AttributeError):
        return None
    return rows if checksum in (None, found) else None


def _numbered(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    """Give the rows that can be read, and an empty one for each gap, which it strides over."""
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


def _from_the_ends(db: sqlite3.Connection, table: str) -> Iterator[Row]:
    for order in ("ASC", "DESC"):
        try:
            yield from db.execute(f"SELECT * FROM {table} ORDER BY 1 {order}")
            return
        except sqlite3.DatabaseError:
            yield ()
