"""Measure every index on real sentence embeddings, and recall from a memory of that size.

    python benchmarks/indexes.py SENTENCES [--size 100000]

SENTENCES is a text file with one on each line. Another 500 of them are the queries.
"""

import random
import time
from pathlib import Path

import numpy as np
from tasksets import parser_for

from townhall.core.events.memory import Remembered
from townhall.memory.indexes import INDEXES, Vectors
from townhall.memory.store import Store, packed
from townhall.models.embedded.embedder import Embedder

QUERIES = 500


def embedded(file, size, out):
    """Give sentences drawn at random and their vectors, which are kept for the next time."""
    lines = sorted(set(file.read_text("utf-8").splitlines()))
    lines = random.Random(0).sample(lines, len(lines))[: size + QUERIES]
    if not (cache := out / f"{file.stem}-{len(lines)}.npy").exists():
        embedder = Embedder(1)
        out.mkdir(parents=True, exist_ok=True)
        np.save(cache, [np.float32(embedder.embed([it]).vectors[0]) for it in lines])
    return lines, np.load(cache)


def unrelated(lines, vectors):
    for at, (text, vector) in enumerate(zip(lines, vectors, strict=True)):
        more = {"embedder": "all-MiniLM-L6-v2", "vector": packed(vector), "carried": True}
        yield Remembered(owner="", id=str(at), kind="episode", text=text, time=at, **more)


def timed(work, *args):
    start = time.process_time()
    return work(*args), time.process_time() - start


def main():
    parser = parser_for(__doc__, "indexes", data=False)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    args = parser.parse_args()
    lines, vectors = embedded(args.sentences, args.size, args.out)
    rows, queries = vectors[:-QUERIES], vectors[-QUERIES:]
    truth = [set(np.argsort(-(rows @ it))[:10]) for it in queries]
    for name in ("auto", "exact", *INDEXES):
        index = Vectors(name)
        for row in rows:
            index.add(row)
        _, build = timed(index.nearest, queries[0], 10)
        found, took = zip(*(timed(index.nearest, it, 10) for it in queries), strict=True)
        hits = np.array([len(a.intersection(b)) / 10 for a, b in zip(truth, found, strict=True)])
        recall = f"{hits.mean():.3f} ± {1.96 * hits.std(ddof=1) / QUERIES**0.5:.3f}"
        print(f"{name}: recall@10 {recall}; {QUERIES / sum(took):.0f} a second; {build:.1f} s")

    store = Store("")
    for memory in unrelated(lines[:-QUERIES], rows):
        store.apply(memory)
    asked = zip(lines[-QUERIES:], queries, strict=True)
    first, *took = (timed(store.search, *it, 5, lambda *_: True)[1] for it in asked)
    usual, slow = 1000 * np.quantile(took, [0.5, 0.95])
    print(f"Whole recall: {usual:.1f} ms, 95% under {slow:.1f} ms, after {first:.1f} s of building")


if __name__ == "__main__":
    main()
