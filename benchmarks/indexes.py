"""Measure every index on real sentence embeddings, and recall from a memory of that size.

    python benchmarks/indexes.py SENTENCES [--size 100000]

SENTENCES is a text file with one on each line. Another 500 of them are the queries.
"""

import random
import time
from pathlib import Path

import numpy as np
from tasksets import make_parser

from townhall.core.events.memory import Remembered
from townhall.memory.indexes import INDEXES, Vectors
from townhall.memory.store import Store, pack_vector
from townhall.models.embedded.embedder import Embedder

QUERIES = 500


def embed_sentences(file, size, out):
    """Return sentences drawn at random and their vectors, which are cached for the next run."""
    lines = sorted(set(file.read_text("utf-8").splitlines()))
    lines = random.Random(0).sample(lines, len(lines))[: size + QUERIES]
    if not (cache := out / f"{file.stem}-{len(lines)}.npy").exists():
        embedder = Embedder(1)
        out.mkdir(parents=True, exist_ok=True)
        np.save(cache, [np.float32(embedder.embed([line]).vectors[0]) for line in lines])
    return lines, np.load(cache)


def make_distractors(lines, vectors):
    """Yield a memory for each sentence, to fill a store with."""
    for index, (text, vector) in enumerate(zip(lines, vectors, strict=True)):
        more = {"embedder": "all-MiniLM-L6-v2", "vector": pack_vector(vector), "carried": True}
        yield Remembered(owner="", id=str(index), kind="episode", text=text, time=index, **more)


def time_call(work, *args):
    start = time.process_time()
    return work(*args), time.process_time() - start


def main():
    parser = make_parser(__doc__, "indexes", data=False)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    args = parser.parse_args()
    lines, vectors = embed_sentences(args.sentences, args.size, args.out)
    rows, queries = vectors[:-QUERIES], vectors[-QUERIES:]
    truth = [set(np.argsort(-(rows @ query))[:10]) for query in queries]
    for name in ("auto", "exact", *INDEXES):
        index = Vectors(name)
        for row in rows:
            index.add(row)
        _, build = time_call(index.nearest, queries[0], 10)
        nearest, took = zip(
            *(time_call(index.nearest, query, 10) for query in queries), strict=True
        )
        hits = np.array([len(a.intersection(b)) / 10 for a, b in zip(truth, nearest, strict=True)])
        recall = f"{hits.mean():.3f} ± {1.96 * hits.std(ddof=1) / QUERIES**0.5:.3f}"
        print(f"{name}: recall@10 {recall}; {QUERIES / sum(took):.0f} a second; {build:.1f} s")

    store = Store("")
    for memory in make_distractors(lines[:-QUERIES], rows):
        store.apply(memory)
    asked = zip(lines[-QUERIES:], queries, strict=True)
    first, *took = (time_call(store.search, *query, 5, lambda *_: True)[1] for query in asked)
    usual, slow = 1000 * np.quantile(took, [0.5, 0.95])
    print(f"Whole recall: {usual:.1f} ms, 95% under {slow:.1f} ms, after {first:.1f} s of building")


if __name__ == "__main__":
    main()
