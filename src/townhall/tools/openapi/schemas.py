"""Turn a description's schemas into small JSON Schemas that stand alone."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from townhall.core.text import shortened

Json = dict[str, Any]
_DEEPEST, _WIDEST, _MOST_OPTIONS = 4, 60, 100
"""Past these, a part is left open, and the service is the judge of it."""
_MOST_NODES = 400
"""In one operation."""
_TYPES = {"string", "integer", "number", "boolean", "array", "object", "null"}


def resolve_reference(document: Json, node: Any) -> Json:
    """Return what a `$ref` stands for. Raise `ValueError` for one that leads nowhere."""
    for _ in range(20):
        if not isinstance(node, Mapping):
            return {}
        if not isinstance(ref := node.get("$ref"), str):
            return dict(node)
        if not ref.startswith("#/"):
            raise ValueError(f"it refers to another file, {ref}. Bundle the description into one")
        target: Any = document
        try:
            for step in unquote(ref[2:]).split("/"):
                step = step.replace("~1", "/").replace("~0", "~")
                target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"it refers to {ref}, which is not there. Mend that") from None
        node = (
            {**target, **{k: v for k, v in node.items() if k != "$ref"}}
            if isinstance(target, Mapping)
            else target
        )
    raise ValueError(f"its reference {ref} leads back to itself. Mend that")


class Simplifier:
    """Reduces the schemas of one operation to what a model needs in order to call it."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self._nodes = 0

    def __call__(self, original: Any, depth: float = 0) -> Json:
        node, self._nodes = resolve_reference(self._document, original), self._nodes + 1
        kinds = node.get("type")
        kinds = [
            kind for kind in (kinds if isinstance(kinds, list) else [kinds]) if kind in [*_TYPES]
        ]
        if kinds and node.get("nullable") is True and "null" not in kinds:
            kinds.append("null")
        schema: Json = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
        about = shortened(str(node.get("description") or ""), 160)
        if node.get("format") in ("date", "date-time", "uuid"):
            about = " ".join(filter(None, [about, f"({node['format']})"]))
        if about:
            schema["description"] = about
        options = [node["const"]] if "const" in node else node.get("enum")
        if isinstance(options, list) and 0 < len(options) <= _MOST_OPTIONS:
            plain = (option for option in options if not isinstance(option, list | Mapping))
            schema["enum"] = [
                option
                if kinds != ["string"] and isinstance(option, int | float | None)
                else str(option)
                for option in plain
            ] or [None]
        for bound in ("minimum", "maximum"):
            if type(node.get(bound)) in (int, float):
                schema[bound] = node[bound]
        if depth >= _DEEPEST or self._nodes > _MOST_NODES:
            return schema
        if isinstance(node.get("items"), Mapping):
            schema["items"] = self(node["items"], depth + 1)
        schema |= self._simplify_object(node, depth)
        for part in _as_list(node.get("allOf")):
            schema = _merge(schema, self(part, depth + 0.5))
        branches = _as_list(node.get("oneOf") or node.get("anyOf"))
        if branches and "properties" not in schema:
            schema["anyOf"] = [self(branch, depth + 1) for branch in branches]
        return schema

    def _simplify_object(self, node: Json, depth: float) -> Json:
        required = [str(name) for name in _as_list(node.get("required"))]
        fields = node["properties"] if isinstance(node.get("properties"), Mapping) else {}
        names = [
            name
            for name in fields
            if not resolve_reference(self._document, fields[name]).get("readOnly")
        ]
        required = [name for name in dict.fromkeys(required) if name in names or name not in fields]
        kept = {*sorted(names, key=lambda name: name not in required)[:_WIDEST]}
        properties = {str(name): self(fields[name], depth + 1) for name in names if name in kept}
        schema = {"type": "object", "properties": properties} if fields else {}
        return schema | ({"required": required} if required else {})


def _as_list(value: Any) -> list[Any]:
    return value[:_WIDEST] if isinstance(value, list) else []


def _merge(first: Json, second: Json) -> Json:
    both = second | first
    if "properties" in both:
        both["properties"] = second.get("properties", {}) | first.get("properties", {})
    if "required" in both:
        both["required"] = [
            *dict.fromkeys([*second.get("required", ()), *first.get("required", ())])
        ]
    return both
