"""Two ways to let a model call tools, behind one kind of request.

Hosted providers have their own way, which their models are trained for. Any other server may
drop `tools` without a word, as llama.cpp does for many chat templates. So there the tools are
described in the prompt, and the reply is constrained to valid calls or to words.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from townhall.core.model import Call, Offer, Request
from townhall.core.prompts import load_prompts
from townhall.core.text import one_line, printable
from townhall.core.tool import handle
from townhall.models.remote.providers import Provider

Json = dict[str, Any]

_PROMPTS = load_prompts("townhall.models", "tools")
_DEEPEST = 6
"""Levels of a schema that are described and constrained. All of them are checked afterwards."""
_KEPT = ("type", "enum", "const", "required", "minimum", "maximum", "minItems", "description")


def is_native(provider: Provider, quirks: Set[str]) -> bool:
    return "no tools" not in quirks and (provider.calls_tools or "no response_format" in quirks)


def offer_in(body: Json, request: Request) -> None:
    """Word the tools, and the calls in the history, in the provider's own way."""
    body["tools"] = [
        {
            "type": "function",
            "function": {
                "name": it.name,
                "description": it.description,
                "parameters": {"type": "object", "properties": {}, **it.parameters},
            },
        }
        for it in request.tools
    ]
    body["tool_choice"] = "auto" if request.may_call else "none"
    messages, ids = list[Json](), list[str]()
    given = request.messages[-len(body["messages"]) :]
    for number, (message, worded) in enumerate(zip(given, body["messages"], strict=True)):
        if message.calls:
            # Nine letters and digits, which is all that some servers accept.
            ids = [f"c{number:05}{at:03}" for at in range(len(message.calls))]
            calls = list(map(_native, ids, message.calls))
            messages.append({"role": "assistant", "content": None, "tool_calls": calls})
            continue
        for call_id, result in zip(ids, message.results, strict=False):
            messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        rest = worded["content"].removeprefix("\n".join(message.results)).strip()
        messages += [worded | {"content": rest}] if rest else []
    body["messages"] = messages


def _native(call_id: str, call: Call) -> Json:
    arguments = json.dumps(call.arguments if isinstance(call.arguments, dict) else {})
    function = {"name": handle(call.tool) or "unnamed", "arguments": arguments}
    echo = {"extra_content": call.echo} if call.echo else {}
    return {"id": call_id, "type": "function", "function": function, **echo}


def read_native(calls: Iterable[Json]) -> tuple[Call, ...]:
    return tuple(
        Call(
            one_line(it["function"]["name"]),
            _decoded(it["function"].get("arguments") or {}),
            echo=it.get("extra_content"),
        )
        for it in calls
    )


def describe_in(messages: list[Json], request: Request) -> None:
    """Put the tools in the system message, and earlier replies in the form that it asks for."""
    for message, worded in zip(request.messages, messages, strict=True):
        if message.role == "assistant" and not message.calls:
            worded["content"] = spell_words(message.text)
        elif message.role == "user" and not message.results:
            worded["content"] += _PROMPTS["nudge"]
    system = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
    tools = "\n".join(map(_described, request.tools))
    messages.insert(
        0, {"role": "system", "content": _PROMPTS["frame"].format(system=system, tools=tools)}
    )


def spell_words(text: str) -> str:
    return json.dumps({"say": text}, ensure_ascii=False)


def reply_format(request: Request, provider: Provider) -> Json:
    calls = [
        _record(name={"enum": [it.name]}, arguments=_arguments(it, described=False))
        for it in request.tools
    ]
    calling = _record(calls={"type": "array", "minItems": 1, "items": {"anyOf": calls}})
    saying = _record(say={"type": "string"})
    schema = {"anyOf": [calling, saying]} if request.may_call else saying
    if request.may_call and provider.calls_tools:  # Hosted providers want an object at the root.
        schema = _record(**calling["properties"], **saying["properties"]) | {"required": []}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def read_spelt(text: str) -> tuple[str, tuple[Call, ...]]:
    """Give the words or the calls in a reply. One that is not in the form is words."""
    reply = _decoded(text.strip().removeprefix("```json").removesuffix("```"))
    match reply:
        case {"calls": [_, *_] as calls} if all(isinstance(it, dict) for it in calls):
            return "", tuple(
                Call(one_line(str(it.get("name"))), it.get("arguments", {})) for it in calls
            )
        case {"say": str(words)}:
            return printable(words), ()
    return text, ()


def _decoded(given: Any) -> Any:
    try:
        decoded = json.loads(given) if isinstance(given, str) else given
        json.dumps(decoded, ensure_ascii=False, allow_nan=False).encode()  # It can be journaled.
    except (ValueError, RecursionError):
        return printable(str(given))
    return decoded


def _record(**fields: Any) -> Json:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def _arguments(offer: Offer, *, described: bool) -> Json:
    whole = {"type": "object", "properties": {}, **offer.parameters}
    return _plain(whole, whole, described, _DEEPEST)


def _plain(schema: Any, root: Json, described: bool, depth: int) -> Json:
    """Keep what every server's grammar can enforce, with references written out."""
    if not isinstance(schema, Mapping) or not depth:
        return {}
    if reference := schema.get("$ref"):
        section, _, name = str(reference).removeprefix("#/").partition("/")
        own = {key: it for key, it in schema.items() if key != "$ref"}
        return _plain({**root.get(section, {}).get(name, {}), **own}, root, described, depth - 1)

    def inner(part: Any) -> Json:
        return _plain(part, root, described, depth - 1)

    plain = {key: schema[key] for key in _KEPT[: None if described else -1] if key in schema}
    if described and schema.get("default") is not None:
        plain["default"] = schema["default"]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        plain["anyOf"] = list(map(inner, branches))
    if "items" in schema:
        plain["items"] = inner(schema["items"])
    if "properties" in schema:
        plain["properties"] = {name: inner(it) for name, it in schema["properties"].items()}
        plain["additionalProperties"] = bool(schema.get("additionalProperties"))
    return plain


def _described(offer: Offer) -> str:
    """Describe a tool in about half the tokens of its JSON Schema."""
    fields = _fields(_arguments(offer, described=True), "")
    return "\n".join([f"{offer.name}: {offer.description}".removesuffix(": "), *fields])


def _fields(schema: Json, indent: str) -> Iterator[str]:
    for part in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _fields(part, indent)
    for name, part in schema.get("properties", {}).items():
        notes = [_kind(part), *["optional"] * (name not in schema.get("required", ()))]
        notes += [f"{k} {part[k]}" for k in ("minimum", "maximum", "default") if k in part]
        about = f": {part['description']}" if part.get("description") else ""
        yield f"{indent}- {name} ({', '.join(notes)}){about}"
        yield from _fields(part, f"{indent} ")


def _kind(schema: Json) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else ()):
        return " or ".join(json.dumps(it, ensure_ascii=False) for it in values)
    kind = schema.get("type", "any")
    if kind == "array":
        return f"list of {_kind(schema.get('items', {}))}"
    return " or ".join(kind) if isinstance(kind, list) else str(kind)
