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
from tasksets import compare, drawn, parser_for, records

import townhall
from townhall.agents.assistant import PROMPTS
from townhall.core.model import Message, Offer
from townhall.models.remote import tooling

TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def standard(schema):
    """Respell BFCL's types as JSON Schema does."""
    own = {key: it for key, it in schema.items() if key != "type"}
    kind = schema.get("type", "any")
    own = own if kind == "any" else {"type": TYPES.get(kind, kind)} | own
    if "properties" in own:
        own["properties"] = {name: standard(it) for name, it in own["properties"].items()}
    return own | ({"items": standard(own["items"])} if "items" in own else {})


def posed(item):
    functions = [
        it | {"name": it["name"].replace(".", "_"), "parameters": standard(it["parameters"])}
        for it in item["functions"]
    ]
    return {"id": item["id"], "question": item["messages"][-1]["content"], "functions": functions}


def fits(given, wanted):
    if isinstance(wanted, dict):
        return (
            isinstance(given, dict)
            and given.keys() <= wanted.keys()
            and all(
                any(fits(given[name], it) for it in accepted) if name in given else "" in accepted
                for name, accepted in wanted.items()
            )
        )
    if isinstance(wanted, list):
        return (
            isinstance(given, list) and len(given) == len(wanted) and all(map(fits, given, wanted))
        )
    if isinstance(wanted, str) and isinstance(given, str):
        return len({re.sub(r"[ ,./\-_*^]", "", it).lower() for it in (given, wanted)}) == 1
    return given == wanted


def is_right(calls, item):
    wanted = [(k.replace(".", "_"), v) for it in item["expected_calls"] for k, v in it.items()]
    return len(calls) == len(wanted) and any(
        all(a[0] == b[0] and fits(a[1], b[1]) for a, b in zip(order, wanted, strict=True))
        for order in itertools.permutations(calls)
    )


def is_valid(call, item):
    schemas = {it["name"]: it["parameters"] for it in posed(item)["functions"]}
    return call[0] in schemas and jsonschema.Draft202012Validator(schemas[call[0]]).is_valid(
        call[1]
    )


def calls_in(text):
    """Find calls in text, however it wraps them."""
    calls = []
    for start in re.finditer(r"\{", text):
        try:
            found, _ = json.JSONDecoder().raw_decode(text, start.start())
        except ValueError:
            continue
        if "name" in found and "arguments" in found:
            calls.append((found["name"], found["arguments"]))
    return calls


def idle_tool(function):
    described = {"about": function["description"], "parameters": function["parameters"]}
    return townhall.tool(lambda **_: "done", name=function["name"], **described)


async def ask(scope, item):
    """Give our first calls, and those of the plain call, which finds the same prompt cached."""
    tools = [*map(idle_tool, item["functions"])]
    spec = townhall.Assistant(tools=tools, relays=True, temperature=0, max_tokens=300)
    agent, events = spec.agent(), []
    agent.listen(townhall.Said(speaker="Task", text=item["question"], role="moderator"))
    await agent.act(replace(scope, emit=events.append))
    ours = [(it.tool, it.arguments) for it in events if isinstance(it, townhall.Used)]
    request = townhall.Request(messages=our_prompt(item), max_tokens=300, temperature=0)
    return ours, calls_in((await (scope / "plain").complete(request)).text)


async def ask_all(items, args):
    async with townhall.convene("bfcl", model=args.model, out=args.out / "ours") as scope:
        return await asyncio.gather(*(ask(scope / item["id"], item) for item in items))


def our_prompt(item):
    offers = (Offer(it["name"], it["description"], it["parameters"]) for it in item["functions"])
    given = Message("system", PROMPTS["role"]), Message("user", item["question"])
    worded = [{"role": it.role, "content": it.text} for it in given]
    tooling.describe_in(worded, townhall.Request(messages=given, tools=tuple(offers)))
    return tuple(Message(it["role"], it["content"]) for it in worded)


def main():
    args = parser_for(__doc__, "bfcl").parse_args()
    items = drawn(args)
    asked = list(map(posed, items))
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "items.jsonl").write_text("".join(f"{json.dumps(it)}\n" for it in asked), "utf-8")
    made = dict(
        zip(("ours", "plain"), zip(*asyncio.run(ask_all(asked, args)), strict=True), strict=True)
    )
    if (file := args.out / "autogen.jsonl").exists():
        theirs = [{it["id"]: it for it in records(file)}[item["id"]] for item in items]
        made["autogen"] = [
            [(name, json.loads(given)) for name, given in it["calls"]] for it in theirs
        ]
        made["autogen, with calls picked out of its text"] = [
            calls or calls_in(it["text"]) for calls, it in zip(made["autogen"], theirs, strict=True)
        ]
    for name, each in made.items():
        valid = [
            is_valid(it, item) for calls, item in zip(each, items, strict=True) for it in calls
        ]
        print(f"{name}: {sum(valid)} of {len(valid)} calls are valid")
    scores = {name: list(map(is_right, each, items)) for name, each in made.items()}
    for calls, item, right in zip(made["ours"], items, scores["ours"], strict=True):
        if not right:
            print(f"  wrong: {item['id']} {calls}")
    compare(scores.pop("ours"), scores)


if __name__ == "__main__":
    main()
