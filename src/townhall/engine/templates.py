"""Ready-made studies. Each is a folder whose `study.yaml` opens with a one-line description."""

import shutil
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.text import nearest

_HERE = Path(__file__).parent
_FOLDERS = {
    file.parent.name: file.parent for file in _HERE.parent.glob("studies/*/templates/*/study.yaml")
}
_SHARED = "customers.csv"


def templates() -> dict[str, str]:
    """Give each template's name and description."""
    return {
        name: (folder / "study.yaml").read_text("utf-8").partition("\n")[0].removeprefix("# ")
        for name, folder in sorted(_FOLDERS.items())
    }


def folder_of(name: str) -> Path:
    """Return the folder in which a template is installed."""
    return _FOLDERS[name]


def write_template(name: str, folder: Path) -> Path:
    """Copy a template into a folder, overwriting nothing, and give the path of its study."""
    if name not in templates():
        raise InputError(f"There is no template {name!r}. {nearest(name, templates())}")
    inside = (it for it in sorted(_FOLDERS[name].rglob("*.*")) if it.suffix != ".pyc")
    files = {folder / file.relative_to(_FOLDERS[name]): file for file in inside}
    if _SHARED in (_FOLDERS[name] / "study.yaml").read_text("utf-8"):
        files[folder / _SHARED] = _HERE / _SHARED
    for copy in files:
        if copy.exists():
            raise InputError(f"{copy} exists already. Name another folder.")
    for copy, file in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder / "study.yaml"
