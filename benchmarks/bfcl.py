"""Score an assistant's first calls on BFCL, beside one plain call and autogen-agentchat.

    python benchmarks/bfcl.py DATA [--items 200]

It writes OUT/items.jsonl for `bfcl_autogen.py`, and scores OUT/autogen.jsonl if that exists. The
plain call has the same prompt as ours, with nothing to constrain the reply. Calls are matched
as BFCL matches them: in any order, with text compared less its case, spaces and punctuation.
"""

import asyncio
import itertools
import json
import re
from dataclasses import replace

import jsonschema
from tasksets import compare, draw_items, make_parser, read_records

import townhall
from townhall.agents.assistant import PROMPTS
from townhall.core.model import Message, ToolDescription
from townhall.models.remote import tooling

TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def to_json_schema(schema):
    """Convert BFCL's names for types to those of JSON Schema."""
    converted = {key: value for key, value in schema.items() if key != "type"}
    kind = schema.get("type", "any")
    converted = converted if kind == "any" else {"type": TYPES.get(kind, kind)} | converted
    if "properties" in converted:
        converted["properties"] = {
            name: to_json_schema(inner) for name, inner in converted["properties"].items()
        }
    return converted | (
        {"items": to_json_schema(converted["items"])} if "items" in converted else {}
    )


def pose_item(item):
    """Return an item's question and functions, in the form that an agent is given."""
    functions = [
        function
        | {
            "name": function["name"].replace(".", "_"),
            "parameters": to_json_schema(function["parameters"]),
        }
        for function in item["functions"]
    ]
    return {"id": item["id"], "question": item["messages"][-1]["content"], "functions": functions}


def matches(actual, wanted):
    """Return whether a value is among those that BFCL accepts."""
    if isinstance(wanted, dict):
        return (
            isinstance(actual, dict)
            and actual.keys() <= wanted.keys()
            and all(
                any(matches(actual[name], value) for value in accepted)
                if name in actual
                else "" in accepted
                for name, accepted in wanted.items()
            )
        )
    if isinstance(wanted, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(wanted)
            and all(map(matches, actual, wanted))
        )
    if isinstance(wanted, str) and isinstance(actual, str):
        return len({re.sub(r"[ ,./\-_*^]", "", text).lower() for text in (actual, wanted)}) == 1
    return actual == wanted


def is_right(calls, item):
    """Return whether these are exactly the item's expected calls, in any order."""
    wanted = [
        (name.replace(".", "_"), arguments)
        for call in item["expected_calls"]
        for name, arguments in call.items()
    ]
    return len(calls) == len(wanted) and any(
        all(
            made[0] == expected[0] and matches(made[1], expected[1])
            for made, expected in zip(order, wanted, strict=True)
        )
        for order in itertools.permutations(calls)
    )


def is_valid(call, item):
    schemas = {
        function["name"]: function["parameters"] for function in pose_item(item)["functions"]
    }
    return call[0] in schemas and jsonschema.Draft202012Validator(schemas[call[0]]).is_valid(
        call[1]
    )


def find_calls(text):
    """Find calls in text, however it wraps them."""
    calls = []
    for start in re.finditer(r"\{", text):
        try:
            parsed, _ = json.JSONDecoder().raw_decode(text, start.start())
        except ValueError:
            continue
        if "name" in parsed and "arguments" in parsed:
            calls.append((parsed["name"], parsed["arguments"]))
    return calls


def make_idle_tool(function):
    """Make a tool with this function's description that does nothing."""
    described = {"about": function["description"], "parameters": function["parameters"]}
    return townhall.tool(lambda **_: "done", name=function["name"], **described)


async def ask(scope, item):
    """Return our first calls, and those of the plain call, which finds the same prompt cached."""
    tools = [*map(make_idle_tool, item["functions"])]
    spec = townhall.Assistant(tools=tools, relays=True, temperature=0, max_tokens=300)
    agent, events = spec.agent(), []
    agent.listen(townhall.Said(speaker="Task", text=item["question"], role="moderator"))
    await agent.act(replace(scope, emit=events.append))
    ours = [(event.tool, event.arguments) for event in events if isinstance(event, townhall.Used)]
    request = townhall.Request(messages=make_our_prompt(item), max_tokens=300, temperature=0)
    return ours, find_calls((await (scope / "plain").complete(request)).text)


async def ask_all(items, args):
    async with townhall.convene("bfcl", model=args.model, out=args.out / "ours") as scope:
        return await asyncio.gather(*(ask(scope / item["id"], item) for item in items))


def make_our_prompt(item):
    offers = (
        ToolDescription(function["name"], function["description"], function["parameters"])
        for function in item["functions"]
    )
    messages = Message("system", PROMPTS["role"]), Message("user", item["question"])
    worded = [{"role": message.role, "content": message.text} for message in messages]
    tooling.describe_in(worded, townhall.Request(messages=messages, tools=tuple(offers)))
    return tuple(Message(message["role"], message["content"]) for message in worded)


def main():
    args = make_parser(__doc__, "bfcl").parse_args()
    items = draw_items(args)
    asked = list(map(pose_item, items))
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "items.jsonl").write_text(
        "".join(f"{json.dumps(question)}\n" for question in asked), "utf-8"
    )
    made = dict(
        zip(("ours", "plain"), zip(*asyncio.run(ask_all(asked, args)), strict=True), strict=True)
    )
    if (file := args.out / "autogen.jsonl").exists():
        theirs = [
            {record["id"]: record for record in read_records(file)}[item["id"]] for item in items
        ]
        made["autogen"] = [
            [(name, json.loads(arguments)) for name, arguments in record["calls"]]
            for record in theirs
        ]
        made["autogen, with calls picked out of its text"] = [
            calls or find_calls(record["text"])
            for calls, record in zip(made["autogen"], theirs, strict=True)
        ]
    for name, calls_by_item in made.items():
        valid = [
            is_valid(call, item)
            for calls, item in zip(calls_by_item, items, strict=True)
            for call in calls
        ]
        print(f"{name}: {sum(valid)} of {len(valid)} calls are valid")
    scores = {
        name: list(map(is_right, calls_by_item, items)) for name, calls_by_item in made.items()
    }
    for calls, item, right in zip(made["ours"], items, scores["ours"], strict=True):
        if not right:
            print(f"  wrong: {item['id']} {calls}")
    compare(scores.pop("ours"), scores)


if __name__ == "__main__":
    main()
