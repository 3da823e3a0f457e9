"""Make an ordinary study file out of a template, a table of people and a form."""

import io
import itertools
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

MAX_UPLOAD_MEGABYTES = 50
_USUAL_TEMPLATES = (
    "survey",
    "ad-test",
    "focus-group",
    "pricing",
    "interview",
    "brainstorm",
    "village",
    "feed",
)
_FORM_SETTINGS = (
    "title",
    "topic",
    "guide",
    "stimuli",
    "question",
    "reworded",
    "product",
    "prices",
    "task",
)
"""The settings that the form offers. None of them can name a file, a program or an address."""
_SHOWN_ROWS = 3


class DraftQuestion(Data):
    """A question as it was typed into the form."""

    id: Line = ""
    """Its column in the results. Without it, one like `q1` is chosen."""
    text: Paragraphs
    """What is asked."""
    options: tuple[Line, ...] = ()
    """The answers to choose from. With none, the question is open."""
    ordinal: bool = False
    """Whether the options form a scale."""


class Draft(Data):
    """What the user filled into the form for a new study."""

    template: Line
    """The name of the template to start from."""
    words: dict[str, str | tuple[Line, ...]] = Field(default_factory=dict)
    """New values for the template's settings, by name."""
    questions: Annotated[tuple[DraftQuestion, ...], Field(max_length=500)] | None = None
    """Questions to ask in place of the template's."""
    table: Line = ""
    """The id of an uploaded table, to use in place of the template's people."""
    columns: tuple[Line, ...] | None = None
    """The columns that the model is told."""
    sample: Annotated[int, Field(ge=1)] | None = None
    """How many people to draw. It is used only together with `columns`."""


def list_templates() -> Json:
    """Return every template's name and description, with the usual ones first."""
    descriptions = templates()
    names = dict.fromkeys([*_USUAL_TEMPLATES, *descriptions])
    return {
        "templates": [
            {"name": name, "about": descriptions[name], "usual": name in _USUAL_TEMPLATES}
            for name in names
        ]
    }


def form(template: str) -> Json:
    """Return the values that the form starts with for a template."""
    with tempfile.TemporaryDirectory() as scratch:
        study, _ = read_yaml(write_template(template, Path(scratch)))
        people = study["people"] if _has_table(study) else None
        table = preview(Path(scratch, people["file"])) if people else {}
    words = {name: study[name] for name in _FORM_SETTINGS if name in study}
    return {
        "words": {
            name: [*value.values()] if isinstance(value, dict) else value
            for name, value in words.items()
        },
        "questions": study.get("questions"),
        "people": people and table | {name: people.get(name) for name in ("columns", "sample")},
    }


def _has_table(study: Json) -> bool:
    """Return whether a study's people come from a table that another can take the place of."""
    people = study.get("people")
    is_replaceable = find_kind(study["kind"]).report.view.takes_other_people
    return isinstance(people, dict) and "file" in people and is_replaceable


def preview(file: Path) -> Json:
    """Return a table's size, its first rows and the columns that the model could be told.

    `names` lists all those columns. `columns` lists the ones that identify nobody, which the form
    ticks.
    """
    people = Population(file=file)
    table = read_people_table(people)
    candidates = candidate_columns(table, people)
    panel = gather(Population(file=file, columns=candidates), 0)
    names, positions = panel.traits(), label_columns(table, candidates)
    identifying = {} if are_invented(table, people) else find_identifying(table, positions.values())
    identifying |= find_own_names(table, identifying, set(positions.values()) - identifying.keys())
    names = sorted(names, key=lambda name: positions[name] in identifying)
    rows = [
        [person.told().get(name, "") for name in names] for person in panel.people[:_SHOWN_ROWS]
    ]
    notes = [note.replace(str(file), "The table") for note in panel.notes if "`key`" not in note]
    if identifying:
        notes.append(f"Not ticked, to protect the people: {describe_findings(table, identifying)}.")
    return {
        "names": names,
        "columns": [name for name in names if positions[name] not in identifying],
        "rows": rows,
        "size": len(panel.people),
        "notes": notes,
    }


class Uploads:
    """Keeps uploaded tables in a temporary folder until a study uses them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Path] = {}

    def add(self, name: str, content: bytes) -> Json:
        """Store an uploaded file, and return its preview with its id as `table`."""
        suffix = Path(name).suffix.lower()
        if suffix not in SUFFIXES:
            raise InputError(f"{name} is not a table. Give one of: {', '.join(SUFFIXES)}.")
        file = self._folder / f"{uuid.uuid4().hex}{suffix}"
        file.write_bytes(content)
        try:
            shown = preview(file)
        except InputError as error:
            file.unlink()
            raise InputError(str(error).replace(str(file), name)) from None
        self._files[file.stem] = file
        return shown | {"table": file.stem}

    def find(self, name: str) -> Path:
        """Return the file of the upload that has an id."""
        if name not in self._files:
            raise NotFound("The viewer no longer has that table. Upload it again.")
        return self._files[name]


def write_study(draft: Draft, uploads: Uploads, folder: Path) -> Path:
    """Write the draft's template into a folder with the form's changes. Return the study file."""
    file = write_template(draft.template, folder)
    study, _ = read_yaml(file)
    for name, value in draft.words.items():
        if name not in _FORM_SETTINGS or name not in study:
            raise InputError(f"This template has no {name!r} to change.")
        if isinstance(value, str) != isinstance(study[name], str):
            raise InputError(f"{name} must be {'a list' if isinstance(value, str) else 'text'}.")
        study[name] = value if isinstance(value, str) else [*value]
    if draft.questions is not None and "questions" in study:
        study["questions"] = _question_settings(draft.questions)
    if _has_table(study):
        _apply_people(study, draft, uploads, folder)
    yaml, text = YAML(pure=True), io.StringIO()
    yaml.width = 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(
        {name: _restore_types(value) for name, value in study.items() if value not in ("", [])},
        text,
    )
    file.write_text(text.getvalue(), "utf-8")
    return file


def _question_settings(questions: tuple[DraftQuestion, ...]) -> list[Json]:
    taken = {question.id for question in questions}
    numbered_ids = (f"q{number}" for number in itertools.count(1))
    free_ids = (id_ for id_ in numbered_ids if id_ not in taken)
    entries = []
    for question in questions:
        entry: Json = {"id": question.id or next(free_ids), "text": question.text}
        if question.options:
            entry["options"] = list(question.options)
            if question.ordinal:
                entry["ordinal"] = True
        entries.append(entry)
    return entries


def _apply_people(study: Json, draft: Draft, uploads: Uploads, folder: Path) -> None:
    """Change a study's `people` to the draft's table, columns and sample."""
    people = study["people"]
    if draft.table:  # What the template says of its own people does not hold for these.
        for name in filter(None, [people["file"], study.pop("observed", None)]):
            (folder / name).unlink()
        study.pop("relationships", None)
        table = uploads.find(draft.table)
        people = {"file": shutil.copyfile(table, folder / f"people{table.suffix}").name}
    if draft.columns is not None:
        people |= {"columns": [*draft.columns], "sample": draft.sample}
        study["by"] = [trait for trait in study.get("by", ()) if trait in draft.columns]
    study["people"] = {name: value for name, value in people.items() if value is not None}


def _restore_types(value: Any) -> Any:
    """Turn text back into small numbers and `true`, so that they are written without quotes."""
    if isinstance(value, dict):
        return {name: _restore_types(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(_restore_types, value)]
    is_count = isinstance(value, str) and value in map(str, range(1000))
    if is_count:
        return int(value)
    return True if value == "true" else value
