"""Answer questions of the user's tables in SQL, which can only read."""

import contextlib
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PrivateAttr,
    model_validator,
)

from townhall.core.data import mistake, several
from townhall.core.errors import InputError
from townhall.core.files import read_bytes
from townhall.core.inputs import InputFile, versioned
from townhall.core.text import digest, name_key, shortened
from townhall.core.tool import Tool, ToolError
from townhall.people.formats import MEGABYTES
from townhall.people.table import Table, read_table
from townhall.people.values import Ambiguous, is_number, standardise
from townhall.tools.functions import from_function
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import Kit

_DATABASES = (".db", ".sqlite", ".sqlite3")
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_MOST_ROWS, _SECONDS, _LONGEST_VALUE = 50, 10, 1_000_000


class Tables(Kit):
    tables: Annotated[
        tuple[Annotated[InputFile, PlainSerializer(versioned, when_used="json")], ...],
        BeforeValidator(several),
        Field(min_length=1, max_length=50),
    ]

    _database: bytes = PrivateAttr()
    _tool: Tool = PrivateAttr()

    @model_validator(mode="after")
    def _load(self) -> Self:
        with contextlib.closing(sqlite3.connect(":memory:")) as db:
            ordered = sorted(self.tables, key=lambda it: it.suffix.lower() not in _DATABASES)
            try:
                for at, file in enumerate(ordered):
                    if file.suffix.lower() not in _DATABASES:
                        doubts = _add(db, _identifier(file.stem), table := read_table(file))
                        self._notes = [*self._notes, *table.notes, *doubts]
                    elif at:
                        raise mistake("give one database at most.", "tables")
                    else:
                        _copy(file, db)
                schema = _described(db)
            except (sqlite3.Error, InputError) as error:
                raise mistake(f"cannot use {file.name}: {error}", "tables") from None
            self._database = db.serialize()
        made = from_function(self.query_tables)
        offer = replace(made.offer, description=f"{made.offer.description} {schema}")
        self._tool = replace(made, offer=offer, version=digest(self._database.hex()).hex())
        return self

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [self._tool]

    def query_tables(self, sql: str) -> str:
        """Run one SQLite SELECT on the user's tables:"""
        deadline = time.monotonic() + _SECONDS
        with contextlib.closing(sqlite3.connect(":memory:")) as db:
            db.deserialize(self._database)
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
            db.set_authorizer(lambda act, *_: 0 if act in _READING else sqlite3.SQLITE_DENY)
            db.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            try:
                rows = (found := db.execute(sql)).fetchmany(_MOST_ROWS + 1)
            except sqlite3.Error as error:
                is_late = time.monotonic() > deadline
                raise ToolError(
                    f"It took over {_SECONDS} seconds." if is_late else f"{error}."
                ) from None
        lines = [[it[0] for it in found.description or ()], *rows[:_MOST_ROWS]]
        text = "\n".join(" | ".join(map(_cell, line)) for line in lines)
        return (
            text + "\n(More rows follow.)" * (len(rows) > _MOST_ROWS) + "\n(No rows.)" * (not rows)
        )


def _cell(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else "NULL" if value is None else str(value)


def _identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name_key(name)).strip("_") or "column"


def _copy(file: Path, db: sqlite3.Connection) -> None:
    content = bytearray(read_bytes(file, MEGABYTES))
    if Path(f"{file}-wal").exists():
        raise InputError("another program has it open. Close that, or give a copy.")
    content[18:20] = b"\1\1"  # A database in memory cannot be in WAL mode.
    db.deserialize(content)


def _add(db: sqlite3.Connection, name: str, table: Table) -> list[str]:
    """Give a note on each column whose sums would mislead."""
    given = {at: table.column(at) for at, it in enumerate(table.names) if it}
    fields, columns, notes, taken = [], [], [], Counter[str]()
    for at, cells in given.items():
        try:
            cells = standardise(cells, table.decimal_mark)
        except Ambiguous as doubt:
            raise InputError(f"in {table.names[at]}, {doubt}.") from None
        taken[field := _identifier(table.names[at])] += 1
        field += f"_{taken[field]}" * (taken[field] > 1)
        filled = [*filter(None, cells)]
        numbers = set(filter(is_number, set(filled)))
        words = [it for it in filled if it not in numbers]
        if 0 < 2 * len(words) < len(filled):
            notes.append(f"{name}.{field} is read as text, for it has {shortened(words[0], 40)!r}.")
        # SQLite would round down a division of integers. Barcodes and the like stay text.
        is_code = all(map(str.isdecimal, filled)) and any(len(it) > 11 for it in filled)
        fields.append(f'"{field}" {"TEXT COLLATE NOCASE" if words or is_code else "REAL"}')
        columns.append([it or None for it in cells])
    db.execute(f'CREATE TABLE "{name}" ({", ".join(fields)})')
    marks = ", ".join("?" * len(fields))
    db.executemany(f'INSERT INTO "{name}" VALUES ({marks})', zip(*columns, strict=True))
    db.commit()
    return notes


def _described(db: sqlite3.Connection) -> str:
    """A value of each column shows how to write a condition on it."""
    parts = []
    for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        found = db.execute(f'SELECT * FROM "{name.replace(chr(34), chr(34) * 2)}" LIMIT 1')
        names, row = [it[0] for it in found.description], found.fetchone() or ()
        example = f", with a row like ({', '.join(shortened(repr(it), 30) for it in row)})"
        parts.append(f"{name}({', '.join(names)}){example * bool(row)}")
    return "; ".join(parts)
