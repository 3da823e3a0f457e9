"""Writing `run.db`, as its only writer."""

import contextlib
import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import filelock
from pydantic import ValidationError

from townhall.core import model
from townhall.core.errors import InputError
from townhall.core.events.base import PLUG_IN, Event
from townhall.core.events.common import Called
from townhall.core.text import digest
from townhall.journal.history import connect_read_only
from townhall.journal.progress import LOCK
from townhall.journal.prompts import Link, text_id
from townhall.journal.schema import (
    EVENT_CODECS,
    FILE,
    explain_sqlite_errors,
    migrate,
    report_unreadable_records,
)
from townhall.journal.writer import Writer

_MOST_KNOWN = 20_000
"""Of the prompts and texts whose rows are remembered. One that is forgotten costs a few bytes."""
_LOCK_WAIT = 0.2
"""Seconds to wait for the lock, which a viewer holds for an instant to see if it is free."""
STOPPED = "The run was stopped before its end."
_LAST_KEY = b"\xff" * 16


@contextlib.contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Hold a run folder's lock for writing, creating the folder if need be."""
    lock = filelock.FileLock(folder / LOCK, timeout=_LOCK_WAIT, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or use another --out."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Use another --out. If a run is there, "
            "copy its folder first, and it goes on from where it was."
        ) from error
    try:
        yield
    finally:
        lock.release()


