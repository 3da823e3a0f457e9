"""Ready-made studies. Each is a folder whose `study.yaml` opens with a one-line description."""

import shutil
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.text import nearest

_HERE = Path(__file__).parent
_SHARED = "customers.csv"


def templates() -> dict[str, str]:
    """Give each template's name and description."""
    return {
        file.parent.name: file.read_text("utf-8").partition("\n")[0].removeprefix("# ")
        for file in sorted(_HERE.glob("*/study.yaml"))
    }


def write_template(name: str, folder: Path) -> Path:
    """Copy a template into a folder, overwriting nothing, and give the path of its study."""
    if name not in templates():
        raise InputError(f"There is no template {name!r}. {nearest(name, templates())}")
    inside = (it for it in sorted((_HERE / name).rglob("*.*")) if it.suffix != ".pyc")
    files = {folder / file.relative_to(_HERE / name): file for file in inside}
    if _SHARED in (_HERE / name / "study.yaml").read_text("utf-8"):
        files[folder / _SHARED] = _HERE / _SHARED
    for copy in files:
        if copy.exists():
            raise InputError(f"{copy} exists already. Name another folder.")
    for copy, file in files.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder / "study.yaml"
