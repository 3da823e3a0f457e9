"""Tell which kind of member a user means, and find those that were saved by name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import (
    ValidationError,
)

from townhall.core.data import mistake
from townhall.core.errors import InputError
from townhall.core.inputs import Permissions
from townhall.core.text import name_key, nearest
from townhall.engine.source_map import mistakes
from townhall.engine.yaml_text import read_yaml
from townhall.people import Person
from townhall.teams.group import Group
from townhall.teams.member import Member
from townhall.teams.members import Assistant, Function, Own, Played, UserProxy

_DEEPEST = 10
"""Of saved files that use each other."""
_OF_A_STUDY = ("kind", "title", "task", "tasks", "prompt", "sample", "score", "designs", "baseline")


def member_of(given: Any, context: Any) -> Member:
    if isinstance(given, Member):
        return given
    if isinstance(given, Person):
        given = {"person": given}
    elif isinstance(given, str | PathLike):
        given = {"use": given}
    elif hasattr(given, "act") and hasattr(given, "listen"):
        given = {"name": given.name, "instance": given}
    elif callable(given):
        given = {"function": given}
    elif not isinstance(given, Mapping):
        raise mistake("an agent is settings, like {name: Critic, role: You find faults.}")
    return _stated(given, context)


def _stated(given: Mapping[str, Any], context: Any) -> Member:
    settings = {name_key(str(key)): value for key, value in given.items()}
    if "agents" in settings:  # A study serves as a team, without its tasks.
        settings = {key: value for key, value in settings.items() if key not in _OF_A_STUDY}
    if (name := settings.pop("use", None)) is not None:
        saved = _saved(
            str(name), context if isinstance(context, Permissions) else Permissions.of(Path(), ())
        )
        own = {key: getattr(saved, key) for key in saved.model_fields_set}
        return type(saved).model_validate(own | settings, context=context)
    marks = {"agents": Group, "function": Function, "person": Played, "instance": Own}
    marks |= dict.fromkeys(("asks", "runs", "reply"), UserProxy)
    kind: Any = next((kind for key, kind in marks.items() if key in settings), Assistant)
    member: Member = kind.model_validate(settings, context=context)
    return member


def _saved(name: str, reach: Permissions) -> Member:
    folders = (reach.home, reach.home / "agents", reach.home / "teams")
    names = [name] if name.endswith((".yaml", ".yml")) else [f"{name}.yaml", f"{name}/study.yaml"]
    files = (folder / it for folder in folders for it in names)
    if not (file := next((it for it in files if it.is_file()), None)):
        known = [
            it.stem for folder in folders for it in folder.glob("*.yaml") if it.stem != "study"
        ]
        hint = nearest(name, known) if known else f"Give its settings, like {{name: {name}}}."
        raise mistake(f"no agent or team is saved as {name!r}, here or in agents/. {hint}")
    file = reach.checked(file.absolute())
    if file.resolve() in reach.using or len(reach.using) >= _DEEPEST:
        raise mistake(f"{file.name} uses itself, or is nested over {_DEEPEST} files deep.")
    try:
        if file not in reach.read:
            reach.read[file] = _read(file, replace(reach, allowed=(reach.home, *reach.allowed)))
    except InputError as error:
        raise mistake(str(error)) from None
    member: Member = reach.read[file]
    return member


def _read(file: Path, reach: Permissions) -> Member:
    data, places = read_yaml(file)
    if not isinstance(data, dict):
        raise InputError(f"{file}, line 1: an agent is settings, like `role: You find faults.`")
    named = {"name": file.resolve().parent.name if file.stem == "study" else file.stem}
    own = {name_key(key): value for key, value in data.items()}
    reach = replace(reach, home=file.parent.absolute(), using=(*reach.using, file.resolve()))
    try:
        return _stated(named | own, reach)
    except ValidationError as invalid:
        raise mistakes(invalid, places) from None


def load_agent(path: str | Path, *, allow: Iterable[str] = ()) -> Member:
    """Read an agent or a team that was saved. It is trusted as little as a study file is."""
    return _read(Path(path), Permissions.of(Path(path).parent, allow))
