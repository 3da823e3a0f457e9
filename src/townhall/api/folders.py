"""Choose the folder under `runs/` for a run whose user named none.

A folder belongs to one source: a study file, a template, or the people or tasks that a study
written in Python is about. Another source with the same name gets the next number, as in
`runs/poll-2`. A source goes back to its folder, so that no model call is paid for twice. A live
study gets a new folder each time instead, unless it is continuing its last run.
"""

import contextlib
import itertools
import json
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from townhall.api.liveness import is_live
from townhall.api.origins import origin_of
from townhall.api.settings import RUNS, Options, Settings, folder_name
from townhall.core.errors import InputError
from townhall.core.files import write_atomically
from townhall.core.inputs import files_in
from townhall.core.text import digest
from townhall.engine.study import Study
from townhall.journal.heads import find_head, has_live_results
from townhall.journal.schema import FILE
from townhall.people import Person, Population

_MARK = ".townhall-source"
_ITEMS_COMPARED = 20
_SUBJECTS = "people", "tasks", "task", "transcript"
"""The settings that say whom or what a study is about."""

Reuse = Literal["always", "unfinished", "model only", "never"]
"""When a source goes back to its last folder. `model only` is if that holds nothing live."""


class Source(BaseModel):
    """What a run was made from. It holds only digests, because a run's folder may be shared."""

    name: str
    """A hash of the study's file or template, or of the files that it is about."""
    items: list[str] = []
    """Hashes of the first few people or tasks, if the study lists them itself."""

    @classmethod
    def named(cls, *parts: object, items: Sequence[object] = ()) -> "Source":
        """Make a source of these parts. Paths are relative, so a project can be moved."""
        names = [_relative(part) if isinstance(part, Path) else part for part in parts]
        digests = [digest(repr(item)).hex()[:16] for item in items[:_ITEMS_COMPARED]]
        return cls(name=digest(names).hex(), items=digests)

    @classmethod
    def of(cls, study: Study) -> "Source":
        """Return a study's source: its file, or else the people or tasks that it is about."""
        if study.provenance.source:
            return cls.named(*study.provenance.source)
        parts: list[object] = [study.kind]
        items: list[object] = []
        for subject in map(dict(study).get, _SUBJECTS):
            parts += files_in(subject)
            if isinstance(subject, Population):
                parts += subject.population, subject.describe
            elif isinstance(subject, tuple):
                items += (_describe_item(item) for item in subject[:_ITEMS_COMPARED])
            elif isinstance(subject, str) and subject:
                items.append(subject)
        return cls.named(*parts, items=items)

    def is_edit_of(self, earlier: "Source") -> bool:
        """Return whether this is the same source. Most of a list must still be in it."""
        remaining = sum(item in self.items for item in earlier.items)
        is_same_list = self.items == earlier.items or 2 * remaining > len(earlier.items)
        return self.name == earlier.name and is_same_list


def is_unfinished(folder: Path) -> bool:
    """Tell whether a run, or a comparison over seeds, has work left."""
    with contextlib.suppress(OSError, ValueError, LookupError):
        return not json.loads((folder / "effects.json").read_bytes())["complete"]
    revision = find_head(folder)
    return not (revision and revision.complete)


def reuse_for(study: Study, options: Options, *, continues: bool) -> Reuse:
    """Decide whether a study goes back to its last folder.

    The command `continues` an unfinished run. A program does not unless it names the folder,
    because its next call may be made for someone else.
    """
    if not is_live(study) or options.get("offline") or options.get("retry_missing"):
        return "always"
    return "unfinished" if continues else "never"


def folder_for(
    study: Study, options: Options, name: str = "", *, continues: bool = False
) -> "FolderChoice":
    """Return how the folder of a study's run is to be chosen. Nothing is created yet."""
    if not isinstance(study, Study):
        raise InputError(
            "A study is expected. To read a study file, use townhall.load_study(). To run an "
            "agent, put it in a team: Team(agents=[agent], task=...)."
        )
    name = name or folder_name(study.title) or study.kind
    reuse = reuse_for(study, options, continues=continues)
    return FolderChoice(options.get("out"), name, Source.of(study), reuse, study)


