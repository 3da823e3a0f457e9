"""Searching needs faiss only for an index that is asked for by name."""

import sys

import numpy as np
import pytest

import townhall
from townhall.memory.indexes import EXACT_UP_TO, Vectors


@pytest.fixture(autouse=True)
def _without_faiss(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)


def test_the_automatic_index_is_exact_at_any_size():
    rows = np.random.default_rng(0).normal(size=(EXACT_UP_TO + 1, 8)).astype(np.float32)
    vectors = Vectors("auto")
    for row in rows:
        vectors.add(row)
    assert list(vectors.nearest(rows[7], 5)) == list(np.argsort(-(rows @ rows[7]))[:5])


@pytest.mark.parametrize("index", ["lsh", "hnsw", "ivfpq"])
def test_an_index_that_needs_faiss_names_the_command(index):
    with pytest.raises(townhall.InputError, match="pip install faiss-cpu"):
        townhall.Assistant(memory={"index": index})
