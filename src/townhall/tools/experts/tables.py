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

from townhall.core.data import mistake, wrap_item
from townhall.core.errors import InputError
from townhall.core.files import read_bytes
from townhall.core.inputs import InputFile, serialise_versioned_path
from townhall.core.text import digest, name_key, shortened
from townhall.core.tool import Tool, ToolError
from townhall.people.formats import MEGABYTES
from townhall.people.table import Table, read_table
from townhall.people.values import AmbiguousColumn, is_number, standardise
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
    """The `sql` tool, which runs read-only queries on your tables."""

    tables: Annotated[
        tuple[
            Annotated[InputFile, PlainSerializer(serialise_versioned_path, when_used="json")], ...
        ],
        BeforeValidator(wrap_item),
        Field(min_length=1, max_length=50),
    ]
    """The files: tables in any format that people can be read from, and one SQLite database."""

    _database: bytes = PrivateAttr()
    _tool: Tool = PrivateAttr()

    @model_validator(mode="after")
    def _load(self) -> Self:
        with contextlib.closing(sqlite3.connect(":memory:")) as db:
            ordered = sorted(self.tables, key=lambda path: path.suffix.lower() not in _DATABASES)
            try:
                for index, file in enumerate(ordered):
                    if file.suffix.lower() not in _DATABASES:
                        doubts = _add_table(db, _identifier(file.stem), table := read_table(file))
                        self._notes = [*self._notes, *table.notes, *doubts]
                    elif index:
                        raise mistake("give one database at most.", "tables")
                    else:
                        _copy_database(file, db)
                schema = _describe_tables(db)
            except (sqlite3.Error, InputError) as error:
                raise mistake(f"cannot use {file.name}: {error}", "tables") from None
            self._database = db.serialize()
        tool = from_function(self.query_tables)
        offer = replace(tool.offer, description=f"{tool.offer.description} {schema}")
        self._tool = replace(tool, offer=offer, version=digest(self._database.hex()).hex())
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
                rows = (cursor := db.execute(sql)).fetchmany(_MOST_ROWS + 1)
            except sqlite3.Error as error:
                is_late = time.monotonic() > deadline
                raise ToolError(
                    f"It took over {_SECONDS} seconds." if is_late else f"{error}."
                ) from None
        lines = [[column[0] for column in cursor.description or ()], *rows[:_MOST_ROWS]]
        text = "\n".join(" | ".join(map(_format_cell, line)) for line in lines)
        if len(rows) > _MOST_ROWS:
            return f"{text}\n(More rows follow.)"
        return text if rows else f"{text}\n(No rows.)"


def _format_cell(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else "NULL" if value is None else str(value)


def _identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name_key(name)).strip("_") or "column"


def _copy_database(file: Path, db: sqlite3.Connection) -> None:
    content = bytearray(read_bytes(file, MEGABYTES))
    if Path(f"{file}-wal").exists():
        raise InputError("another program has it open. Close that, or give a copy.")
    content[18:20] = b"\1\1"  # A database in memory cannot be in WAL mode.
    db.deserialize(content)


def _add_table(db: sqlite3.Connection, name: str, table: Table) -> list[str]:
    """Add a table to the database. Return a note on each column whose sums would mislead."""
    cells_by_column = {
        index: table.column(index) for index, header in enumerate(table.names) if header
    }
    fields, columns, notes, taken = [], [], [], Counter[str]()
    for index, cells in cells_by_column.items():
        try:
            cells = standardise(cells, table.decimal_mark)
        except AmbiguousColumn as doubt:
            raise InputError(f"in {table.names[index]}, {doubt}.") from None
        field = _identifier(table.names[index])
        taken[field] += 1
        if taken[field] > 1:
            field += f"_{taken[field]}"
        filled = [*filter(None, cells)]
        numbers = set(filter(is_number, set(filled)))
        words = [cell for cell in filled if cell not in numbers]
        if 0 < 2 * len(words) < len(filled):
            notes.append(f"{name}.{field} is read as text, for it has {shortened(words[0], 40)!r}.")
        # SQLite would round down a division of integers. Barcodes and the like stay text.
        is_code = all(map(str.isdecimal, filled)) and any(len(cell) > 11 for cell in filled)
        fields.append(f'"{field}" {"TEXT COLLATE NOCASE" if words or is_code else "REAL"}')
        columns.append([cell or None for cell in cells])
    db.execute(f'CREATE TABLE "{name}" ({", ".join(fields)})')
    marks = ", ".join("?" * len(fields))
    db.executemany(f'INSERT INTO "{name}" VALUES ({marks})', zip(*columns, strict=True))
    db.commit()
    return notes


def _describe_tables(db: sqlite3.Connection) -> str:
    """Describe each table, with a row that shows how to write a condition on it."""
    parts = []
    for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        cursor = db.execute(f'SELECT * FROM "{name.replace(chr(34), chr(34) * 2)}" LIMIT 1')
        names, row = [column[0] for column in cursor.description], cursor.fetchone() or ()
        example = f", with a row like ({', '.join(shortened(repr(value), 30) for value in row)})"
        parts.append(f"{name}({', '.join(names)}){example if row else ''}")
    return "; ".join(parts)
