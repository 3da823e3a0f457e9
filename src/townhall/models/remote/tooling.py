"""Two ways to let a model call tools, behind one kind of request.

Hosted providers have their own way, which their models are trained for. Any other server may
drop `tools` without a word, as llama.cpp does for many chat templates. So there the tools are
described in the prompt, and the reply is constrained to valid calls or to words.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from townhall.core.model import Call, Request, ToolDescription
from townhall.core.prompts import load_prompts
from townhall.core.text import one_line, printable
from townhall.core.tool import handle
from townhall.models.remote.providers import Provider

Json = dict[str, Any]

_PROMPTS = load_prompts("townhall.models", "tools")
_DEEPEST = 6
"""Levels of a schema that are described and constrained. All of them are checked afterwards."""
_KEPT = ("type", "enum", "const", "required", "minimum", "maximum", "minItems")


def is_native(provider: Provider, quirks: Set[str]) -> bool:
    """Return whether to use the provider's own way of calling tools."""
    return "no tools" not in quirks and (provider.calls_tools or "no response_format" in quirks)


def offer_in(body: Json, request: Request) -> None:
    """Add the tools to a request's body, and its earlier calls, in the provider's own format."""
    body["tools"] = [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": {"type": "object", "properties": {}, **tool.parameters},
            },
        }
        for tool in request.tools
    ]
    body["tool_choice"] = "auto" if request.may_call else "none"
    messages, ids = list[Json](), list[str]()
    originals = request.messages[-len(body["messages"]) :]
    for number, (message, worded) in enumerate(zip(originals, body["messages"], strict=True)):
        if message.calls:
            # Nine letters and digits, which is all that some servers accept.
            ids = [f"c{number:05}{index:03}" for index in range(len(message.calls))]
            calls = list(map(_native_call, ids, message.calls))
            messages.append({"role": "assistant", "content": None, "tool_calls": calls})
            continue
        for call_id, result in zip(ids, message.results, strict=False):
            messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        rest = worded["content"].removeprefix("\n".join(message.results)).strip()
        if rest:
            messages.append(worded | {"content": rest})
    body["messages"] = messages


def _native_call(call_id: str, call: Call) -> Json:
    arguments = json.dumps(call.arguments if isinstance(call.arguments, dict) else {})
    function = {"name": handle(call.tool) or "unnamed", "arguments": arguments}
    echo = {"extra_content": call.echo} if call.echo else {}
    return {"id": call_id, "type": "function", "function": function, **echo}


def read_native(calls: Iterable[Json]) -> tuple[Call, ...]:
    """Read the `tool_calls` of a reply."""
    return tuple(
        Call(
            one_line(call["function"]["name"]),
            _decode_json(call["function"].get("arguments") or {}),
            echo=call.get("extra_content"),
        )
        for call in calls
    )


def describe_in(messages: list[Json], request: Request) -> None:
    """Put the tools in the system message, and earlier replies in the form that it asks for."""
    for message, worded in zip(request.messages, messages, strict=True):
        if message.role == "assistant" and not message.calls:
            worded["content"] = spell_words(message.text)
        elif message.role == "user" and not message.results:
            worded["content"] += _PROMPTS["nudge"]
    system = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
    tools = "\n".join(map(_describe_tool, request.tools))
    messages.insert(
        0, {"role": "system", "content": _PROMPTS["frame"].format(system=system, tools=tools)}
    )


def spell_words(text: str) -> str:
    """Return a reply in words as the JSON that a model with described tools must write."""
    return json.dumps({"say": text}, ensure_ascii=False)


def reply_format(request: Request, provider: Provider) -> Json:
    """Return a `response_format` that allows only valid calls to the tools, or words."""
    calls = [
        _object_schema(
            name={"enum": [tool.name]}, arguments=_arguments_schema(tool, described=False)
        )
        for tool in request.tools
    ]
    calling = _object_schema(calls={"type": "array", "minItems": 1, "items": {"anyOf": calls}})
    saying = _object_schema(say={"type": "string"})
    schema = {"anyOf": [calling, saying]} if request.may_call else saying
    if request.may_call and provider.calls_tools:  # Hosted providers want an object at the root.
        schema = _object_schema(**calling["properties"], **saying["properties"]) | {"required": []}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def read_spelt(text: str) -> tuple[str, tuple[Call, ...]]:
    """Return the words or the calls in a JSON reply. Any other reply counts as words."""
    reply = _decode_json(text.strip().removeprefix("```json").removesuffix("```"))
    match reply:
        case {"calls": [_, *_] as calls} if all(isinstance(call, dict) for call in calls):
            return "", tuple(
                Call(one_line(str(call.get("name"))), call.get("arguments", {})) for call in calls
            )
        case {"say": str(words)}:
            return printable(words), ()
    return text, ()


def _decode_json(value: Any) -> Any:
    try:
        decoded = json.loads(value) if isinstance(value, str) else value
        json.dumps(decoded, ensure_ascii=False, allow_nan=False).encode()  # It can be journaled.
    except (ValueError, RecursionError):
        return printable(str(value))
    return decoded


def _object_schema(**fields: Any) -> Json:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def _arguments_schema(offer: ToolDescription, *, described: bool) -> Json:
    whole = {"type": "object", "properties": {}, **offer.parameters}
    return _simplify(whole, whole, described, _DEEPEST)


def _simplify(schema: Any, root: Json, described: bool, depth: int) -> Json:
    """Keep what every server's grammar can enforce, with references written out."""
    if not isinstance(schema, Mapping) or not depth:
        return {}
    if reference := schema.get("$ref"):
        section, _, name = str(reference).removeprefix("#/").partition("/")
        siblings = {key: value for key, value in schema.items() if key != "$ref"}
        return _simplify(
            {**root.get(section, {}).get(name, {}), **siblings}, root, described, depth - 1
        )

    def inner(part: Any) -> Json:
        return _simplify(part, root, described, depth - 1)

    kept = (*_KEPT, "description") if described else _KEPT
    plain = {key: schema[key] for key in kept if key in schema}
    if described and schema.get("default") is not None:
        plain["default"] = schema["default"]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        plain["anyOf"] = list(map(inner, branches))
    if "items" in schema:
        plain["items"] = inner(schema["items"])
    if "properties" in schema:
        plain["properties"] = {name: inner(part) for name, part in schema["properties"].items()}
        plain["additionalProperties"] = bool(schema.get("additionalProperties"))
    return plain


def _describe_tool(offer: ToolDescription) -> str:
    """Describe a tool in about half the tokens of its JSON Schema."""
    fields = _describe_fields(_arguments_schema(offer, described=True), "")
    return "\n".join([f"{offer.name}: {offer.description}".removesuffix(": "), *fields])


def _describe_fields(schema: Json, indent: str) -> Iterator[str]:
    for part in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _describe_fields(part, indent)
    for name, part in schema.get("properties", {}).items():
        notes = (
            [_describe_type(part)]
            if name in schema.get("required", ())
            else [_describe_type(part), "optional"]
        )
        notes += [f"{k} {part[k]}" for k in ("minimum", "maximum", "default") if k in part]
        about = f": {part['description']}" if part.get("description") else ""
        yield f"{indent}- {name} ({', '.join(notes)}){about}"
        yield from _describe_fields(part, f"{indent} ")


def _describe_type(schema: Json) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_describe_type, schema["anyOf"]))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else ()):
        return " or ".join(json.dumps(value, ensure_ascii=False) for value in values)
    kind = schema.get("type", "any")
    if kind == "array":
        return f"list of {_describe_type(schema.get('items', {}))}"
    return " or ".join(kind) if isinstance(kind, list) else str(kind)
