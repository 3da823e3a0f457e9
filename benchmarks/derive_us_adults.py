"""Derive the figures behind the `us-adults` population from survey records.

    python -m benchmarks.derive_us_adults FOLDER

FOLDER holds `people.csv`: adults of the 2016 Current Population Survey and American Time Use
Survey, with a `weight` and the columns in `ORDER`. Each trait is regressed on all those before
it (multinomial logit, weighted), which reproduces every two-way table. Only the coefficients and
the marginal shares are written, and no record can be read back from them.
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd

from townhall.people import builtin

ORDER = [
    *("age band", "age", "sex", "region", "state", "race", "hispanic", "born_in_us", "education"),
    *("marital_status", "household_size", "children_in_household", "employment"),
    *("full_or_part_time", "occupation", "industry", "family_income", "home"),
]
AGE_BANDS = [18, 20, 22, 25, *range(30, 90, 5), 200]
FEW = 5
"""A trait with more values than this depends on the band of age, and not on the year."""
NEVER_UNLESS_SEEN = {
    "age": "age band",
    "state": "region",
    **dict.fromkeys(("full_or_part_time", "occupation", "industry"), "employment"),
    "children_in_household": "household_size",
}
"""Where a pair that nobody has is impossible. Elsewhere it is taken to be merely rare."""
TOO_YOUNG = {"Master's degree": 22, "Professional degree": 25, "Doctoral degree": 25}
TOO_YOUNG |= {"Bachelor's degree": 20, "Widowed": 22, "Divorced": 20}
SYNTHETIC = 100_000
RIDGE = 0.1
"""In respondents. Enough to keep the odds finite, and too little to weaken an association."""


def load(folder):
    people = pd.read_csv(folder / "people.csv", dtype=str, keep_default_na=False)
    bands = pd.cut(people["age"].astype(int), AGE_BANDS, right=False, labels=AGE_BANDS[:-1])
    return people.assign(
        **{"age band": bands.astype(str), "weight": people["weight"].astype(float)}
    )


def fit(predictors, chosen, weights, barred):
    """Maximise the penalised likelihood with Adam. `barred` marks the impossible pairs."""
    odds = np.zeros(barred.shape, np.float32)
    mean, square = np.zeros_like(odds), np.zeros_like(odds)
    offset, steps = predictors @ (barred * np.float32(-50)), 800
    penalty = np.full((len(odds), 1), RIDGE, np.float32)
    penalty[0] = 0  # The intercepts are free, so the marginals come out right.
    for step in range(1, steps + 1):
        logits = predictors @ odds + offset
        shares = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
        shares /= shares.sum(axis=1, keepdims=True)
        slope = predictors.T @ ((shares - chosen) * weights[:, None]) + penalty * odds
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        odds -= 0.1 * (1 - step / steps) * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-3)
    return odds


def softmax(logits):
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def refine(odds, made, tables):
    """Scale the odds until synthetic people have the real two-way tables, and return their shares.

    The fit is exact for the real people, whose earlier traits go together a little differently.
    """
    edges = np.cumsum([1, *map(len, tables)])
    blocks = [odds[start:stop] for start, stop in itertools.pairwise(edges)]
    logits = np.tile(odds[0], (SYNTHETIC, 1)) + sum(b[c] for b, c in zip(blocks, made, strict=True))
    for block, codes, real in list(zip(blocks, made, tables, strict=True)) * 4:
        held = np.stack([np.bincount(codes, s, len(real)) for s in softmax(logits).T], axis=1)
        held *= real.sum(axis=1, keepdims=True) / held.sum(axis=1, keepdims=True)
        step = np.log((real + RIDGE) / (held + RIDGE))
        block += step
        logits += step[codes]
    return softmax(logits)


def derive(people):
    weights = people["weight"].to_numpy(np.float32)
    values = {trait: sorted(set(people[trait]), key=builtin.in_order) for trait in ORDER}
    flags = {t: np.equal.outer(people[t].to_numpy(str), values[t]).astype("f4") for t in ORDER}
    figures, made, rng = {}, {}, np.random.default_rng(0)
    for position, trait in enumerate(ORDER):
        parents = [p for p in ORDER[:position] if p != "age" or len(values[trait]) <= FEW]
        barred = [np.zeros((1, len(values[trait])), bool)]
        for parent in parents:
            unseen = flags[parent].T @ flags[trait] == 0
            barred.append(unseen & (NEVER_UNLESS_SEEN.get(trait) == parent))
            if parent == "age band":
                least = [TOO_YOUNG.get(value, 0) for value in values[trait]]
                barred[-1] |= np.less.outer(list(map(int, values[parent])), least)
        predictors = np.hstack([np.ones((len(people), 1), "f4"), *(flags[p] for p in parents)])
        barred = np.vstack(barred)
        odds = np.where(barred, -np.inf, fit(predictors, flags[trait], weights, barred))
        tables = [(flags[parent].T * weights) @ flags[trait] for parent in parents]
        running = refine(odds, [made[parent] for parent in parents], tables).cumsum(axis=1)
        made[trait] = (running < rng.random((SYNTHETIC, 1)) * running[:, -1:]).sum(axis=1)
        odds = np.round(np.where(barred, 0, odds) * builtin.SCALE).astype(int)
        figures[trait] = {
            "values": values[trait],
            "shares": [round(float(s), 4) for s in weights @ flags[trait] / weights.sum()],
            "given": parents,
            "odds": [" ".join(row) for row in np.where(barred, builtin.NEVER, odds.astype(str))],
        }
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    figures = derive(load(parser.parse_args().folder))
    lines = (f"{json.dumps(t)}:{json.dumps(f, separators=(',', ':'))}" for t, f in figures.items())
    target = Path(builtin.__file__).with_name("us-adults.json")
    target.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    print(f"Wrote {target.name}: {target.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
