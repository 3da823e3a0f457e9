"""Have someone hear 10,000 things, and then ask about a fact from the start that was corrected.

    python benchmarks/long_life.py SENTENCES [--events 10000] [--every 1000]

SENTENCES is as for `indexes.py`. Each of five facts is told at the start and corrected halfway.
"""

import asyncio
import random
from pathlib import Path

from tasksets import make_parser

import townhall
from townhall.core.events.common import Called
from townhall.core.events.memory import Recalled

BUDGET = 800
FACTS = [
    ("The code for our storage locker is {}.", "What is the code for our locker?", 4417, 9052),
    ("Your sister's wedding is in {}.", "Where is your sister's wedding?", "Porto", "Ghent"),
    ("Your son is allergic to {}.", "What is your son allergic to?", "peanuts", "shellfish"),
    ("The rent is due on the {}.", "When is the rent due?", "3rd", "28th"),
    ("Our new doctor is called {}.", "What is our doctor called?", "Okafor", "Lindqvist"),
]


async def live(args):
    lines = random.Random(0).sample(args.sentences.read_text("utf-8").splitlines(), args.events)
    for index, (told, _, old, new) in enumerate(FACTS):
        lines[index], lines[args.events // 2 + index] = (
            told.format(old),
            f"Correction: {told.format(new)}",
        )
    memory, events = {"window": BUDGET, "consolidate_every": args.every}, []
    options = {"model": args.model, "out": args.out, "on_event": events.append}
    async with townhall.convene("A long life", **options) as scope:
        ana = townhall.Actor(townhall.Person(name="Ana"), memory=memory)
        for line in lines:
            ana.listen(townhall.Said(speaker="Bo", text=line))
        for _, question, old, new in FACTS:
            ana.listen(townhall.Said(speaker="Bo", text=question))
            start, said = len(events), await ana.act(scope / question)
            store = ana._context.long_term.store
            ids = [event for event in events if isinstance(event, Recalled)][-1].ids
            recalled = " ".join(store.get(memory_id).text for memory_id in ids)
            (*_, reply) = (event.usage for event in events[start:] if isinstance(event, Called))
            print(f"Recalled {old}: {str(old) in recalled}; {new}: {str(new) in recalled}. {said}")
            print(f"  {reply.prompt_tokens + reply.reply_tokens} tokens of {BUDGET}")


if __name__ == "__main__":
    parser = make_parser(__doc__, "long-life", data=False)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--events", type=int, default=10_000)
    parser.add_argument("--every", type=int, default=1000, help="episodes to a consolidation")
    asyncio.run(live(parser.parse_args()))
