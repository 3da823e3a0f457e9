"""Compare a dataset's variety with that of as many records from one plain prompt.

    python benchmarks/datasets.py [--model M] [--records N] [--only plain|dataset]

Both get the same task, fields, labels and temperature. The plain prompt has no writer, subject or
manner, and nothing is sifted. With --only, the two can be written side by side in two processes;
a run without it then replays both and compares them.
"""

import argparse
import asyncio
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np

import townhall
from townhall.analysis.shares import student_quantile
from townhall.analysis.variety import find_near_duplicates, variety
from townhall.core.model import Message
from townhall.journal import read_revision
from townhall.models.asking import ask_typed
from townhall.records import shapes
from townhall.studies.dataset.report import find_kept_records

SHARES = {"delivery": 0.5, "billing": 0.25, "product quality": 0.25}


def study_of(records):
    return townhall.Dataset(
        people={
            "population": "us-adults",
            "columns": ["age", "sex", "education"],
            "sample": records,
        },
        task="A customer's message to the support desk of a grocery delivery service.",
        records=records,
        fields={
            "category": [*SHARES],
            "message": {"about": "what the customer writes", "words": 30},
        },
        quotas={"category": SHARES},
    )


async def plain(study, args):
    shape, texts = {"message": study.fields["message"]}, []
    labels = [name for name, share in SHARES.items() for _ in range(round(share * args.records))]
    async with townhall.convene("plain", model=args.model, out=args.out / "plain") as scope:
        for number, label in enumerate(labels):
            asked = f"Write this: {study.task}\nCategory: {label}\n{shapes.describe(shape)}"
            request = townhall.Request(messages=(Message("user", asked),))
            reply = await ask_typed(scope / str(number), request, shapes.reply_type_of(shape))
            texts.append(shapes.record_of(reply)["message"])
        return texts, (await scope.embed(texts)).vectors


def dataset(study, args):
    results = townhall.run(study, model=args.model, out=args.out / "dataset")
    lines = (results.folder / "records.jsonl").read_text("utf-8").splitlines()
    records = [json.loads(line) for line in lines]
    valid = sum(
        record.keys() == {"category", "message"}
        and record["category"] in SHARES
        and bool(record["message"].strip())
        for record in records
    )
    print(
        f"{valid} of {args.records} valid:", dict(Counter(record["category"] for record in records))
    )
    print({key: results.summary[key] for key in ("discarded", "doubted")})
    kept = find_kept_records(read_revision(results.folder))
    return [kept_record.fields["message"] for kept_record in kept], [
        kept_record.vector for kept_record in kept
    ]


def measures(texts, vectors):
    """Return each measure of variety, with its jackknife variance over ten random parts."""
    order = random.Random(0).sample(range(len(texts)), len(texts))
    parts = [[index for place, index in enumerate(order) if place % 10 != out] for out in range(10)]
    left = [
        variety([texts[index] for index in part], [vectors[index] for index in part])
        for part in parts
    ]
    whole = vars(variety(texts, vectors))
    return {
        key: (whole[key], 9 * np.var([getattr(partial, key) for partial in left])) for key in whole
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local")
    parser.add_argument("--records", type=int, default=100)
    parser.add_argument("--only", choices=["plain", "dataset"])
    parser.add_argument("--out", type=Path, default=Path("runs/bench-datasets"))
    args = parser.parse_args()
    study, sets = study_of(args.records), {}
    if args.only != "plain":
        sets["dataset"] = dataset(study, args)
    if args.only != "dataset":
        sets["plain"] = asyncio.run(plain(study, args))
    for name, (texts, vectors) in sets.items():
        print(
            f"{name}: {len(find_near_duplicates(texts, vectors))} near-duplicates in {len(texts)}"
        )
    if not args.only:
        ours, theirs = measures(*sets["dataset"]), measures(*sets["plain"])
        for key in ours:
            gap = ours[key][0] - theirs[key][0]
            margin = student_quantile(9) * np.sqrt(ours[key][1] + theirs[key][1])
            print(
                f"{key}: {ours[key][0]:.2f} against {theirs[key][0]:.2f}, a difference of "
                f"{gap:.2f} ({gap - margin:.2f} to {gap + margin:.2f})"
            )


if __name__ == "__main__":
    main()
