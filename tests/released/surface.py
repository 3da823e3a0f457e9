"""List all that a program or a study file may rely on: `python -m tests.released.surface`."""

import dataclasses
import inspect
import re
import typing
from collections import deque
from pathlib import Path

import pydantic
import typer

import townhall
from townhall.api.settings import Options
from townhall.api.study_schema import study_schema
from townhall.cli import app

PARTLY_PUBLIC = {
    "Scope": {"embed", "random"},
    "Request": {"text", "options", "tools", "schema", "path", "seed"},
    "ScriptedModel": {"requests"},
    "Choice": {"probabilities"},
    "Call": {"tool", "arguments"},
}
"""Their other members are Townhall's own, as `docs/python.md` says."""
GIVEN = {"Scope", "Request", "Choice", "Drawn", "Effects", "Estimate", "Usage", "Agent", "Study"}
GIVEN |= {"Ended", "Said", "Used", "Waiting"}
"""Townhall makes these, so their constructors are not public."""
ATTRIBUTES = {
    "Actor": {"person"},
    "Conversation": {"agents", "goal", "time", "transcript"},
    "ScriptedModel": {"requests"},
    "Results": {"folder", "spent"},
    "Say": {"to", "options", "figure", "final", "result", "findings"},
}
"""Set by their constructors."""
INNER = {"Call: echo"}
PINNED = set(Path(__file__).with_name("surface.txt").read_text("utf-8").splitlines())
PAGES = Path(__file__).parents[2].glob("docs/*.md")
MANUAL = "".join(page.read_text("utf-8") for page in PAGES)


def is_promised(name, member):
    """A member becomes public when the manual gives it with its class, as in `Study.execute`."""
    return f"{name}.{member}" in PINNED or f"`{name}.{member}" in MANUAL


def parameters(name, function):
    own = (it for it in inspect.signature(function).parameters.values() if it.name != "self")
    for at, it in enumerate(own, 1):
        place = f" (position {at})" * (it.kind <= it.POSITIONAL_OR_KEYWORD)
        is_needed = it.default is it.empty and it.kind not in (it.VAR_KEYWORD, it.VAR_POSITIONAL)
        yield f"{name}: {it.name}{place}{' (needed)' * is_needed}"


def set_by_constructors(kind):
    made = (vars(base).get(it) for base in kind.__mro__ for it in ("__init__", "__new__"))
    functions = filter(inspect.isfunction, map(inspect.unwrap, made))
    return {name for it in functions for name in it.__code__.co_names}


def members(name, kind):
    foreign = (it for it in (str, Exception, pydantic.BaseModel) if issubclass(kind, it))
    inherited = {it for base in foreign for it in dir(base)}
    fields = [it.name for it in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    found = {it for it in (*dir(kind), *fields) if it[0] != "_" and it not in inherited}
    found |= ATTRIBUTES.get(name, set()) & set_by_constructors(kind)
    settings = set(getattr(kind, "model_fields", ()))
    for member in sorted(found & PARTLY_PUBLIC.get(name, found)):
        if not (is_promised(name, member) or member in settings):
            continue
        yield f"{name}.{member}"
        if inspect.isfunction(method := getattr(kind, member, None)):
            yield from parameters(f"{name}.{member}", method)
    if not (name in GIVEN or issubclass(kind, Exception | pydantic.BaseModel)):
        yield from parameters(name, kind)


def in_python():
    yield from (f"options: {it}" for it in typing.get_type_hints(Options))
    for name in townhall.__all__:
        yield name
        if inspect.isclass(thing := getattr(townhall, name)):
            yield from members(name, thing)
        elif inspect.isfunction(thing):
            yield from parameters(name, thing)


def in_commands(name, command):
    yield name
    for at, it in enumerate(command.params, 1):
        flags = [flag for flag in it.opts if flag.startswith("-")]
        yield from (f"{name} {flag}" for flag in flags or [f"(argument {at})"])
    for word, inner in getattr(command, "commands", {}).items():
        yield from in_commands(f"{name} {word}", inner)


def in_study_files():
    """What several settings share is listed under the first that leads to it."""
    schema = study_schema()
    waiting, left = deque([("study", schema)]), dict(schema["definitions"])
    while waiting:
        path, it = waiting.popleft()
        yield from (f"{path} = {word}" for word in it.get("enum", ()))
        inner = [*it.get("anyOf", ()), it.get("items"), it.get("additionalProperties")]
        inner.append(left.pop(it.get("$ref", "").rpartition("/")[2], None))
        waiting += ((path, each) for each in inner if isinstance(each, dict))
        for case in it.get("allOf", ()):
            (word,) = case["if"]["properties"].values()
            waiting.append((f"{path}[{word['const']}]", case["then"]))
        for name, each in it.get("properties", {}).items():
            if name != "use" and not (name == "kind" and path.endswith("]")):
                yield f"{path}.{name}"
                waiting.append((f"{path}.{name}", each))


def in_environment():
    for file in Path(townhall.__file__).parent.rglob("*.py"):
        yield from (f"${it}" for it in re.findall(r'"(TOWNHALL_\w+)"', file.read_text("utf-8")))


def surface():
    commands = in_commands("townhall", typer.main.get_command(app))
    return [
        line
        for part in (in_python(), commands, in_study_files(), in_environment())
        for line in sorted({*part} - INNER)
    ]


if __name__ == "__main__":
    Path(__file__).with_name("surface.txt").write_text("\n".join(surface()) + "\n", "utf-8")
