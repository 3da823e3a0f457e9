"""Score the `game24` template, beside a chain of thought, a random evaluator and sampling.

    python benchmarks/game24.py DATA [--items 100]

Code lists the moves and sees when one makes 24. All that the model decides is which states go on.
Sampling gets as many calls as the search took on each puzzle, and wins if any reply is right.
"""

import asyncio
import csv
import random

import numpy as np
from tasksets import ask, compare, parser_for, played, template, varied

import townhall

SEEDS = 20


def at_random(seed):
    """Like the model, it gives one score to one state."""

    def evaluate(task, steps):
        return random.Random(f"{seed} {task} {steps[-1].partition('left')[2]}").random()

    return evaluate


async def sampled(team, items, calls, args):
    (solver,), is_right = team.agents, team.score.target

    async def attempts(scope, item, number):
        question = team.prompt.format(**item)
        for at in range(number):
            more = {"temperature": 0.8, "lead": "Expression: ", "stop": ("\n", "=")}
            reply = await ask(scope / str(at), solver.role, question, 24, **more)
            if is_right(reply.text, item):
                return True
        return False

    async with townhall.convene("sampled", model=args.model, out=args.out / "sampled") as scope:
        each = (attempts(scope / it["numbers"], it, n) for it, n in zip(items, calls, strict=True))
        return await asyncio.gather(*each)


def main():
    args, team = parser_for(__doc__, "game24", items=40).parse_args(), template("game24")
    with (args.data / "items.csv").open() as stream:
        items = [{"numbers": it["numbers"]} for it in csv.DictReader(stream)]
    items = random.Random(0).sample(items, len(items))[args.skip :][: args.items]
    (search,) = team.agents[0].strategy
    ours = played(varied(team, items), args, "tree").tasks()

    def guessing(seed):
        way = type(search)(**dict(search) | {"evaluate": at_random(seed)})
        unused, out = townhall.ScriptedModel(lambda _: ""), args.out / "random"
        return townhall.run(varied(team, items, strategy=way), model=unused, out=out, quiet=True)

    others = {"random evaluator": np.mean([guessing(n).tasks().score for n in range(SEEDS)], 0)}
    compare(ours.score, others)
    thinker = varied(team, items, strategy={"use": "chain_of_thought", "max_tokens": 200})
    others = {"chain of thought": played(thinker, args, "chain").tasks().score}
    compare(ours.score, others)
    compare(ours.score, {"sampling": asyncio.run(sampled(team, items, ours.calls, args))})


if __name__ == "__main__":
    main()
