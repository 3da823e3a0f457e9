"""TinyTroupe's personas and fragments: open trees, laid out as traits named by their paths."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from townhall.core.errors import InputError
from townhall.core.files import read_text
from townhall.core.text import name_key
from townhall.people.formats import MEGABYTES, from_records
from townhall.people.pool import Pool
from townhall.people.population import Fragment, SettingError
from townhall.people.shares import deal, read_share
from townhall.people.table import Table, find_table
from townhall.people.values import DEEPEST, JOINER, as_text

_PERSONA_MEGABYTES = 5
_ENDING = re.compile(r"(\.agent|\.fragment)*\.json$", re.IGNORECASE)
_KINDS = (".agent.json", ".fragment.json")
_PERSON = re.compile(r'"(type|json_serializable_class_name)"\s*:\s*"(TinyPerson|Fragment)"')
_RENAMED = {"long_term_goals": "goals"}

Traits = dict[str, str | list[str]]


def are_personas(files: Sequence[Path]) -> bool:
    """Tell whether some files hold TinyTroupe personas and not a table."""
    file = files[0]
    if len(files) > 1 or file.is_dir() or file.name.lower().endswith(_KINDS):
        return True
    return file.suffix.lower() == ".json" and bool(_PERSON.search(read_text(file, MEGABYTES)))


def read_personas(paths: Sequence[Path]) -> Table:
    """Return a row for each person. Their id is their file's name, unless they have one."""
    records = []
    for file, id_, tree in (persona for path in paths for persona in _people_at(path)):
        kind, traits = _read_tree(tree, file)
        if kind == "fragment":
            raise InputError(f"{file} is a fragment, not a person. List it under fragments.")
        if kind != "tinyperson":
            raise InputError(
                f'{file} is not a persona, which is like {{"type": "TinyPerson", "persona": '
                '{"name": "Ana"}}. Only personas can be read from a list or a folder.'
            )
        cells = {
            name: value if isinstance(value, str) else JOINER.join(value)
            for name, value in traits.items()
        }
        records.append({"id": id_, **cells})
    source = ", ".join(map(str, paths))
    try:
        return find_table(from_records(enumerate(records, 1)), source, ())
    except ValueError as error:
        raise InputError(f"{source}: {error}. Shorten it.") from None


def with_fragment(pool: Pool, fragment: Fragment, seed: int, position: int) -> Pool:
    """Add a fragment's traits to its share of the people.

    Merge as TinyTroupe does: lists grow, blanks are filled, and nothing is overwritten.
    """
    place = "fragments", position
    name = fragment.file.name if fragment.file else f"fragment {position + 1}"
    if fragment.file:
        _, traits = _read_tree(_load(fragment.file), fragment.file)
    else:
        traits = _flatten(fragment.traits or {}, name)
    rows, share = pool.meeting(fragment.where, *place, "where"), read_share(fragment.share)
    groups = deal([share, Fraction(1) - share], len(rows), seed, "fragment", str(position))
    existing = {name_key(trait): cells for trait, cells in pool.columns.items()}
    merged = {}
    for trait, added in traits.items():
        cells = merged[trait] = list(existing.get(name_key(trait), [""] * len(pool)))
        for row in (row for row, group in zip(rows, groups, strict=True) if not group):
            current = cells[row]
            if isinstance(added, list):
                new = [item for item in added if f"; {item}; " not in f"; {current}; "]
                cells[row] = JOINER.join(filter(None, [current, *new]))
            elif current and added and current != added:
                raise SettingError(
                    f"{name} sets {trait} to {added[:60]!r}, but person {pool.ids[row]} has "
                    f"{current[:60]!r}. Remove one, or choose other people with `where`.",
                    "people",
                    *place,
                )
            else:
                cells[row] = current or added
    return pool.telling(merged)


def _people_at(path: Path) -> Iterator[tuple[Path, str, Any]]:
    """Return each persona with its file and an id. Those in a list go by their names."""
    for file in _files_at(path):
        stem = _ENDING.sub("", file.name)
        if not isinstance(document := _load(file), list):
            yield file, stem, document
            continue
        times = Counter[str]()
        for tree in document:
            name = str(_read_tree(tree, file)[1].get("name") or stem)
            times[name] += 1
            yield file, name if times[name] == 1 else f"{name} {times[name]}", tree


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # macOS puts files named ._* in a zip. In 2024, TinyTroupe had no ending of its own.
    names = {
        file: file.name.lower() for file in sorted(path.iterdir()) if not file.name.startswith("._")
    }
    files = [file for file, name in names.items() if name.endswith(".agent.json")] or [
        file for file, name in names.items() if name.endswith(".json") and not name.endswith(_KINDS)
    ]
    if not files:
        raise InputError(f"{path} is a folder with no personas in it. Name a file.")
    for file in files:
        if not file.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{file} is a link out of its folder. List the file itself.")
    return files


def _load(file: Path) -> Any:
    try:
        return json.loads(read_text(file, _PERSONA_MEGABYTES), strict=False)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}, line {error.lineno}: this is not JSON ({error.msg}). Mend it there."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{file} is nested too deeply, or a number is too long.") from None


def _read_tree(tree: Any, file: Path) -> tuple[str, Traits]:
    """Return the kind of a persona or fragment, in lower case, and its traits."""
    if isinstance(tree, dict) and "json_serializable_class_name" in tree:
        tree = _from_saved_agent(tree)
    if not isinstance(tree, dict) or not isinstance(tree.get("persona", {}), dict):
        raise InputError(f'{file} should hold an object, like {{"persona": {{"age": 34}}}}.')
    tree = dict(tree)
    kind = str(tree.pop("type", "TinyPerson" if "persona" in tree else "")).strip().lower()
    persona = tree.pop("persona", {})
    return kind, _flatten(persona, str(file)) | _flatten(tree, str(file))


def _from_saved_agent(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Take the persona, but not the temporary state, out of an agent as it was saved in 2024."""
    persona = saved.get("_configuration", saved.get("_persona", saved.get("persona")))
    if isinstance(persona, dict):
        lasting = {key: value for key, value in persona.items() if not key.startswith("current")}
        persona = {"name": saved.get("name"), **lasting}
    return {"type": saved["json_serializable_class_name"], "persona": persona}


def _flatten(tree: Mapping[str, Any], source: str) -> Traits:
    try:
        traits = dict(_leaves(tree, ()))
    except ValueError as error:
        raise InputError(f"{source}: {error}. Simplify it.") from None
    return {
        name if _RENAMED.get(name, name) in traits else _RENAMED[name]: value
        for name, value in traits.items()
    }


def _leaves(node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, str | list[str]]]:
    if isinstance(node, Mapping) and len(path) < DEEPEST:
        for key, item in node.items():
            yield from _leaves(item, (*path, as_text(key).lower()))
    elif isinstance(node, list | tuple):
        items = (_word_value(item, len(path) + 1) for item in node)
        yield ".".join(path), list(filter(None, items))
    else:
        yield ".".join(path), _word_value(node, len(path))


def _word_value(node: Any, depth: int) -> str:
    if not isinstance(node, Mapping | list | tuple):
        return as_text(node)
    if depth >= DEEPEST:
        raise ValueError(f"the nesting exceeds the limit of {DEEPEST} levels")
    if isinstance(node, Mapping):
        return ", ".join(
            f"{as_text(key)}: {_word_value(value, depth + 1)}" for key, value in node.items()
        )
    return ", ".join(_word_value(item, depth + 1) for item in node)
