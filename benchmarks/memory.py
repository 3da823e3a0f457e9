"""Measure long-term memory on the BFCL memory questions.

    python benchmarks/memory.py DATA [--sentences FILE] [--items 105]

Each scenario's turns go into one memory, with no consolidation. Retrieval is scored on all the
questions, alone and with 100,000 unrelated sentences. Answers are scored on `--items` of them,
beside an agent that has only as many of the latest messages as fit the same budget.
"""

import asyncio
import random
from dataclasses import replace
from pathlib import Path

from indexes import QUERIES, embedded, unrelated
from tasksets import ask, compare, parser_for, records, show

import townhall
from townhall.analysis.variety import words_of
from townhall.core.model import Message, estimate_tokens
from townhall.memory.long_term import LongTermMemory, pieces
from townhall.memory.saved import MemorySeed
from townhall.memory.settings import MemorySettings

SETTINGS = {"consolidate_every": 0, "window": 1500}
ROLE = (
    "You are the user's assistant. Answer their question in a few words, from what they told you."
)


async def retrieved(scope, turns, questions, distractors=()):
    """The distractors come last, so they have recency on their side too."""
    mind = LongTermMemory(MemorySeed.of(MemorySettings(**SETTINGS)), "", "Assistant")
    for it in turns:
        mind.notice("User", it["text"])
    await mind.rest(scope)
    for it in distractors:
        mind.store.apply(replace(it, time=mind.store.clock))
    found, texts = [], {it["id"]: set(pieces("User", it["text"])) for it in turns}
    for it in questions:
        top = await mind.recall(scope / it["id"], it["question"])
        found.append(any(one.text in texts[turn] for one in top for turn in it["evidence"]))
    return found


async def remembering(scope, turns, question):
    agent = townhall.Assistant(role=ROLE, memory=SETTINGS, temperature=0, max_tokens=40).agent()
    for text in (*(it["text"] for it in turns), question):
        agent.listen(townhall.Said(speaker="User", text=text))
    return await agent.act(scope)


async def forgetting(scope, turns, question):
    lines = [f"User: {it['text']}" for it in turns]
    while estimate_tokens([Message("user", "\n".join(lines))]) > SETTINGS["window"] - 100:
        lines.pop(0)
    return (await ask(scope, ROLE, "\n".join([*lines, f"User: {question}"]), 40)).text


def is_right(reply, answers):
    return any(f" {' '.join(words_of(it))} " in f" {' '.join(words_of(reply))} " for it in answers)


async def measure(args):
    turns, questions = (records(args.data / f"{it}.jsonl") for it in ("turns", "questions"))
    scenarios = {it["scenario"]: [] for it in turns}
    for it in turns:
        scenarios[it["scenario"]].append(it)
    noise = {"alone": []}
    if args.sentences:
        lines, vectors = embedded(args.sentences, 100_000, args.out.with_name("bench-indexes"))
        noise["with 100,000 more"] = list(unrelated(lines[:-QUERIES], vectors[:-QUERIES]))
    options = {"model": args.model, "quiet": True}
    async with townhall.convene("recall", out=args.out / "recall", **options) as scope:
        found = {name: [] for name in noise}
        for name, distractors in noise.items():
            for scenario, own in scenarios.items():
                asked = [it for it in questions if it["scenario"] == scenario and it["evidence"]]
                found[name] += (hits := await retrieved(scope / scenario, own, asked, distractors))
                show(f"{name}, {scenario}", hits)
        compare(found.pop("alone"), found)

    items = random.Random(0).sample(questions, len(questions))[: args.items]
    items.sort(key=lambda it: it["scenario"])
    async with townhall.convene("answers", out=args.out / "answers", **options) as scope:
        right = {
            way: [
                is_right(await way(at, scenarios[it["scenario"]], it["question"]), it["answers"])
                for it in items
                if (at := scope / way.__name__ / it["scenario"])
            ]
            for way in (remembering, forgetting)
        }
    if items:
        compare(right[remembering], {"the latest messages": right[forgetting]})


if __name__ == "__main__":
    parser = parser_for(__doc__, "memory", items=40)
    parser.add_argument("--sentences", type=Path, help="as for indexes.py")
    asyncio.run(measure(parser.parse_args()))
