"""Rank texts by the rare words that they share with a query (BM25)."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from townhall.analysis.shares import Array

_K1 = 1.2


class Keywords:
    """A BM25 index of texts, each given as its words."""

    def __init__(self, length_matters: float = 0.75) -> None:
        """`length_matters` is BM25's b: how far a long text is marked down, from 0 to 1."""
        self._b = length_matters
        self._postings: dict[str, array[int]] = defaultdict(lambda: array("i"))
        """For each word, pairs of a text's position and the times that it has the word."""
        self._lengths = array("i")
        self._total = 0

    def add(self, words: Iterable[str]) -> None:
        """Add a text to the index."""
        counts = Counter(words)
        for word, times in counts.items():
            self._postings[word].extend((len(self._lengths), times))
        self._lengths.append(counts.total())
        self._total += counts.total()

    def scores(self, words: Iterable[str]) -> Array:
        """Return each text's score for a query's words, in the order that they were added."""
        scores, lengths = np.zeros(len(self._lengths)), np.asarray(self._lengths)
        mean_length = max(self._total / max(len(lengths), 1), 1)
        for word in dict.fromkeys(word for word in words if word in self._postings):
            positions, counts = np.asarray(self._postings[word]).reshape(-1, 2).T
            rarity = math.log(1 + (len(scores) - len(positions) + 0.5) / (len(positions) + 0.5))
            length = 1 - self._b + self._b * lengths[positions] / mean_length
            scores[positions] += rarity * counts / (counts + _K1 * length)
        return scores
