"""Delete memories from a run. `deletion_plan.py` says what goes, and the journal erases it."""

import contextlib
import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.events.memory import Remembered
from townhall.core.files import write_atomically
from townhall.core.text import DELETED
from townhall.journal import inbox
from townhall.journal.erasure import Erased, Erasure, compact, read_events, rewrite
from townhall.journal.schema import (
    EVENT_CODECS,
    FILE,
    explain_sqlite_errors,
    report_unreadable_records,
)
from townhall.memory.deletion_plan import DeletionPlan


def delete_memories(folder: Path, ids: Collection[str], owners: Collection[str] | None) -> bool:
    """Erase these memories or, with no ids, all that these owners have. The caller holds the lock.

    Return False if old bytes are left in the file, because a reader is holding them.
    """
    with _connect(folder) as db:
        memories = _read_memories(db)
        deletable = {
            memory.id for memory in memories.values() if owners is None or memory.owner in owners
        }
        if unknown := sorted(set(ids) - deletable):
            raise InputError(
                f"There is no memory {unknown[0]!r}. `townhall memory list` gives the ids."
            )
        # A fact only restates its episodes, from which a replay would draw it again.
        facts = [memories[name] for name in ids if memories[name].kind == "fact"]
        chosen = {*ids, *(cited for fact in facts for cited in fact.cites)}
        whole_owners = set() if ids else set(owners or ())
        return _erase(db, folder, memories, chosen, whole_owners)


def erase_marked(folder: Path) -> None:
    """Erase what is only marked as deleted, before anything else is written to the run."""
    with _connect(folder) as db:
        if db.execute("SELECT 1 FROM deleted").fetchone():
            _erase(db, folder, _read_memories(db), set(), set())


def erase_again(folder: Path) -> None:
    """Erase anything deleted that a study's own files, a tool or a model has just brought back."""
    with _connect(folder) as db:
        if Erased.read(db).ids:
            _erase(db, folder, _read_memories(db), set(), set())


@contextlib.contextmanager
def _connect(folder: Path) -> Iterator[sqlite3.Connection]:
    file = folder / FILE
    with (
        explain_sqlite_errors(file),
        report_unreadable_records(file),
        contextlib.closing(sqlite3.connect(file)) as db,
    ):
        yield db


def _read_memories(db: sqlite3.Connection) -> dict[str, Remembered]:
    """Return the memories of every revision, without vectors, and with all their citations."""
    memories: dict[str, Remembered] = {}
    for *_, fields in read_events(db, "Remembered"):
        cited = memories[fields["id"]].cites if fields["id"] in memories else ()
        fields |= {"vector": "", "cites": [*dict.fromkeys([*cited, *fields.get("cites", ())])]}
        memory = EVENT_CODECS["Remembered"].validate_python(fields)
        assert isinstance(memory, Remembered)
        memories[memory.id] = memory
    return memories


def _erase(
    db: sqlite3.Connection,
    folder: Path,
    memories: dict[str, Remembered],
    ids: set[str],
    owners: set[str],
) -> bool:
    marks = {name for (name,) in db.execute("SELECT memory FROM deleted") if name}
    marked, earlier = marks & memories.keys(), Erased.read(db)
    earlier = Erased(earlier.ids | (marks - marked), earlier.redactor)
    unmarked = {memory.owner for memory in memories.values() if memory.id not in marked}
    # The marks do not say how they were asked for. All of someone's is taken for `--who`.
    owners = owners | {memories[name].owner for name in marked} - unmarked
    ids = ids | {name for name in marked if memories[name].owner not in owners}
    erasure, record = DeletionPlan(db, memories, earlier).make(ids & memories.keys(), owners)
    _redact_inbox(folder, erasure)
    with db:
        rewrite(db, erasure)
        if record.ids:
            record.write(db)
    return compact(db)


def _redact_inbox(folder: Path, erasure: Erasure) -> None:
    for file in (folder / inbox.FOLDER).glob("*"):
        if file.is_file() and not file.is_symlink():
            text = file.read_text("utf-8", errors="replace")
            clean = DELETED if text.strip() in erasure.copies else erasure.passages.redact(text)
            if clean != text:
                write_atomically(file, clean.encode())