@dataclass(frozen=True)
class FolderChoice:
    """The folder that the user gave, or else one of the numbered folders with a name."""

    given: str | Path | None
    """The folder that the user named, if they named one."""
    name: str
    source: Source
    reuse: Reuse = "always"
    study: Study | None = None
    """The study, by which a run is recognised if its folder does not say what its source was."""
    root: Path = RUNS

    def find(self) -> Path:
        """Return the folder that a run would use. Nothing is created."""
        return Settings.of({"out": self.given}).out if self.given else self._choose()[0]

    def _choose(self) -> tuple[Path, bool]:
        """Return the folder, and whether it is a new one."""
        taken = self._numbers()
        newest_first = () if self.reuse == "never" else sorted(taken, reverse=True)
        last = next((number for number in newest_first if self._is_ours(number)), 0)
        if last and self._may_reuse(self._numbered(last)):
            return self._numbered(last), False
        free = (number for number in itertools.count(last + 1) if number not in taken)
        return self._numbered(next(free)), True

    @contextlib.contextmanager
    def reserve(self) -> Iterator[Path]:
        """Provide the folder for a run. A new one is removed again if nothing is put in it."""
        if self.given:
            yield self.find()
            return
        had_root = os.path.lexists(self.root)
        folder, is_new = self._claim()
        try:
            yield folder
        finally:
            with contextlib.suppress(OSError):
                if is_new and [path.name for path in folder.iterdir()] == [_MARK]:
                    (folder / _MARK).unlink()
                    folder.rmdir()
                    if not had_root:
                        self.root.rmdir()

    def _claim(self) -> tuple[Path, bool]:
        """Create the chosen folder if it is new. Runs that start together get one each."""
        while True:
            folder, is_new = self._choose()
            try:
                if is_new:
                    folder.mkdir(parents=True)
                write_atomically(folder / _MARK, self.source.model_dump_json().encode())
            except OSError as error:
                if isinstance(error, FileExistsError) and os.path.lexists(folder):
                    continue
                raise InputError(
                    f"Cannot write to {folder}: {error.strerror}. Use another --out."
                ) from error
            return folder, is_new

    def _may_reuse(self, folder: Path) -> bool:
        if self.reuse == "model only":
            return not has_live_results(folder)
        return self.reuse == "always" or is_unfinished(folder)

    def _numbered(self, number: int) -> Path:
        return self.root / (self.name if number == 1 else f"{self.name}-{number}")

    def _numbers(self) -> set[int]:
        # Some file systems ignore letter case.
        pattern = re.compile(rf"{re.escape(_fold_case(self.name))}(?:-([2-9]|[1-9][0-9]+))?")
        matches = (pattern.fullmatch(_fold_case(path.name)) for path in self.root.glob("*"))
        return {int(match[1] or 1) for match in matches if match}

    def _is_ours(self, number: int) -> bool:
        folder = self._numbered(number)
        try:
            return self.source.is_edit_of(Source.model_validate_json((folder / _MARK).read_bytes()))
        except (OSError, ValidationError):
            return (folder / FILE).is_file() and self._has_same_subject(folder)

    def _has_same_subject(self, folder: Path) -> bool:
        """Tell from its journal whether a run was of this study, or of an edit of it."""
        revision, study = find_head(folder), self.study
        if not (revision and study) or revision.study.get("forks"):
            return False
        if (revision.study["kind"], revision.study.get("title")) != (study.kind, study.title):
            return False
        theirs = json.loads(revision.origin).get("study") or {}
        ours = origin_of(study, (), folder)["study"] or {}
        return all(_identity(theirs.get(key)) == _identity(ours.get(key)) for key in _SUBJECTS)


def _fold_case(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _identity(subject: object) -> object:
    """Return the file that a stored setting names, so that its other parts may be edited."""
    return subject.get("file") or subject if isinstance(subject, dict) else subject


def _describe_item(item: object) -> object:
    return (item.id, item.told()) if isinstance(item, Person) else item


def _relative(path: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), Path.cwd().resolve())).as_posix()
    except ValueError:  # It is on another drive.
        return path.resolve().as_posix()
