"""Make an ordinary study file out of a template, a table of people and a form."""

import io
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from ruamel.yaml import YAML

from townhall.core.data import Data, Line, Paragraphs
from townhall.core.errors import InputError
from townhall.engine.kinds import find_kind
from townhall.engine.templates import templates, write_template
from townhall.engine.yaml_text import read_yaml
from townhall.people import Population, gather
from townhall.people.disclosure import describe_findings, find_identifying, find_own_names
from townhall.people.formats import SUFFIXES
from townhall.people.panel import are_invented, read_people_table
from townhall.people.records import candidate_columns, label_columns
from townhall.reporting.view import Json, NotFound

MOST_UPLOADED = 50
"""Megabytes."""
_FIRST = "survey", "ad-test", "focus-group", "pricing", "interview", "brainstorm", "village", "feed"
_WORDS = "title", "topic", "guide", "stimuli", "question", "reworded", "product", "prices", "task"
"""The settings that the form offers. None of them can name a file, a program or an address."""
_SHOWN_ROWS = 3


class Asking(Data):
    id: Line = ""
    text: Paragraphs
    options: tuple[Line, ...] = ()
    ordinal: bool = False


class Draft(Data):
    template: Line
    words: dict[str, str | tuple[Line, ...]] = Field(default_factory=dict)
    questions: Annotated[tuple[Asking, ...], Field(max_length=500)] | None = None
    table: Line = ""
    """The name that an upload was given."""
    columns: tuple[Line, ...] | None = None
    sample: Annotated[int, Field(ge=1)] | None = None


def choices() -> Json:
    found = templates()
    order = [*_FIRST, *(it for it in found if it not in _FIRST)]
    return {"templates": [{"name": it, "about": found[it], "usual": it in _FIRST} for it in order]}


def form(template: str) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        study, _ = read_yaml(write_template(template, Path(scratch)))
        people = study["people"] if _has_table(study) else None
        table = preview(Path(scratch, people["file"])) if people else {}
    words = {it: study[it] for it in _WORDS if it in study}
    return {
        "words": {k: [*it.values()] if isinstance(it, dict) else it for k, it in words.items()},
        "questions": study.get("questions"),
        "people": people and table | {it: people.get(it) for it in ("columns", "sample")},
    }


def _has_table(study: Json) -> bool:
    """Return whether a study's people come from a table that another can take the place of."""
    people = study.get("people")
    is_replaceable = find_kind(study["kind"]).report.view.takes_other_people
    return isinstance(people, dict) and "file" in people and is_replaceable


def preview(file: Path) -> Json:
    """Show every column that could be told. `columns` has those that identify nobody."""
    table = read_people_table(people := Population(file=file))
    candidates = candidate_columns(table, people)
    panel = gather(Population(file=file, columns=candidates), 0)
    names, positions = panel.traits(), label_columns(table, candidates)
    found = {} if are_invented(table, people) else find_identifying(table, positions.values())
    found |= find_own_names(table, found, set(positions.values()) - found.keys())
    names = sorted(names, key=lambda name: positions[name] in found)
    rows = [[it.told().get(name, "") for name in names] for it in panel.people[:_SHOWN_ROWS]]
    notes = [it.replace(str(file), "The table") for it in panel.notes if "`key`" not in it]
    if found:
        notes.append(f"Not ticked, to protect the people: {describe_findings(table, found)}.")
    return {
        "names": names,
        "columns": [name for name in names if positions[name] not in found],
        "rows": rows,
        "size": len(panel.people),
        "notes": notes,
    }


class Uploads:
    """Tables that are not part of a study yet."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Path] = {}

    def add(self, name: str, content: bytes) -> Json:
        if (suffix := Path(name).suffix.lower()) not in SUFFIXES:
            raise InputError(f"{name} is not a table. Give one of: {', '.join(SUFFIXES)}.")
        (file := self._folder / f"{uuid.uuid4().hex}{suffix}").write_bytes(content)
        try:
            shown = preview(file)
        except InputError as error:
            file.unlink()
            raise InputError(str(error).replace(str(file), name)) from None
        self._files[file.stem] = file
        return shown | {"table": file.stem}

    def find(self, name: str) -> Path:
        if name not in self._files:
            raise NotFound("The viewer no longer has that table. Upload it again.")
        return self._files[name]


def write_study(draft: Draft, uploads: Uploads, folder: Path) -> Path:
    file = write_template(draft.template, folder)
    study, _ = read_yaml(file)
    for name, given in draft.words.items():
        if name not in _WORDS or name not in study:
            raise InputError(f"This template has no {name!r} to change.")
        if isinstance(given, str) != isinstance(study[name], str):
            raise InputError(f"{name} must be {'a list' if isinstance(given, str) else 'text'}.")
        study[name] = given if isinstance(given, str) else [*given]
    if draft.questions is not None and "questions" in study:
        study["questions"] = _questions(draft.questions)
    if _has_table(study):
        _cast(study, draft, uploads, folder)
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.width = 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump({name: _typed(it) for name, it in study.items() if it not in ("", [])}, text)
    file.write_text(text.getvalue(), "utf-8")
    return file


def _questions(given: tuple[Asking, ...]) -> list[Json]:
    taken = {it.id for it in given}
    free = (id_ for at in range(1, 2 * len(given) + 1) if (id_ := f"q{at}") not in taken)
    return [
        {"id": it.id or next(free), "text": it.text}
        | ({"options": [*it.options]} if it.options else {})
        | ({"ordinal": True} if it.options and it.ordinal else {})
        for it in given
    ]


def _cast(study: Json, draft: Draft, uploads: Uploads, folder: Path) -> None:
    people = study["people"]
    if draft.table:  # What the template says of its own people does not hold for these.
        for name in filter(None, [people["file"], study.pop("observed", None)]):
            (folder / name).unlink()
        study.pop("relationships", None)
        table = uploads.find(draft.table)
        people = {"file": shutil.copyfile(table, folder / f"people{table.suffix}").name}
    if draft.columns is not None:
        people |= {"columns": [*draft.columns], "sample": draft.sample}
        study["by"] = [it for it in study.get("by", ()) if it in draft.columns]
    study["people"] = {name: it for name, it in people.items() if it is not None}


def _typed(value: Any) -> Any:
    """Our reader gives every value as text, which would be written in quotes."""
    if isinstance(value, dict):
        return {name: _typed(it) for name, it in value.items()}
    if isinstance(value, list):
        return [*map(_typed, value)]
    is_count = isinstance(value, str) and value in map(str, range(1000))
    return int(value) if is_count else value == "true" or value
