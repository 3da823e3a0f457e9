"""Make a tool of a typed function, or of a JSON Schema."""

import inspect
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pydantic_core
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model

from townhall.core.model import Offer
from townhall.core.tool import AnyKind, Arguments, Site, Tool, ToolError, handle
from townhall.core.users_code import bare, call, name_of, version_of, without_keys

_SECTION = re.compile(r"^\s*(Args|Arguments|Parameters|Returns|Raises|:param )", re.MULTILINE)


def from_function(
    function: Callable[..., Any],
    kind: AnyKind = "pure",
    schema: Mapping[str, Any] | None = None,
) -> Tool:
    """Describe it by its signature and docstring, unless a `schema` is given.

    A tool of the `workspace` kind gets the folder in its parameter of that name, and a
    parameter of the type `Site` gets that. Raises ValueError if the function cannot be a tool.
    """
    inner, bound = bare(function)
    doc = inspect.getdoc(inner) or ""
    parameters = inspect.signature(function).parameters
    sites = [name for name, it in parameters.items() if it.annotation is Site]
    given = ("workspace",) * (kind == "workspace" and not sites)
    if given and given[0] not in parameters:
        raise ValueError(f"{name_of(function)} needs a parameter `workspace` for the folder")
    if schema is None:
        form = _form(function, doc, {*given, *sites, *bound})
        schema, check = _untitled(form.model_json_schema()), checker_of(form)
    else:
        check = schema_checker(schema)

    async def run(arguments: Arguments, site: Site) -> str:
        values = (
            check(arguments) | dict.fromkeys(given, site.workspace) | dict.fromkeys(sites, site)
        )
        return as_text(await call(function, **values))

    offer = Offer(handle(name_of(function)), " ".join(_SECTION.split(doc)[0].split()), schema)
    return Tool(offer=offer, run=run, check=check, kind=kind, version=version_of(function))


def _form(function: Callable[..., Any], doc: str, given: set[str | int]) -> type[BaseModel]:
    """Fields go by aliases, since a parameter may be called anything."""
    fields: dict[str, Any] = {}
    try:
        parameters = inspect.signature(function, eval_str=True).parameters.values()
        for it in parameters:
            if it.kind == it.POSITIONAL_ONLY:
                raise ValueError(f"{it.name} must be a parameter that can be passed by name")
            if it.name in given or it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
                continue
            noted = re.search(rf"^\s*(?::param )?{it.name}(?: \(.*?\))?: (.+)", doc, re.MULTILINE)
            about: dict[str, Any] = {"description": noted[1]} if noted else {}
            kind = Any if it.annotation is it.empty else it.annotation
            default = ... if it.default is it.empty else it.default
            field = typing.Annotated[kind, Field(alias=it.name, **about)]  # type: ignore[valid-type]
            fields[f"field{len(fields)}"] = field, default
        form = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        form.model_json_schema()
    except (PydanticUserError, NameError) as error:
        raise ValueError(
            f"the parameters of {name_of(function)} cannot be given as JSON "
            f"({str(error).partition('. ')[0]}). Use types like str, int, list or a pydantic class"
        ) from None
    return form


def _untitled(schema: Any) -> Any:
    """Drop the titles that pydantic makes up, which only cost tokens, and mask any key."""
    if isinstance(schema, str):
        return without_keys(schema)
    if isinstance(schema, list):
        return list(map(_untitled, schema))
    if not isinstance(schema, dict):
        return schema
    kept = (key for key, it in schema.items() if not (key == "title" and isinstance(it, str)))
    return {key: _untitled(schema[key]) for key in kept}


def checker_of(form: type[BaseModel]) -> Callable[[Arguments], Arguments]:
    def check(arguments: Arguments) -> Arguments:
        try:
            valid = form.model_validate(arguments)
        except ValidationError as invalid:
            raise _faults((it["loc"], it["msg"]) for it in invalid.errors()) from None
        return {it.alias or name: getattr(valid, name) for name, it in form.model_fields.items()}

    return check


def schema_checker(schema: Mapping[str, Any]) -> Callable[[Arguments], Arguments]:
    import jsonschema
    import referencing

    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        kind.check_schema(dict(schema))
    except jsonschema.SchemaError as error:
        raise ValueError(f"this is not a valid JSON Schema: {error.message}") from None
    # With a registry of its own, it fetches no address that a schema refers to.
    validator = kind(schema, registry=referencing.Registry())

    def check(arguments: Arguments) -> Arguments:
        try:
            errors = [(it.absolute_path, it.message) for it in validator.iter_errors(arguments)]
        except referencing.exceptions.Unresolvable as error:
            raise ToolError(
                f"This tool cannot be used: its schema refers to {error.ref}."
            ) from None
        if errors:
            raise _faults(errors)
        return arguments

    return check


def one_text(name: str) -> tuple[dict[str, Any], Callable[[Arguments], None]]:
    """Give the schema and the check of a tool that takes one text."""

    def check(arguments: Arguments) -> None:
        if arguments.keys() != {name} or not isinstance(arguments[name], str):
            raise _faults([((), f"give one argument, {name}, as text")])

    return {"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}, check


def _faults(errors: Iterable[tuple[Iterable[object], str]]) -> ToolError:
    faults = (f"{'.'.join(map(str, place))}: {text}".removeprefix(": ") for place, text in errors)
    return ToolError(f"The call was not made. Correct it: {'; '.join(faults)}.")


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return pydantic_core.to_json(value, fallback=str, bytes_mode="base64").decode()