class Journal:
    """The connection through which a run stores its results, revisions, units and events."""

    def __init__(self, db: sqlite3.Connection, file: Path) -> None:
        self._db = db
        self.file = file
        self._writer = writer = Writer(db)
        self._write, self._append = writer.write, writer.append
        self.commit, self.committed, self.check = writer.commit, writer.committed, writer.check
        self._checksums: dict[int, int] = {}
        self._prompts: dict[bytes, int] = {}
        self._texts: set[int] = set()
        (self._last_prompt,) = db.execute("SELECT coalesce(max(id), 0) FROM prompts").fetchone()

    @classmethod
    @contextlib.contextmanager
    def open(cls, folder: Path) -> Iterator["Journal"]:
        """Open a run folder's journal as its only writer, creating both if need be."""
        file = folder / FILE
        with (
            lock_folder(folder),
            explain_sqlite_errors(file),
            contextlib.closing(sqlite3.connect(file)) as db,
        ):
            migrate(db, file)
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            journal = cls(db, file)
            try:
                yield journal
            finally:
                journal._writer.close()

    @classmethod
    @contextlib.contextmanager
    def rehearse(cls, folder: Path) -> Iterator["Journal"]:
        """Open a throwaway copy of a folder's journal, leaving the folder as it is."""
        file = folder / FILE
        with explain_sqlite_errors(file), contextlib.closing(sqlite3.connect("")) as db:
            if file.exists():
                with contextlib.closing(connect_read_only(file)) as original:
                    original.backup(db)
            migrate(db, file)
            journal = cls(db, file)
            try:
                yield journal
            finally:
                journal._writer.close()

    # Effects

    def effect(self, key: bytes) -> str | None:
        """Return the stored result with this key, or None."""
        row = self._db.execute("SELECT result FROM effects WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else None

    def add_effect(
        self, key: bytes, path: model.Path, result: str, prompt: Sequence[Link] = (), form: str = ""
    ) -> None:
        """Store a result, with its prompt if it is a model's. It can be read once committed."""
        if len(self._prompts) + len(self._texts) > _MOST_KNOWN:
            self._prompts, self._texts = {}, set()
        known = len(prompt)
        while known and prompt[known - 1][0] not in self._prompts:
            known -= 1
        last = self._prompts[prompt[known - 1][0]] if known else None
        for link, role, text in prompt[known:]:
            self._prompts[link] = self._last_prompt = self._last_prompt + 1
            sql = "INSERT INTO prompts VALUES (?, ?, ?, ?)"
            self._append(sql, self._last_prompt, last, role, self._text(text))
            last = self._last_prompt
        sql = "INSERT OR REPLACE INTO effects VALUES (NULL, ?, ?, ?, ?, ?)"
        self._append(sql, key, " / ".join(path), last, self._text(form) if form else None, result)

    def forget_effects(self, starts: Iterable[str]) -> None:
        """Remove results, given the starts of their keys, so that they are asked for again."""
        self._writer.flush()
        for start in filter(None, map(bytes.fromhex, starts)):
            self._write("DELETE FROM effects WHERE key BETWEEN ? AND ?", start, start + _LAST_KEY)

    def _text(self, text: str) -> int:
        if (id_ := text_id(text)) not in self._texts:
            self._texts.add(id_)
            self._append("INSERT OR IGNORE INTO texts VALUES (?, ?)", id_, text)
        return id_

    def blob(self, name: str) -> bytes:
        """Return the content of a stored file by its hash."""
        sql = "SELECT content FROM blobs WHERE hash = ?"
        if not (row := self._db.execute(sql, (name,)).fetchone()):
            raise InputError(f"{self.file} has lost a file of its workspace. Use another --out.")
        return bytes(row[0])

    def add_blob(self, content: bytes) -> str:
        """Store a file's content once, and return its hash."""
        name = hashlib.sha256(content).hexdigest()
        # An erasure redacts a file under its old name. A study that gives it again gets it whole.
        sql = "SELECT 1 FROM blobs WHERE hash = ? AND content = ?"
        if not self._db.execute(sql, (name, content)).fetchone():
            self._write("INSERT OR REPLACE INTO blobs VALUES (?, ?)", name, content)
        return name

    def lessons(self, model_name: str) -> set[str]:
        """Return what earlier runs learned about a model's server, such as its quirks."""
        rows = self._db.execute("SELECT lesson FROM lessons WHERE model = ?", (model_name,))
        return {lesson for (lesson,) in rows}

    def add_lessons(self, model_name: str, lessons: Iterable[str]) -> None:
        """Store what was learned about a model's server."""
        for lesson in lessons:
            self._write("INSERT OR IGNORE INTO lessons VALUES (?, ?)", model_name, lesson)

    def remove_lessons(self, model_name: str, lessons: Iterable[str]) -> None:
        """Forget some of what was learned about a model's server."""
        for lesson in lessons:
            self._write("DELETE FROM lessons WHERE model = ? AND lesson = ?", model_name, lesson)

    def fact(self, subject: str) -> str | None:
        """Return what was last stored about a subject. Facts share the table of lessons."""
        return min(self.lessons(subject), default=None)

    def set_fact(self, subject: str, fact: str) -> None:
        """Store a fact about a subject, in place of any earlier one."""
        self._write("DELETE FROM lessons WHERE model = ?", subject)
        self.add_lessons(subject, [fact])

    # Revisions, units and events

    def begin_revision(
        self,
        study: dict[str, Any],
        inputs: object,
        seed: int,
        asked_for: str,
        profile: model.Profile,
    ) -> int:
        """Continue the latest revision if nothing has changed since, or else add one."""
        fingerprint = digest(study, inputs, seed, profile.name)
        sql = "SELECT number, fingerprint FROM revisions ORDER BY number DESC LIMIT 1"
        number, latest = self._db.execute(sql).fetchone() or (0, None)
        if latest != fingerprint:
            number += 1
            started = datetime.now(UTC).isoformat(timespec="seconds")
            self._write(
                "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?)",
                *(number, fingerprint, started, json.dumps(study), seed, asked_for),
                *(profile.name, profile.window, STOPPED),
            )
        return int(number)

    def keep_origin(self, number: int, origin: dict[str, Any]) -> None:
        """Store what it takes to build a revision's study again, for a fork."""
        self._write("INSERT OR REPLACE INTO origins VALUES (?, ?)", number, json.dumps(origin))

    def trim_revision(self, number: int, units: int) -> None:
        """Drop any units beyond these, from an invocation that divided the work differently."""
        self._write(
            "DELETE FROM revision_units WHERE revision = ? AND position >= ?", number, units
        )

    def end_revision(self, number: int, problem: str) -> None:
        """Mark a revision as complete, or as incomplete because of `problem`."""
        sql = "UPDATE revisions SET complete = ?, problem = ? WHERE number = ?"
        self._write(sql, not problem, problem, number)

    def discard_revision(self, number: int) -> None:
        """Remove a revision. Its units stay, since other revisions may share them."""
        self._write("DELETE FROM revision_units WHERE revision = ?", number)
        self._write("DELETE FROM origins WHERE revision = ?", number)
        self._write("DELETE FROM revisions WHERE number = ?", number)

    def latest_revision(self) -> tuple[int, str]:
        """Return the latest revision's number and model, or 0 and "" in a new journal."""
        sql = "SELECT number, model FROM revisions ORDER BY number DESC LIMIT 1"
        number, name = self._db.execute(sql).fetchone() or (0, "")
        return number, name

    def recall_model(self, asked_for: str) -> model.Profile | None:
        """Return the profile of the model that this journal last ran under that name."""
        sql = "SELECT model, window FROM revisions WHERE asked_for = ? ORDER BY number DESC"
        row = self._db.execute(sql, (asked_for,)).fetchone()
        return model.Profile(name=row[0], window=row[1]) if row else None

    def begin_unit(
        self, revision: int, position: int, key: bytes, *, again: bool = False
    ) -> tuple[int, bool]:
        """Put a unit in a revision, and return its id and whether it is already finished.

        An unfinished unit loses its events, for it is about to replay them from its effects. So
        does one that is to be played `again`.
        """
        if again:
            self._write("UPDATE units SET finished = 0, checksum = NULL WHERE key = ?", key)
        sql = (
            "SELECT id, finished, (SELECT unit FROM revision_units WHERE revision = ? AND "
            "position = ?) FROM units WHERE key = ?"
        )
        row = self._db.execute(sql, (revision, position, key)).fetchone()
        unit, finished, placed = row or (None, False, None)
        if unit is None:
            unit = self._write("INSERT INTO units VALUES (NULL, ?, 0, NULL)", key).lastrowid
        elif not finished:
            self._writer.flush()
            self._write("DELETE FROM events WHERE unit = ?", unit)
        if placed != unit:
            if placed:
                self.trim_revision(revision, position)
            sql = "INSERT OR REPLACE INTO revision_units VALUES (?, ?, ?)"
            self._write(sql, revision, position, unit)
        return cast(int, unit), bool(finished)

    def has_missing(self) -> bool:
        """Return whether any unit that can still be reused counted an answer as missing."""
        sql = "SELECT 1 FROM events JOIN units ON id = unit WHERE kind = 'Missed' AND key NOT NULL"
        return bool(self._db.execute(sql).fetchone())

    def has_failed_request(self, key: bytes) -> bool:
        """Return whether a unit missed an answer, asked again or met a refusal."""
        sql = (
            "SELECT kind, data FROM events JOIN units ON id = unit WHERE key = ? AND kind IN (?, ?)"
        )
        refusal = (
            "SELECT 1 FROM effects WHERE key BETWEEN ? AND ? "
            'AND result LIKE \'%"finish":"refused"%\''
        )
        for event in list(self._decoded(sql, key, "Missed", "Called")):
            if not isinstance(event, Called) or event.path[-1:] == ("attempt 2",):
                return True
            start = bytes.fromhex(event.effect)
            if start and self._db.execute(refusal, (start, start + _LAST_KEY)).fetchone():
                return True
        return False

    def set_unit_aside(self, key: bytes) -> None:
        """Have a finished unit played anew. Earlier revisions keep its events as they were."""
        self._write("UPDATE units SET key = NULL WHERE key = ? AND finished", key)

    def reopen_unit(self, unit: int) -> None:
        """Mark a unit as unfinished, so that the next run replays it."""
        self._write("UPDATE units SET finished = 0, checksum = NULL WHERE id = ?", unit)

    def has_unit(self, key: bytes) -> bool:
        """Return whether a unit with this key was ever begun."""
        return bool(self._db.execute("SELECT 1 FROM units WHERE key = ?", (key,)).fetchone())

    def events(
        self, revision: int, positions: range, kinds: Sequence[type[Event]]
    ) -> Iterator[Event]:
        """Read the events of some kinds, or else of all, from some of a revision's units."""
        names = ", ".join(f"'{kind.stored_as}'" for kind in kinds)
        sql = (
            "SELECT kind, data FROM revision_units CROSS JOIN events USING (unit) "
            "WHERE revision = ? AND position >= ? AND position < ? "
            f"{f'AND kind IN ({names})' if kinds else ''} ORDER BY position, sequence"
        )
        return self._decoded(sql, revision, positions.start, positions.stop)

    def _decoded(self, sql: str, *values: object) -> Iterator[Event]:
        self._writer.flush()
        with report_unreadable_records(self.file):
            for kind, data in self._db.execute(sql, values):
                yield EVENT_CODECS[kind].validate_json(data)

    def last_event(self, kind: str, model_name: str) -> Event | None:
        """Read the latest event of a kind from any revision that this model played."""
        sql = (
            "SELECT kind, data FROM revisions CROSS JOIN revision_units ON number = revision "
            "CROSS JOIN events USING (unit) WHERE model = ? AND kind = ? "
            "ORDER BY number DESC LIMIT 1"
        )
        return next(self._decoded(sql, model_name, kind), None)

    def end_unit(self, unit: int, *, finished: bool) -> None:
        """Stop writing a unit's events, and store their checksum if it is finished."""
        checksum = self._checksums.pop(unit, 0)
        if finished:
            self._write("UPDATE units SET finished = 1, checksum = ? WHERE id = ?", checksum, unit)

    def add_event(self, unit: int, sequence: int, event: Event) -> None:
        """Append an event to a unit."""
        kind = type(event).stored_as
        if kind.startswith(PLUG_IN):
            data = _encode_checked(event)
        else:
            data = EVENT_CODECS[kind].serializer.to_json(event, exclude_defaults=True)
        self._checksums[unit] = zlib.crc32(data, self._checksums.get(unit, 0) if sequence else 0)
        self._append("INSERT INTO events VALUES (?, ?, ?, ?)", unit, sequence, kind, data.decode())


def _encode_checked(event: Event) -> bytes:
    """Encode a plug-in's event, and refuse one that could not be read back from the journal."""
    codec = EVENT_CODECS[event.stored_as]
    data = codec.serializer.to_json(event, exclude_defaults=True, warnings=False)
    try:
        codec.validate_json(data)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        field = str(error["loc"][0])
        raise InputError(
            f"{type(event).__name__}.{field} cannot be stored as {getattr(event, field)!r}. "
            f"{error['msg']}. Give it a value of its type, and run again: finished work is kept."
        ) from None
    return data
