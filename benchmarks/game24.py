"""Score the `game24` template, beside a chain of thought, a random evaluator and sampling.

    python benchmarks/game24.py DATA [--items 100]

Code lists the moves and sees when one makes 24. All that the model decides is which states go on.
Sampling gets as many calls as the search took on each puzzle, and wins if any reply is right.
"""

import asyncio
import csv
import random

import numpy as np
from tasksets import ask, compare, load_template, make_parser, run_team, vary_team

import townhall

SEEDS = 20


def make_random_evaluator(seed):
    """Make an evaluator that, like the model, always gives one state the same score."""

    def evaluate(task, steps):
        return random.Random(f"{seed} {task} {steps[-1].partition('left')[2]}").random()

    return evaluate


async def sample_answers(team, items, calls, args):
    (solver,), is_right = team.agents, team.score.target

    async def attempts(scope, item, number):
        question = team.prompt.format(**item)
        for attempt in range(number):
            more = {"temperature": 0.8, "lead": "Expression: ", "stop": ("\n", "=")}
            reply = await ask(scope / str(attempt), solver.role, question, 24, **more)
            if is_right(reply.text, item):
                return True
        return False

    async with townhall.convene("sampled", model=args.model, out=args.out / "sampled") as scope:
        jobs = (
            attempts(scope / item["numbers"], item, number)
            for item, number in zip(items, calls, strict=True)
        )
        return await asyncio.gather(*jobs)


def main():
    args, team = make_parser(__doc__, "game24", items=40).parse_args(), load_template("game24")
    with (args.data / "items.csv").open() as stream:
        items = [{"numbers": row["numbers"]} for row in csv.DictReader(stream)]
    items = random.Random(0).sample(items, len(items))[args.skip :][: args.items]
    (search,) = team.agents[0].strategy
    ours = run_team(vary_team(team, items), args, "tree").tasks()

    def run_random_search(seed):
        strategy = type(search)(**dict(search) | {"evaluate": make_random_evaluator(seed)})
        unused, out = townhall.ScriptedModel(lambda _: ""), args.out / "random"
        return townhall.run(
            vary_team(team, items, strategy=strategy), model=unused, out=out, quiet=True
        )

    others = {
        "random evaluator": np.mean(
            [run_random_search(seed).tasks().score for seed in range(SEEDS)], 0
        )
    }
    compare(ours.score, others)
    thinker = vary_team(team, items, strategy={"use": "chain_of_thought", "max_tokens": 200})
    others = {"chain of thought": run_team(thinker, args, "chain").tasks().score}
    compare(ours.score, others)
    compare(ours.score, {"sampling": asyncio.run(sample_answers(team, items, ours.calls, args))})


if __name__ == "__main__":
    main()
