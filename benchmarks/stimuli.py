"""Check experiments against real preferences: Upworthy's headline tests, and a ranking of candy.

    python benchmarks/stimuli.py headlines FOLDER [--model M] [--replay N] [--full]
    python benchmarks/stimuli.py candy FOLDER [--model M] [--full]

For headlines, FOLDER holds `tests.jsonl` and `pairs.csv`. Every test goes in as the history, and
each pair is scored by the fit that left its test out. The panel is shown N pairs drawn at random.
For candy, FOLDER holds `candy.csv`.
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np

import townhall
from townhall.analysis.scoring import mean_over_questions
from townhall.journal import read_revision
from townhall.studies.experiment.events import PastTestReplayed, PastTestScored


def panel(size):
    return {"population": "us-adults", "columns": ["age", "sex", "education"], "sample": size}


def rows_of(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def show(name, values):
    mean = mean_over_questions(values)
    print(f"{name}: {mean.share:.1%} of {len(values)} ({mean.low:.1%} to {mean.high:.1%})")


def headlines(args):
    table = args.out / "past.csv"
    args.out.mkdir(parents=True, exist_ok=True)
    with table.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["test", "headline", "impressions", "clicks"])
        for test in map(json.loads, (args.folder / "tests.jsonl").read_text("utf-8").splitlines()):
            writer.writerows(
                [test["test_id"], arm["headline"], arm["impressions"], arm["clicks"]]
                for arm in test["arms"]
            )
    pairs = {row["test_id"]: row for row in rows_of(args.folder / "pairs.csv")}
    study = townhall.Experiment(
        people=panel(2),
        design=args.design,
        stimuli=["A Study Of Sleep In Teenagers", "What This Teen Did At 3 A.M. Stunned Her Mom"],
        question={
            "monadic": "Would you click on this headline?",
            "paired": "Which headline would you click on?",
        }[args.design],
        reworded={
            "monadic": "Would you open this story?",
            "paired": "Which story would you open?",
        }[args.design],
        reasons=0,
        history={"file": table, "replay": len(pairs) if args.full else args.replay},
    )
    results = townhall.run(study, model=args.model, out=args.out, seed=args.seed)
    revision = read_revision(args.out)
    past = {event.test: event for event in revision.all(PastTestScored)}
    right, longer = {}, {}
    for test, row in pairs.items():
        won, lost = (row[f"headline_{side}"] for side in ("ab" if row["winner"] == "a" else "ba"))
        assert past[test].best.split() == won.split(), test
        assert past[test].worst.split() == lost.split(), test
        right[test] = (1 + np.sign(past[test].lead)) / 2
        longer[test] = (1 + np.sign(len(won) - len(lost))) / 2
    show("Past tests", list(right.values()))
    show("The longer headline", list(longer.values()))
    show("  difference", [right[test] - longer[test] for test in pairs])
    if seen := {
        event.test: event.lead for event in revision.all(PastTestReplayed) if event.test in pairs
    }:
        show("The panel alone", [(1 + np.sign(lead)) / 2 for lead in seen.values()])
        show("  less past tests", [(1 + np.sign(n)) / 2 - right[t] for t, n in seen.items()])
    print(json.dumps(results.summary["history"], indent=2))


def spearman(first, second):
    return np.corrcoef(np.argsort(np.argsort(first)), np.argsort(np.argsort(second)))[0, 1]


def candy(args):
    rows = rows_of(args.folder / "candy.csv")
    study = townhall.Experiment(
        people=panel(40 if args.full else 4),
        design="maxdiff",
        stimuli={row["competitorname"]: row["competitorname"] for row in rows},
        question="Which candy would you most like to get?",
        reworded="Which candy do you like best?",
        tasks=len(rows) // 4,
        reasons=0,
    )
    scores = townhall.run(study, model=args.model, out=args.out, seed=args.seed).summary["scores"]
    real = np.array([float(row["winpercent"]) for row in rows])
    predicted = np.array([scores[row["competitorname"]]["score"] for row in rows])
    draws = np.random.default_rng(0).integers(len(rows), size=(2000, len(rows)))
    low, high = np.quantile(
        [spearman(real[draw], predicted[draw]) for draw in draws], [0.025, 0.975]
    )
    correlation = spearman(real, predicted)
    print(f"Spearman on {len(rows)} candies: {correlation:.2f} ({low:.2f} to {high:.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["headlines", "candy"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--design", choices=["monadic", "paired"], default="paired")
    parser.add_argument("--replay", type=int, default=50)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    args.out = args.out or Path("runs", f"bench-{args.what}")
    (headlines if args.what == "headlines" else candy)(args)


if __name__ == "__main__":
    main()
