"""Rank texts by the rare words that they share with a query (BM25)."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from townhall.analysis.shares import Array

_K1 = 1.2


class Keywords:
    def __init__(self, length_matters: float = 0.75) -> None:
        """Take how far a long text is marked down, from 0 to 1. This and `_K1` are the usual."""
        self._b = length_matters
        self._having: dict[str, array[int]] = defaultdict(lambda: array("i"))
        """For each word, pairs of a text's position and the times that it has the word."""
        self._lengths = array("i")
        self._total = 0

    def add(self, words: Iterable[str]) -> None:
        counts = Counter(words)
        for word, times in counts.items():
            self._having[word].extend((len(self._lengths), times))
        self._lengths.append(counts.total())
        self._total += counts.total()

    def scores(self, words: Iterable[str]) -> Array:
        scores, lengths = np.zeros(len(self._lengths)), np.asarray(self._lengths)
        usual = max(self._total / max(len(lengths), 1), 1)
        for word in dict.fromkeys(it for it in words if it in self._having):
            at, times = np.asarray(self._having[word]).reshape(-1, 2).T
            rarity = math.log(1 + (len(scores) - len(at) + 0.5) / (len(at) + 0.5))
            length = 1 - self._b + self._b * lengths[at] / usual
            scores[at] += rarity * times / (times + _K1 * length)
        return scores
