"""Ready-made studies. Each is a folder whose `study.yaml` opens with a one-line description."""

import shutil
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.text import suggest_spelling
from townhall.engine.kinds import Kind, all_kinds

_SHARED_PEOPLE = Path(__file__).with_name("customers.csv")
"""A table of people that the templates of several kinds use."""


def templates() -> dict[str, str]:
    """Return each template's description, by its name."""
    return {
        name: (folder / "study.yaml").read_text("utf-8").partition("\n")[0].removeprefix("# ")
        for name, folder in sorted(_folders().items())
    }


def folder_of(name: str) -> Path:
    """Return the folder in which a template is installed."""
    return _folders()[name]


def kind_of_template(name: str) -> str | None:
    """Return the name of the kind that has a template with this name, if one has."""
    return next((kind.name for kind in all_kinds() if name in _folders_of(kind)), None)


def write_template(name: str, folder: Path) -> Path:
    """Copy a template into a folder, overwriting nothing, and return the path of its study."""
    if name not in _folders():
        raise InputError(f"There is no template {name!r}. {suggest_spelling(name, templates())}")
    home = folder_of(name)
    originals = (file for file in sorted(home.rglob("*.*")) if file.suffix != ".pyc")
    files = {folder / file.relative_to(home): file for file in originals}
    if _SHARED_PEOPLE.name in (home / "study.yaml").read_text("utf-8"):
        files.setdefault(folder / _SHARED_PEOPLE.name, _SHARED_PEOPLE)
    for copy in files:
        if copy.exists():
            raise InputError(f"{copy} exists already. Name another folder.")
    for copy, file in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder / "study.yaml"


def _folders() -> dict[str, Path]:
    """Return each template's folder. Ours win over a plug-in's, since stored runs name them."""
    kinds = sorted(all_kinds(), key=lambda kind: kind.is_built_in)
    return {name: folder for kind in kinds for name, folder in _folders_of(kind).items()}


def _folders_of(kind: Kind) -> dict[str, Path]:
    files = kind.templates.glob("*/study.yaml") if kind.templates else ()
    return {file.parent.name: file.parent for file in files}
