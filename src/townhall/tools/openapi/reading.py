"""Read the operations out of an OpenAPI 3 or Swagger 2 description, in JSON or YAML."""

import functools
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode
from ruamel.yaml.error import YAMLError

from townhall.core.errors import InputError
from townhall.core.files import read_text
from townhall.core.model import ToolDescription
from townhall.core.text import one_line, shortened
from townhall.core.tool import handle
from townhall.tools.openapi.schemas import Json, Simplifier, resolve_reference

MOST_OPERATIONS = 5000
_MEGABYTES = {".json": 50}
_YAML_MEGABYTES = 5
"""YAML is read a hundred times as slowly."""
_MOST_CHARACTERS, _DEEPEST = 10_000_000, 100
_METHODS = ("get", "post", "put", "patch", "delete", "head")
FORM = "application/x-www-form-urlencoded"
_SET_BY_US = ("accept", "content-type", "authorization", "host", "content-length")
_JOINERS = {
    "csv": ",",
    "ssv": " ",
    "tsv": "\t",
    "pipes": "|",
    "spaceDelimited": " ",
    "pipeDelimited": "|",
}


@dataclass(frozen=True)
class Slot:
    """Where an argument goes in a request."""

    name: str
    place: str
    """One of path, query, header, field (of the body) and body."""
    joiner: str = ","
    """What goes between a list's items. It is empty if each is sent separately."""
    is_deep: bool = False
    """Whether an object's fields are sent like `filter[colour]`."""


@dataclass(frozen=True)
class Operation:
    """One method on one path of a service."""

    offer: ToolDescription
    method: str
    path: str
    slots: Mapping[str, Slot]
    """Where each argument goes, by the argument's name."""
    media: str
    """The media type of its body, if it has one."""
    scheme: Json
    """How a key is sent."""


@dataclass(frozen=True)
class Description:
    """What is needed of an OpenAPI description to call its service."""

    server: str
    operations: Sequence[Operation]
    left_out: Sequence[str]
    """The operations that need an upload, or a body that is neither JSON nor a form."""


def _parse_yaml(path: Path, text: str) -> Any:
    @functools.cache
    def size(node: Node) -> int:
        if isinstance(node, ScalarNode):
            return 1 + len(node.value)
        parts = itertools.chain(*node.value) if isinstance(node, MappingNode) else node.value
        return 1 + sum(map(size, parts))

    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = _DEEPEST
    if (root := yaml.compose(text)) and size(root) > _MOST_CHARACTERS:
        raise InputError(
            f"With its aliases written out, {path} is over the limit of {_MOST_CHARACTERS:,} "
            "characters. Use fewer."
        )
    return root and yaml.constructor.construct_document(root)


