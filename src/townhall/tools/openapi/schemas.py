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


def followed(document: Json, node: Any) -> Json:
    """Give what a reference stands for. Raises `ValueError` for one that leads nowhere."""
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
    """Keeps what tells a model how to call. It serves one operation."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self._nodes = 0

    def __call__(self, given: Any, depth: float = 0) -> Json:
        node, self._nodes = followed(self._document, given), self._nodes + 1
        kinds = node.get("type")
        kinds = [it for it in (kinds if isinstance(kinds, list) else [kinds]) if it in [*_TYPES]]
        if kinds and node.get("nullable") is True and "null" not in kinds:
            kinds.append("null")
        own: Json = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
        spelt = f"({node.get('format')})" * (node.get("format") in ("date", "date-time", "uuid"))
        if about := " ".join(
            filter(None, [shortened(str(node.get("description") or ""), 160), spelt])
        ):
            own["description"] = about
        options = [node["const"]] if "const" in node else node.get("enum")
        if isinstance(options, list) and 0 < len(options) <= _MOST_OPTIONS:
            plain = (it for it in options if not isinstance(it, list | Mapping))
            own["enum"] = [
                it if kinds != ["string"] and isinstance(it, int | float | None) else str(it)
                for it in plain
            ] or [None]
        own |= {
            key: it for key in ("minimum", "maximum") if type(it := node.get(key)) in (int, float)
        }
        if depth >= _DEEPEST or self._nodes > _MOST_NODES:
            return own
        if isinstance(node.get("items"), Mapping):
            own["items"] = self(node["items"], depth + 1)
        own |= self._record(node, depth)
        for part in _list(node.get("allOf")):
            own = _merged(own, self(part, depth + 0.5))
        branches = _list(node.get("oneOf") or node.get("anyOf"))
        if branches and "properties" not in own:
            own["anyOf"] = [self(it, depth + 1) for it in branches]
        return own

    def _record(self, node: Json, depth: float) -> Json:
        required = [str(it) for it in _list(node.get("required"))]
        fields = node["properties"] if isinstance(node.get("properties"), Mapping) else {}
        names = [it for it in fields if not followed(self._document, fields[it]).get("readOnly")]
        required = [it for it in dict.fromkeys(required) if it in names or it not in fields]
        kept = {*sorted(names, key=lambda it: it not in required)[:_WIDEST]}
        properties = {str(it): self(fields[it], depth + 1) for it in names if it in kept}
        own = {"type": "object", "properties": properties} if fields else {}
        return own | ({"required": required} if required else {})


def _list(given: Any) -> list[Any]:
    return given[:_WIDEST] if isinstance(given, list) else []


def _merged(first: Json, second: Json) -> Json:
    both = second | first
    if "properties" in both:
        both["properties"] = second.get("properties", {}) | first.get("properties", {})
    if "required" in both:
        both["required"] = [
            *dict.fromkeys([*second.get("required", ()), *first.get("required", ())])
        ]
    return both
