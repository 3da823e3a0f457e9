"""The files that a study names. Any setting of type `InputFile` gets the same trust check."""

import json
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, PlainSerializer, SerializationInfo, ValidationInfo

from townhall.core.data import mistake
from townhall.core.errors import InputError
from townhall.core.files import sha256
from townhall.core.text import nearest

NAMES_ONLY = "names only"
"""The context in which to dump a study for the journal, where paths are private."""


@dataclass(frozen=True)
class Permissions:
    """The context in which to validate a study file: where it is, and what it is allowed."""

    home: Path
    allowed: tuple[Path, ...]
    grants: frozenset[str] = frozenset()
    """What else the user allows it, as `--allow` spells that."""
    using: tuple[Path, ...] = ()
    """The saved agents that are being read, one inside the other."""
    read: dict[Path, Any] = field(default_factory=dict)
    """Those that have been read, so that each is read once."""

    @classmethod
    def of(cls, home: Path, allow: Iterable[str]) -> "Permissions":
        folders, grants = [Path()], frozenset([allow] if isinstance(allow, str) else allow)
        for grant in grants - {"code"}:
            what, _, which = grant.partition(":")
            if what not in ("read", "run", "host", "env", "model") or not which:
                raise InputError(
                    f"--allow {grant!r} is not known. Write --allow read:FOLDER, code, "
                    "run:PROGRAM, host:HOST, env:VARIABLE or model:NAME."
                )
            folders += [Path(which).expanduser()] * (what == "read")
        return cls(home, tuple(folders), grants)

    def checked(self, file: Path) -> Path:
        if not any(file.resolve().is_relative_to(f.resolve()) for f in (self.home, *self.allowed)):
            raise mistake(
                f"{file} is outside the study's folder and the working folder. If you trust this "
                f"study, add --allow read:{file.resolve().parent}"
            )
        return file

    def spell(self, file: Path) -> str:
        """Write a path for a file that is saved at home."""
        return Path(os.path.relpath(file, self.home)).as_posix()


@dataclass(frozen=True)
class Keeping(Permissions):
    """The context in which to dump a study so that a fork can load it. `home` is the run's."""

    template: Path | None = None
    """The passing folder that a template was written to."""

    def spell(self, file: Path) -> str:
        """No text of a user's holds the null character that marks a path."""
        if self.template and file.resolve().is_relative_to(self.template):
            return f"\0template/{file.resolve().relative_to(self.template).as_posix()}"
        return f"\0run/{super().spell(file.resolve())}"

    def placed(self, dumped: str) -> str:
        """Make the marked paths in JSON absolute."""
        for mark, folder in (("template", self.template or self.home), ("run", self.home)):
            dumped = dumped.replace(f'"\\u0000{mark}', json.dumps(folder.as_posix())[:-1])
        return dumped


def need_grant(info: ValidationInfo, grant: str, because: str) -> None:
    """Refuse what a study file may not do unless told. What is written in Python is trusted."""
    if isinstance(info.context, Permissions) and grant not in info.context.grants:
        raise mistake(f"{because}. If you trust it, add --allow {shlex.quote(grant)}")


def located(given: Path, info: ValidationInfo) -> Path:
    if not isinstance(reach := info.context, Permissions):
        return given
    file = reach.checked(reach.home / Path(str(given).replace("\\", "/")).expanduser())
    if not file.exists():
        hint = "A path starts from the study file's folder. Copy the file there, and give its name."
        if others := [other.name for other in file.parent.glob("*.*")]:
            hint = nearest(file.name, others)
        elif (reach.home / file.name).exists():
            hint = f"A path starts from the study file's folder, so write {file.name}."
        raise mistake(f"there is no file {file}. {hint}")
    return file


def dumped_path(file: Path, info: SerializationInfo) -> str:
    if isinstance(info.context, Permissions):
        return info.context.spell(file)
    return file.name if info.context == NAMES_ONLY else str(file)


def versioned(file: Path, info: SerializationInfo) -> str:
    """Dump a file's path so that an edit to the file is an edit to the study."""
    if info.context != NAMES_ONLY:
        return dumped_path(file, info)
    return f"{file.name}@{sha256(file)[:16]}"


InputFile = Annotated[Path, AfterValidator(located), PlainSerializer(dumped_path, when_used="json")]


def parts_of(data: object) -> Iterator[object]:
    """Walk a study: yield it, and then every setting and value inside it."""
    yield data
    if isinstance(data, BaseModel | Mapping | tuple):
        for value in data if isinstance(data, tuple) else dict(data).values():
            yield from parts_of(value)


def files_in(data: object) -> Iterator[Path]:
    """Find every path in a study."""
    return (part for part in parts_of(data) if isinstance(part, Path))
