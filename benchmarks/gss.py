"""Time a survey and a focus group of General Social Survey respondents, on a real model.

    python benchmarks/gss.py FOLDER [--model M] [--full]

FOLDER holds `respondents.csv` and `questions.json`. Questions are drawn at random. Give a new
--out to time a run, since an old one is replayed.
"""

import argparse
import json
import random
import time
from pathlib import Path

import numpy as np

import townhall
from townhall.core.events.common import Called
from townhall.journal import read_revision

TRAITS = ["age", "sex", "race", "education", "family_income"]
TRAITS += ["marital_status", "work_status", "area", "party"]
TOPIC = "Would you let a self-driving car take you or your family to the doctor?"


def time_run(study, out, model):
    started = time.monotonic()
    results = townhall.run(study, model=model, out=out)
    print(f"{time.monotonic() - started:.0f} s, {results.summary['missing']} missing")
    return results


def show_reuse(folder, owner):
    """Compare each owner's first call with their later ones."""
    seen, first, later = set(), [], []
    for call in read_revision(folder).all(Called):
        (later if owner(call.path) in seen else first).append(call.usage)
        seen.add(owner(call.path))
    for name, calls in (("first", first), ("later", later)):
        prompt = np.mean([usage.prompt_tokens for usage in calls])
        read = np.mean([usage.prompt_tokens - usage.cached_tokens for usage in calls])
        print(
            f"{len(calls)} {name} calls: read {read:.0f} of {prompt:.0f} prompt tokens on average"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--out", type=Path, default=Path("runs/gss"))
    parser.add_argument("--full", action="store_true", help="200 people and every question")
    parser.add_argument("--only", choices=["survey", "discussion"])
    args = parser.parse_args()
    people = {"file": args.folder / "respondents.csv", "columns": TRAITS}

    if args.only != "discussion":
        questions = json.loads((args.folder / "questions.json").read_bytes())
        questions = questions if args.full else random.Random(0).sample(questions, 5)
        survey = townhall.Survey(
            title="Questions from the General Social Survey",
            people={**people, "weight": "weight", "sample": 200 if args.full else 40},
            questions=[
                {key: question[key] for key in ("id", "text", "options", "ordinal")}
                for question in questions
            ],
            by=["sex", "age"],
            asking="probabilities",
        )
        results = time_run(survey, args.out / "survey", args.model)
        show_reuse(results.folder, lambda path: path[1])

    if args.only != "survey":
        # A smaller sample is the start of a larger one, so these four are among those surveyed.
        group = townhall.Discussion(people={**people, "sample": 4}, topic=TOPIC, rounds=3)
        results = time_run(group, args.out / "discussion", args.model)
        show_reuse(results.folder, lambda path: path[-2])


if __name__ == "__main__":
    main()
