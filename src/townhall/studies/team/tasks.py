"""Read a team's tasks from a file or from the study."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from townhall.core.errors import InputError
from townhall.core.text import digest, name_key, printable, suggest_spelling
from townhall.people.formats import Sheet, SheetRow, from_records, read_sheet
from townhall.people.layout import find_records
from townhall.people.values import as_text, column_mark, decimal_mark, is_number, split_unit

MOST_TASKS = 100_000
_TEXTS = ("question", "task", "prompt", "problem")
_FIELD = re.compile(r"\{(\{[^\W\d][\w -]*\})\}|\{([^\W\d][\w -]*)\}")
"""A name in two pairs of braces stands for itself in one."""
_BETWEEN_ITEMS = "\x1f"
"""Separates the items of a list in a cell. No text that was read has control codes."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """One thing that a team is asked to do."""

    id: str
    """Its `id` column, or else its number."""
    text: str
    fields: dict[str, str]
    """Its columns, by their names in lower case. Agents see only those in the text."""
    where: str
    """Its place in the file or the study, for messages."""
    key: str
    """Names its work by its text, so that it is not paid for again if its row moves."""
    answers: tuple[str, ...]
    """The expected answers. Any one of them is right."""
    decimal_mark: str | None = "."
    """The decimal mark of its file's answers, or None if that is unclear."""


def read_tasks(
    file_or_list: Path | Sequence[Any],
    prompt: str,
    *,
    repeats: bool = False,
    notes: list[str] | None = None,
) -> list[Task]:
    """Read the tasks, and word each with `prompt` if there is one.

    With `repeats`, several rows may have one id. What was left out is added to `notes`.
    """
    wanted = [name_key(name) for _, name in _FIELD.findall(prompt) if name]
    if isinstance(file_or_list, Path):
        sheet = read_sheet(
            file_or_list, None, _cell_text, MOST_TASKS, [*(wanted or _TEXTS), "answer"]
        )
        source, place = str(file_or_list), f"{file_or_list}, row"
    else:
        records = (
            item if isinstance(item, Mapping) else {"question": item} for item in file_or_list
        )
        sheet = from_records(enumerate(records, 1), _cell_text)
        source, place = "`tasks`", "tasks, item"
    names, rows = _find_tasks(sheet, wanted, source, [] if notes is None else notes)
    mark = _find_decimal_mark(names, rows, sheet.separator)
    tasks, ids, seen = list[Task](), set[str](), Counter[str]()
    for number, row in enumerate(rows, 1):
        where = f"{place} {row.number}"
        cells = dict(zip(names, row.cells + [""] * len(names), strict=False))
        fields = {name: cell.replace(_BETWEEN_ITEMS, "\n") for name, cell in cells.items()}
        answers = tuple(filter(None, cells.get("answer", "").split(_BETWEEN_ITEMS)))
        text = _fill_prompt(prompt, fields).strip()
        if not text or (wanted and not any(map(fields.get, wanted))):
            raise InputError(f"{where}: the task is empty. Write it, or delete the row.")
        name = " ".join(fields.get("id", "").split()) or str(number)
        if name in ids and not repeats:
            raise InputError(f"{where}: another task has the id {name!r}. Give each its own.")
        seen[text] += 1
        key = task_key(text, seen[text])
        ids.add(name)
        tasks.append(
            Task(
                id=name,
                text=text,
                fields=fields,
                where=where,
                key=key,
                answers=answers,
                decimal_mark=mark,
            )
        )
    return tasks


def task_key(text: str, occurrence: int) -> str:
    """Return the key of the first, second or later task that has this text."""
    return digest(text, occurrence).hex()[:12]


def _find_decimal_mark(
    names: Sequence[str], rows: Sequence[SheetRow], separator: str | None
) -> str | None:
    """Return the decimal mark that the answers show, or else the rest of their file."""
    columns = list(itertools.zip_longest(*(row.cells for row in rows), fillvalue=""))
    cells = dict(zip(names, columns, strict=False)).get("answer", ())
    numbers = {split_unit(answer)[1] for cell in cells for answer in cell.split(_BETWEEN_ITEMS)}
    return column_mark(list(filter(is_number, numbers)), decimal_mark(columns, separator))


def _cell_text(value: Any) -> str:
    """Return a cell as text. Line breaks and indentation stay, since it may hold code."""
    if isinstance(value, list | tuple) and not any(isinstance(item, list | dict) for item in value):
        return _BETWEEN_ITEMS.join(map(_cell_text, value))
    text = as_text(value)
    if not isinstance(value, str):
        return text
    return unicodedata.normalize("NFC", printable(value)).replace("\xa0", " ").strip()


def _find_tasks(
    sheet: Sheet, wanted: Sequence[str], source: str, notes: list[str]
) -> tuple[list[str], list[SheetRow]]:
    """Return the header, which may be below a title, and the rows that are tasks."""
    notes += sheet.notes
    for index, row in enumerate(sheet.rows[:20]):
        names = list(map(name_key, row.cells))
        if not set(wanted or _TEXTS).isdisjoint(names):
            rows = sheet.rows[index + 1 :]
            if not sheet.codebook:  # Records have no totals or footnotes.
                rows = find_records(row, rows, sheet.merges, source, notes)
            if twice := [
                column for column, times in Counter(names).items() if column and times > 1
            ]:
                raise InputError(f"{source} has two columns named {twice[0]!r}. Rename one.")
            if not 0 < len(rows) <= MOST_TASKS:
                raise InputError(f"{source} must have from 1 to {MOST_TASKS:,} tasks.")
            return names, rows
    if not sheet.rows:
        raise InputError(f'{source} has no tasks. Write one a line, like {{"question": "Why?"}}.')
    name = (wanted or _TEXTS)[0]
    raise InputError(
        f"{source} has no {name!r}. {suggest_spelling(name, sheet.rows[0].cells)} "
        "Rename it, or say what "
        'to put to the team, like `prompt: "Translate: {text}"`.'
    )


def _fill_prompt(prompt: str, fields: Mapping[str, str]) -> str:
    """Return a task's text: the prompt with its fields filled in, or its question."""
    if not prompt:
        return next((fields[name] for name in _TEXTS if fields.get(name)), "")

    def filled(placeholder: re.Match[str]) -> str:
        if placeholder[1]:
            return placeholder[1]
        if name_key(placeholder[2]) not in fields:
            raise InputError(
                f"`prompt` has {placeholder[0]}, which the tasks lack. "
                f"{suggest_spelling(placeholder[2], fields)}"
            )
        return fields[name_key(placeholder[2])]

    return _FIELD.sub(filled, prompt)
