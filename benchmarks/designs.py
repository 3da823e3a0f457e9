"""Check each design's intervals on scripted people whose preferences are known.

    python benchmarks/designs.py [--seeds N] [--null-seeds N]

Every seed is a whole run. People favour the first place, and each gives one sampled answer, as a
server with no probabilities does. It proves the designs and the statistics, and nothing of a model.
"""

import argparse
import math
import random
import re
import tempfile
from pathlib import Path

import numpy as np

import townhall
from townhall.reporting import outputs

WORTHS = {"a": 1.2, "b": 0.5, "c": 0.0, "d": -0.2, "e": -0.6, "f": -0.9}
ATTRIBUTES = {"brand": {"x": 0.6, "y": -0.6}, "price": {"$1": 0.9, "$2": 0.1, "$3": -1.0}}
PRICES = {"$2": 0.8, "$4": 0.6, "$6": 0.4, "$9": 0.1}
"""The share who would pay each, where what people would pay is spread evenly from 0 to 10."""


def picker(worth_of):
    def script(request):
        sign = -1 if "least" in request.text or "worst" in request.text else 1
        odds = [
            math.exp(sign * worth_of(option) + (0.5 if position == 0 else 0))
            for position, option in enumerate(request.options)
        ]
        return random.Random(request.seed).choices(request.options, odds)[0]

    return script


def buyer(request):
    most, price = (
        float(re.search(pattern, request.text)[1]) for pattern in (r"most: (.+)", r"\$(\d+)")
    )
    return "Yes" if most >= price else "No"


def summary(script, seed, size, **settings):
    rng = random.Random(seed)
    people = [{"most": round(rng.uniform(0, 10), 3)} for _ in range(size)]
    study = townhall.Experiment(people=people, reasons=0, **settings)
    with tempfile.TemporaryDirectory() as folder:
        model = townhall.ScriptedModel(script)
        return townhall.run(study, model=model, out=Path(folder), seed=seed, quiet=True).summary


def maxdiff(seed):
    scores = summary(picker(WORTHS.get), seed, 20, design="maxdiff", stimuli={k: k for k in WORTHS})
    return [(scores["scores"][name], worth) for name, worth in WORTHS.items()]


def conjoint(seed):
    def worth_of(option):
        parts = (part.split(": ") for part in option.split(", "))
        return sum(ATTRIBUTES[name][level] for name, level in parts)

    levels = {name: list(worths) for name, worths in ATTRIBUTES.items()}
    estimates = summary(picker(worth_of), seed, 20, attributes=levels)["attributes"]
    return [
        (estimates[name]["scores"][level], worth)
        for name, worths in ATTRIBUTES.items()
        for level, worth in worths.items()
    ]


def price(seed):
    scores = summary(buyer, seed, 40, product="Tea", prices=list(PRICES))["scores"]
    return [(scores[name]["buy"], share) for name, share in PRICES.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--null-seeds", type=int, default=500)
    args = parser.parse_args()
    outputs.to_svg = lambda chart: ""  # Drawing would take most of the time.
    for design in (maxdiff, conjoint, price):
        pairs = [pair for seed in range(args.seeds) for pair in design(seed)]
        inside = np.mean([estimate["low"] <= true <= estimate["high"] for estimate, true in pairs])
        print(f"{design.__name__}: {inside:.1%} of {len(pairs):,} intervals hold the truth")
    for design in ("monadic", "paired"):
        for size in (6, 30):
            # A script names an option by its text, so these differ in a mark that it ignores.
            same = {"stimuli": ["Buy tea.", "Buy tea!"], "design": design}
            seeds = range(args.null_seeds)
            won = sum(
                bool(summary(picker(lambda _: 0), seed, size, **same)["winner"]) for seed in seeds
            )
            print(f"Two equal ads, {design}, {size} people: a winner in {won} of {len(seeds)}")


if __name__ == "__main__":
    main()
