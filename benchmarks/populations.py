"""How closely `us-adults` follows its source, and how long drawing takes. No model is called.

    python -m benchmarks.populations FOLDER [--seeds 20] [--size 10000]

FOLDER holds the source's `people.csv` and its `marginals.csv`. Cramér's V is compared for every
pair of traits, with age both in years and in groups, and with blanks both counted and left out.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

AGE_GROUPS = {"18-29": 18, "30-44": 30, "45-64": 45, "65+": 65}


def load(file):
    people = pd.read_csv(file, dtype=str, keep_default_na=False).drop(columns="id")
    weights = people.pop("weight").astype(float) if "weight" in people else np.ones(len(people))
    edges = [*AGE_GROUPS.values(), 200]
    groups = pd.cut(people["age"].astype(int), edges, right=False, labels=list(AGE_GROUPS))
    return people.assign(age_group=groups.astype(str)), np.asarray(weights)


def associations(people, weights):
    """Return Cramér's V for every pair of traits."""
    codes = {trait: pd.factorize(people[trait])[0] for trait in people}
    filled = {trait: (people[trait] != "").to_numpy() for trait in people}
    strengths = {}
    for a, b in itertools.combinations(sorted(people), 2):
        for blanks, kept in (("with blanks", 1), ("without blanks", filled[a] & filled[b])):
            table = np.zeros((codes[a].max() + 1, codes[b].max() + 1))
            np.add.at(table, (codes[a], codes[b]), weights * kept)
            table = table[table.any(axis=1)][:, table.any(axis=0)] / table.sum()
            apart = np.outer(table.sum(axis=1), table.sum(axis=0))
            freedom = max(min(table.shape) - 1, 1)
            strengths[a, b, blanks] = np.sqrt(((table - apart) ** 2 / apart).sum() / freedom)
    return pd.Series(strengths)


def marginal_gaps(people, marginals):
    shares = {t: people[t][people[t] != ""].value_counts(normalize=True) for t in people}
    gaps = {(t, v): abs(shares[t].get(v, 0) - float(s)) for t, v, s in marginals.to_numpy()}
    return 100 * pd.Series(gaps)


def impossible(people, source):
    regions = dict(zip(source["state"], source["region"], strict=True))
    job = people[["full_or_part_time", "occupation", "industry"]] != ""
    return int(
        (people["state"].map(regions) != people["region"]).sum()
        + job.ne(people["employment"] == "Employed", axis=0).any(axis=1).sum()
        + ((people["household_size"] == "1") & (people["children_in_household"] == "Yes")).sum()
    )


def time_drawing(size, seed, file):
    """Time the whole command, from the start of Python to the saved file."""
    arguments = ["people", "us-adults", "--sample", size, "--seed", seed, "--save", file]
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    command = [sys.executable, "-m", "townhall", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - started, sum(after[:2]) - sum(before[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--size", type=int, default=10_000)
    args = parser.parse_args()
    source, weights = load(args.folder / "people.csv")
    marginals = pd.read_csv(args.folder / "marginals.csv", dtype=str)
    real, rows = associations(source, weights), []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(args.seeds):
            seconds, cpu = time_drawing(args.size, seed, file := Path(scratch, "people.csv"))
            people, even = load(file)
            gaps, misses = marginal_gaps(people, marginals), abs(associations(people, even) - real)
            odd = impossible(people, source)
            rows.append((gaps.max(), misses.max(), misses.mean(), odd, seconds, cpu))
            print(f"Seed {seed}: furthest are {gaps.idxmax()} and {misses.idxmax()}")
    names = ["marginal, points", "V, worst pair", "V, mean", "impossible", "seconds", "CPU seconds"]
    print(f"\n{len(marginals)} marginals and {len(real) // 2} pairs; over {args.seeds} seeds:")
    print(pd.DataFrame(rows, columns=names).agg(["median", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