def read_description(path: Path) -> Description:
    """Read a description, or raise `InputError` with the place of its fault."""
    text = read_text(path, _MEGABYTES.get(path.suffix.lower(), _YAML_MEGABYTES))
    try:
        is_json = text.lstrip().startswith("{")
        document = json.loads(text) if is_json else _parse_yaml(path, text)
    except (ValueError, YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not JSON or YAML: {shortened(str(error), 200)}") from None
    if not (isinstance(document, dict) and isinstance(document.get("paths"), dict)):
        raise InputError(f"{path} is not an OpenAPI description: it has no `paths`.")
    operations, left_out, taken, where = list[Operation](), list[str](), Counter[str](), ""
    try:
        for route, item in document["paths"].items():
            shared = resolve_reference(document, item) if str(route).startswith("/") else {}
            for method in (verb for verb in _METHODS if isinstance(shared.get(verb), dict)):
                where = f", {method.upper()} {route}"
                if len(operations) + len(left_out) == MOST_OPERATIONS:
                    raise ValueError(f"it is past the limit of {MOST_OPERATIONS:,} operations")
                if not (operation := _read_operation(document, route, method, shared)):
                    left_out.append(where[2:])
                    continue
                name = operation.offer.name
                taken[name] += 1
                name = f"{name[:58]}_{taken[name]}" if taken[name] > 1 else name
                operations.append(replace(operation, offer=replace(operation.offer, name=name)))
        server = _read_server(document)
    except ValueError as error:
        raise InputError(f"{path}{where}: {error}.") from None
    except (TypeError, AttributeError, LookupError):
        raise InputError(f"{path}{where} is not laid out as OpenAPI says. Validate it.") from None
    if not operations:
        raise InputError(f"{path} has no operation that can be called.")
    return Description(server, operations, left_out)


def _read_server(document: Json) -> str:
    if "host" in document:
        schemes = document.get("schemes") or ["https"]
        origin = f"{'https' if 'https' in schemes else 'http'}://{document['host']}"
        return f"{origin}{document.get('basePath', '')}"
    first = (document.get("servers") or [{}])[0]
    variables = first.get("variables") or {}
    return re.sub(
        r"\{(.+?)\}",
        lambda match: str(variables.get(match[1], {}).get("default", match[0])),
        first.get("url", ""),
    )


def _read_scheme(document: Json, operation: Json) -> Json:
    """Return the security scheme by which an operation takes a key."""
    known = (
        (document.get("components") or {}).get("securitySchemes")
        or document.get("securityDefinitions")
        or {}
    )
    requirements = operation.get("security") or document.get("security") or ()
    wanted = [name for requirement in requirements for name in requirement if name in known]
    return resolve_reference(document, known[(wanted or [*known])[0]]) if known else {}


def _read_operation(document: Json, route: str, method: str, shared: Json) -> Operation | None:
    """Read one operation. Return None if it needs a body that cannot be sent."""
    operation, simplify = shared[method], Simplifier(document)
    scheme = _read_scheme(document, operation)
    listed = (
        resolve_reference(document, parameter)
        for parameter in (*(shared.get("parameters") or ()), *(operation.get("parameters") or ()))
    )
    parameters = {(str(parameter["name"]), parameter["in"]): parameter for parameter in listed}
    parameters.pop((scheme.get("name", ""), scheme.get("in")), None)  # The model never sees a key.
    for name in re.findall(r"\{(.+?)\}", route):
        parameters.setdefault((name, "path"), {"name": name, "in": "path", "type": "string"})
    fields = list(_read_parameters(parameters, simplify, is_swagger="swagger" in document))
    media, body, is_needed = _read_body(document, operation, parameters)
    if media is None or any(
        parameter.get("type") == "file" and parameter.get("required")
        for parameter in parameters.values()
    ):
        if media is not None or is_needed:
            return None
    elif body is not None:
        schema = simplify(body)
        inner = schema.get("properties", {})
        if inner and not inner.keys() & {slot.name for slot, _, _ in fields}:
            needed = schema.get("required", ()) if is_needed else ()
            fields += [
                (Slot(name, "field", "", True), part, name in needed)
                for name, part in inner.items()
            ]
        else:
            fields.append((Slot("body", "body"), schema, is_needed))
    slots, properties, required = dict[str, Slot](), dict[str, Json](), list[str]()
    for slot, schema, is_required in fields:
        name = f"{slot.name}_{slot.place}" if slot.name in slots else slot.name
        slots[name], properties[name] = slot, schema
        if is_required:
            required.append(name)
    words = dict.fromkeys(
        one_line(str(operation.get(key) or "")).rstrip(".") for key in ("summary", "description")
    )
    about = shortened(". ".join(filter(None, words)) or f"{method.upper()} {route}", 300)
    name = handle(str(operation.get("operationId") or f"{method} {route}")).strip("_") or method
    schema = {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
    return Operation(
        ToolDescription(name, about, schema), method.upper(), route, slots, media or "", scheme
    )


def _read_parameters(
    parameters: Mapping[tuple[str, str], Json], simplify: Simplifier, *, is_swagger: bool
) -> Iterator[tuple[Slot, Json, bool]]:
    """Yield each parameter's place in a request, its schema, and whether it is required."""
    for (name, place), parameter in parameters.items():
        if place in ("body", "cookie") or parameter.get("type") == "file":
            continue
        if place == "header" and name.lower() in _SET_BY_US:
            continue
        if is_swagger:
            joiner = _JOINERS.get(parameter.get("collectionFormat", "csv"), "")
        else:
            style = parameter.get("style", "form" if place == "query" else "simple")
            is_apart = place == "query" and parameter.get("explode", style == "form")
            joiner = "" if is_apart else _JOINERS.get(style, ",")
        schema = {
            **(parameter.get("schema") or parameter),
            **({"description": parameter["description"]} if parameter.get("description") else {}),
        }
        slot = Slot(
            name,
            "field" if place == "formData" else place,
            joiner,
            parameter.get("style") == "deepObject",
        )
        yield slot, simplify(schema), place == "path" or parameter.get("required") is True


def _read_body(
    document: Json, operation: Json, parameters: Mapping[tuple[str, str], Json]
) -> tuple[str | None, Any, bool]:
    """Return the body's media type (None if we cannot send it), its schema, and if it is needed."""
    for (_, place), parameter in parameters.items():
        if place == "body":
            return (
                "application/json",
                parameter.get("schema", {}),
                parameter.get("required") is True,
            )
        if place == "formData":
            return FORM, None, False
    body = resolve_reference(document, operation.get("requestBody"))
    content, is_needed = body.get("content") or {}, body.get("required") is True
    usable = [offered for offered in content if "json" in offered or offered == "*/*"]
    if FORM in content:
        usable.append(FORM)
    if not usable:
        return None if content else "", None, is_needed
    media = "application/json" if "*" in usable[0] else usable[0]
    return media, (content[usable[0]] or {}).get("schema", {}), is_needed
