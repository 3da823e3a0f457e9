"""Find and read the YAML files in which agents and teams are saved."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from townhall.core.data import mistake
from townhall.core.errors import InputError
from townhall.core.inputs import Permissions
from townhall.core.text import name_key, suggest_spelling
from townhall.engine.source_map import describe_mistakes
from townhall.engine.yaml_text import read_yaml

T = TypeVar("T")
Parse = Callable[[Mapping[str, Any], Permissions], T]
"""Makes a member of a file's settings."""
_DEEPEST = 10
"""How deeply saved files may use each other."""


def load_by_name(name: str, permissions: Permissions, parse: Parse[T]) -> T:
    """Return the member saved under a name, beside the study or in its agents/ or teams/."""
    file = permissions.checked(_find_file(name, permissions.home).absolute())
    if file.resolve() in permissions.using or len(permissions.using) >= _DEEPEST:
        raise mistake(f"{file.name} uses itself, or is nested over {_DEEPEST} files deep.")
    if file not in permissions.read:
        with_home = replace(permissions, allowed=(permissions.home, *permissions.allowed))
        try:
            permissions.read[file] = load_file(file, with_home, parse)
        except InputError as error:
            raise mistake(str(error)) from None
    member: T = permissions.read[file]
    return member


def _find_file(name: str, home: Path) -> Path:
    folders = (home, home / "agents", home / "teams")
    is_file_name = name.endswith((".yaml", ".yml"))
    file_names = [name] if is_file_name else [f"{name}.yaml", f"{name}/study.yaml"]
    for folder in folders:
        for file_name in file_names:
            if (folder / file_name).is_file():
                return folder / file_name
    known = [
        file.stem for folder in folders for file in folder.glob("*.yaml") if file.stem != "study"
    ]
    hint = suggest_spelling(name, known) if known else f"Give its settings, like {{name: {name}}}."
    raise mistake(f"no agent or team is saved as {name!r}, here or in agents/. {hint}")


def load_file(file: Path, permissions: Permissions, parse: Parse[T]) -> T:
    """Return the member in a file. Unless it has a `name`, it is named after the file."""
    data, places = read_yaml(file)
    if not isinstance(data, dict):
        raise InputError(f"{file}, line 1: an agent is settings, like `role: You find faults.`")
    settings = {"name": file.resolve().parent.name if file.stem == "study" else file.stem}
    settings |= {name_key(key): value for key, value in data.items()}
    using = (*permissions.using, file.resolve())
    try:
        return parse(settings, replace(permissions, home=file.parent.absolute(), using=using))
    except ValidationError as invalid:
        raise describe_mistakes(invalid, places) from None
