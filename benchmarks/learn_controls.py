"""Whether `hindsight` and `distill` do more than plain tuning on the same data.

    python benchmarks/learn_controls.py [hindsight] [distill] [--model local:mini] [--full]

`hindsight` is on slogans that must name the product, use a given word and be at most six words
long. A function scores each by the share of these three that it does. No product is on both sides.
"""

import random
import re

from tasksets import make_parser

import townhall

PRODUCTS = """
bicycle blanket candle cheese coffee garden guitar hammer helmet honey jacket kettle ladder lamp
mattress mirror notebook piano pillow shampoo soap sofa soup tea tent toaster towel umbrella wallet
watch yoghurt bread camera carpet chair desk juice oven pencil scarf
"""
WORDS = """
always bold bright calm clever daily dream easy fresh friend gentle happy home honest light magic
morning proud pure quiet simple smile strong summer today true warm wild winter wonder
"""


def rules_kept(answer, task):
    words = re.findall(r"[a-z']+", answer.lower())
    named = any(word.startswith(task["topic"]) for word in words)
    return (named + (task["word"] in words) + (0 < len(words) <= 6)) / 3


def slogans(each):
    rng = random.Random(0)
    tasks = [
        {"topic": product, "word": word}
        for product in PRODUCTS.split()
        for word in rng.sample(WORDS.split(), each)
    ]
    return townhall.Team(
        title="Slogans",
        agents=[townhall.Assistant(role="You write slogans.", temperature=0, max_tokens=60)],
        tasks=tasks,
        prompt='Write a slogan of at most six words, with the words "{topic}" and "{word}" in it.',
        score=rules_kept,
    )


def main():
    parser = make_parser(__doc__, "learn-controls", data=False)
    parser.set_defaults(model="local:mini")
    parser.add_argument("recipes", nargs="*", default=["hindsight", "distill"])
    parser.add_argument("--full", action="store_true", help="200 slogans for 120, 120 steps for 50")
    args = parser.parse_args()
    for recipe in args.recipes:
        source = slogans(5 if args.full else 3) if recipe == "hindsight" else None
        steps = None if source or args.full else 50
        results = townhall.learn(
            recipe, source, steps=steps, plain=True, model=args.model, out=args.out / recipe
        )
        print(results, results.summary["scores"], sep="\n")


if __name__ == "__main__":
    main()
