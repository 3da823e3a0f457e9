"""Offer all of BFCL's functions at once.

    python benchmarks/tool_search.py DATA             how often the right tools are among 5 found
    python benchmarks/tool_search.py DATA --calls 30  and how often the model then calls rightly

Functions of the same name count as one tool, for an agent cannot have two. A request is paired
with the same request when only its own few functions are offered.
"""

import asyncio
from dataclasses import replace

from bfcl import idle_tool, is_right, posed
from tasksets import compare, drawn, parser_for, records, show

import townhall
from townhall.core.model import Offer
from townhall.core.tool import Tool
from townhall.tools.catalogue import FIND, Catalogue


def wanted(item):
    return {name.replace(".", "_") for call in item["expected_calls"] for name in call}


async def found(scope, everything, items):
    tools = [Tool(offer=Offer(**it), run=None, check=None) for it in everything.values()]
    catalogue = Catalogue(tools)
    return [
        wanted(it) <= set(await catalogue.search(scope / it["id"], posed(it)["question"]))
        for it in items
    ]


async def first_calls(scope, functions, item):
    tools = [*map(idle_tool, functions)]
    agent = townhall.Assistant(
        tools=tools, relays=True, temperature=0, max_tokens=300, max_steps=2
    ).agent()
    agent.listen(townhall.Said(speaker="Task", text=posed(item)["question"], role="moderator"))
    events = []
    await agent.act(replace(scope, emit=events.append))
    return [
        (it.tool, it.arguments)
        for it in events
        if isinstance(it, townhall.Used) and it.tool != FIND
    ]


async def measure(args):
    everything = {
        it["name"]: it
        for item in records(args.data / "items.jsonl")
        for it in posed(item)["functions"]
    }
    items = [it for it in drawn(args) if it["expected_calls"]]
    async with townhall.convene("tool search", model=args.model, out=args.out) as scope:
        show(f"right tools among 5 of {len(everything)}", await found(scope, everything, items))
        scores = {"all": [], "own": []}
        for item in items[: args.calls]:
            own = {it["name"]: it for it in posed(item)["functions"]}
            for name, functions in (("all", everything | own), ("own", own)):
                calls = await first_calls(scope / name / item["id"], functions.values(), item)
                scores[name].append(is_right(calls, item))
    if args.calls:
        compare(scores["all"], {"with only its own functions": scores["own"]})


if __name__ == "__main__":
    parser = parser_for(__doc__, "tool-search", items=200)
    parser.add_argument("--calls", type=int, default=0, help="how many to put to the model")
    asyncio.run(measure(parser.parse_args()))
