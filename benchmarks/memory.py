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

from indexes import QUERIES, embed_sentences, make_distractors
from tasksets import ask, compare, make_parser, read_records, show

import townhall
from townhall.analysis.variety import words_of
from townhall.core.model import Message, estimate_tokens
from townhall.memory.long_term import LongTermMemory, split_into_episodes
from townhall.memory.saved import StartingMemories
from townhall.memory.settings import MemorySettings

SETTINGS = {"consolidate_every": 0, "window": 1500}
ROLE = (
    "You are the user's assistant. Answer their question in a few words, from what they told you."
)


async def score_retrieval(scope, turns, questions, distractors=()):
    """Return, for each question, whether a turn that answers it was recalled.

    The distractors come last, so they have recency on their side too.
    """
    long_term = LongTermMemory(StartingMemories.of(MemorySettings(**SETTINGS)), "", "Assistant")
    for turn in turns:
        long_term.notice("User", turn["text"])
    await long_term.rest(scope)
    for distractor in distractors:
        long_term.store.apply(replace(distractor, time=long_term.store.clock))
    hits, texts = [], {turn["id"]: set(split_into_episodes("User", turn["text"])) for turn in turns}
    for question in questions:
        top = await long_term.recall(scope / question["id"], question["question"])
        hits.append(
            any(memory.text in texts[turn] for memory in top for turn in question["evidence"])
        )
    return hits


async def remembering(scope, turns, question):
    agent = townhall.Assistant(role=ROLE, memory=SETTINGS, temperature=0, max_tokens=40).agent()
    for text in (*(turn["text"] for turn in turns), question):
        agent.listen(townhall.Said(speaker="User", text=text))
    return await agent.act(scope)


async def forgetting(scope, turns, question):
    lines = [f"User: {turn['text']}" for turn in turns]
    while estimate_tokens([Message("user", "\n".join(lines))]) > SETTINGS["window"] - 100:
        lines.pop(0)
    return (await ask(scope, ROLE, "\n".join([*lines, f"User: {question}"]), 40)).text


def is_right(reply, answers):
    return any(
        f" {' '.join(words_of(answer))} " in f" {' '.join(words_of(reply))} " for answer in answers
    )


async def answers_rightly(scope, way, scenarios, item):
    scenario = item["scenario"]
    reply = await way(scope / way.__name__ / scenario, scenarios[scenario], item["question"])
    return is_right(reply, item["answers"])


async def measure(args):
    turns, questions = (
        read_records(args.data / f"{name}.jsonl") for name in ("turns", "questions")
    )
    scenarios = {turn["scenario"]: [] for turn in turns}
    for turn in turns:
        scenarios[turn["scenario"]].append(turn)
    noise = {"alone": []}
    if args.sentences:
        lines, vectors = embed_sentences(
            args.sentences, 100_000, args.out.with_name("bench-indexes")
        )
        noise["with 100,000 more"] = list(make_distractors(lines[:-QUERIES], vectors[:-QUERIES]))
    options = {"model": args.model, "quiet": True}
    async with townhall.convene("recall", out=args.out / "recall", **options) as scope:
        recalled = {name: [] for name in noise}
        for name, distractors in noise.items():
            for scenario, own_turns in scenarios.items():
                asked = [
                    question
                    for question in questions
                    if question["scenario"] == scenario and question["evidence"]
                ]
                recalled[name] += (
                    hits := await score_retrieval(scope / scenario, own_turns, asked, distractors)
                )
                show(f"{name}, {scenario}", hits)
        compare(recalled.pop("alone"), recalled)

    items = random.Random(0).sample(questions, len(questions))[: args.items]
    items.sort(key=lambda item: item["scenario"])
    async with townhall.convene("answers", out=args.out / "answers", **options) as scope:
        right = {
            way: [await answers_rightly(scope, way, scenarios, item) for item in items]
            for way in (remembering, forgetting)
        }
    if items:
        compare(right[remembering], {"the latest messages": right[forgetting]})


if __name__ == "__main__":
    parser = make_parser(__doc__, "memory", items=40)
    parser.add_argument("--sentences", type=Path, help="as for indexes.py")
    asyncio.run(measure(parser.parse_args()))
