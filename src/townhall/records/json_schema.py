"""Take a pydantic class or a JSON Schema for the shape of a record."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainValidator, WrapValidator

_MOST_PARTS, _DEEPEST = 500, 12
"""With references written out."""
_USUAL_ITEMS = 5
_RENAMED = {"description": "about", "enum": "options", "type": "type"}
_RENAMED |= {"minimum": "min", "maximum": "max", "minLength": "min", "maxLength": "max"}
_HARMLESS = {"title", "default", "examples", "required", "additionalProperties"}
_HARMLESS |= {"$schema", "$id", "$defs", "definitions"}


def is_schema(value: Any) -> bool:
    """Return whether a value is a pydantic class, or the JSON Schema of an object."""
    if isinstance(value, Mapping):
        return value.get("type") == "object" and "properties" in value
    return isinstance(value, type) and issubclass(value, BaseModel)


def convert_schema(schema: Any) -> dict[str, Any]:
    """Return a schema's fields as a study file would state them.

    Raise ValueError for anything in it that cannot be enforced.
    """
    if not isinstance(schema, Mapping) and _has_validators(schema, set()):
        raise ValueError(
            f"{schema.__name__} has validators, which records would not be held to. Remove them, "
            f"or give {schema.__name__}.model_json_schema() and check the records yourself"
        )
    root = schema if isinstance(schema, Mapping) else schema.model_json_schema()
    try:
        return dict(_convert(root, root, itertools.count(), 0)["fields"])
    except (LookupError, TypeError, AttributeError):
        raise ValueError("this is not a valid JSON Schema. Check its $ref and items") from None


def _has_validators(annotation: Any, seen: set[type]) -> bool:
    """Return whether a type, or any type inside it, checks its values with the user's code."""
    if isinstance(annotation, AfterValidator | BeforeValidator | PlainValidator | WrapValidator):
        return True
    parts = list(get_args(annotation))
    is_class = isinstance(annotation, type) and not parts and issubclass(annotation, BaseModel)
    if is_class and annotation not in seen:
        seen.add(annotation)
        decorators = annotation.__pydantic_decorators__
        if decorators.field_validators or decorators.model_validators:
            return True
        for field in annotation.model_fields.values():
            parts += [field.annotation, *field.metadata]
    return any(_has_validators(part, seen) for part in parts)


def _convert(schema: Any, root: Any, parts: Iterator[int], depth: int) -> dict[str, Any]:
    """Convert one part of a schema to the settings of a field. `parts` counts those so far."""
    if next(parts) > _MOST_PARTS or depth > _DEEPEST:
        raise ValueError(
            f"the schema refers to itself, or has more than {_MOST_PARTS} parts or {_DEEPEST} "
            "levels. Flatten it"
        )

    def inner(part: Any) -> dict[str, Any]:
        return _convert(part, root, parts, depth + 1)

    rest = {key: value for key, value in schema.items() if key not in _HARMLESS}
    if isinstance(rest.get("type"), list):
        kinds = [{**rest, "type": kind} for kind in rest["type"]]
        rest = {"anyOf": kinds}
    slot: dict[str, Any] = {}
    if reference := rest.pop("$ref", None):
        _, section, name = reference.split("/") if reference.count("/") == 2 else ("", "", "")
        slot = inner(root[section][name])
    elif branches := rest.pop("anyOf", None):
        filled = [branch for branch in branches if branch.get("type") not in ("null", None)]
        filled += [branch for branch in branches if "$ref" in branch]
        if len(filled) != 1:
            raise ValueError("a field of several types cannot be written. Give it one type")
        slot = inner(filled[0]) | {"optional": len(branches) > 1}
    elif rest.get("type") == "object":
        if "properties" not in rest:
            raise ValueError("a mapping with free keys cannot be written. Use a list of records")
        slot = {"fields": {name: inner(part) for name, part in rest.pop("properties").items()}}
        del rest["type"]
    elif rest.get("type") == "array":
        slot = inner(rest.pop("items"))
        if "many" in slot or slot.get("optional"):
            raise ValueError("a list of lists or of nulls cannot be written. Use a list of records")
        least = int(rest.pop("minItems", 0))
        slot["many"] = least, rest.pop("maxItems", least + _USUAL_ITEMS)
        del rest["type"]
    if "const" in rest:
        rest["enum"] = [rest.pop("const")]
    if rest.get("format") == "date":
        rest["type"] = rest.pop("format")
    if unknown := sorted(rest.keys() - _RENAMED.keys()):
        raise ValueError(f"{unknown[0]!r} cannot be enforced. Say it in a description instead")
    return slot | {_RENAMED[key]: value for key, value in rest.items()}
