"""Offer all of BFCL's functions at once.

    python benchmarks/tool_search.py DATA             how often the right tools are among 5 found
    python benchmarks/tool_search.py DATA --calls 30  and how often the model then calls rightly

Functions of the same name count as one tool, for an agent cannot have two. A request is paired
with the same request when only its own few functions are offered.
"""

import asyncio
from dataclasses import replace

from bfcl import is_right, make_idle_tool, pose_item
from tasksets import compare, draw_items, make_parser, read_records, show

import townhall
from townhall.core.model import ToolDescription
from townhall.core.tool import Tool
from townhall.tools.catalogue import FIND, Catalogue


def expected_tools(item):
    return {name.replace(".", "_") for call in item["expected_calls"] for name in call}


async def search_for_tools(scope, everything, items):
    tools = [
        Tool(offer=ToolDescription(**function), run=None, check=None)
        for function in everything.values()
    ]
    catalogue = Catalogue(tools)
    return [
        expected_tools(item)
        <= set(await catalogue.search(scope / item["id"], pose_item(item)["question"]))
        for item in items
    ]


async def first_calls(scope, functions, item):
    tools = [*map(make_idle_tool, functions)]
    agent = townhall.Assistant(
        tools=tools, relays=True, temperature=0, max_tokens=300, max_steps=2
    ).agent()
    agent.listen(townhall.Said(speaker="Task", text=pose_item(item)["question"], role="moderator"))
    events = []
    await agent.act(replace(scope, emit=events.append))
    return [
        (event.tool, event.arguments)
        for event in events
        if isinstance(event, townhall.Used) and event.tool != FIND
    ]


async def measure(args):
    everything = {
        function["name"]: function
        for item in read_records(args.data / "items.jsonl")
        for function in pose_item(item)["functions"]
    }
    items = [item for item in draw_items(args) if item["expected_calls"]]
    async with townhall.convene("tool search", model=args.model, out=args.out) as scope:
        show(
            f"right tools among 5 of {len(everything)}",
            await search_for_tools(scope, everything, items),
        )
        scores = {"all": [], "own": []}
        for item in items[: args.calls]:
            own_functions = {
                function["name"]: function for function in pose_item(item)["functions"]
            }
            for name, functions in (("all", everything | own_functions), ("own", own_functions)):
                calls = await first_calls(scope / name / item["id"], functions.values(), item)
                scores[name].append(is_right(calls, item))
    if args.calls:
        compare(scores["all"], {"with only its own functions": scores["own"]})


if __name__ == "__main__":
    parser = make_parser(__doc__, "tool-search", items=200)
    parser.add_argument("--calls", type=int, default=0, help="how many to put to the model")
    asyncio.run(measure(parser.parse_args()))
