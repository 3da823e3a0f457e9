"""Learn from past tests which texts do well, and how far a panel adds to that.

Tests differ in audience and season far more than their texts do, so only the differences within a
test are learned: a ridge regression on meaning, words, spelling and style. Its few constants were
chosen on Upworthy's headline tests, leaving out those that the published figure is measured on.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from townhall.analysis.shares import Array
from townhall.analysis.variety import normalise_vectors, words_of

FOLDS = 10
_RIDGE = 20.0
_MEANING, _WORDS, _SPELLING, _STYLE = 0.4, 0.27, 0.27, 0.06
"""The part that each kind of feature has in the differences between texts."""
_UNEXPLAINED = 0.04
"""The variance of a log rate that no number of viewers takes away."""
_LONGEST = 500
"""Characters of a text that are read for its words and spelling."""

Index = NDArray[np.intp]


def log_rates(successes: ArrayLike, trials: ArrayLike) -> tuple[Array, Array]:
    """Return each text's log rate of success, and the weight that its counts deserve."""
    won = np.asarray(successes, float) + 0.5
    return np.log(won / (np.asarray(trials, float) + 1)), 1 / (1 / won + _UNEXPLAINED)


class RidgeRanker:
    """A ridge regression that scores texts. It holds the features of past texts, then new ones."""

    def __init__(self, texts: Sequence[str], vectors: ArrayLike, tests: ArrayLike) -> None:
        """`tests` numbers each past text's test from 0. Texts beyond it are the new ones."""
        self._tests: Index = np.asarray(tests)
        self._past, self._rows = len(self._tests), len(texts)
        spelt = [" ".join(words_of(text)) for text in texts[: self._past]]
        number_of = {text: number for number, text in enumerate(spelt)}
        self._text = np.array([number_of[text] for text in spelt])
        style = np.array([_style_features(text) for text in texts], float)
        style /= np.where((spread := style[: self._past].std(axis=0)) > 1e-9, spread, np.inf)
        self._dense = np.hstack(
            [self._scale(normalise_vectors(vectors), _MEANING), self._scale(style, _STYLE)]
        )
        words, spelling = (
            self._bag_of_pieces(texts, _words, _WORDS),
            self._bag_of_pieces(texts, _spelling, _SPELLING),
        )
        self._row = np.concatenate([words[0], spelling[0]])
        self._column = np.concatenate([words[1], spelling[1] + int(words[1].max(initial=-1)) + 1])
        self._value = np.concatenate([words[2], spelling[2]])
        self._width = int(self._column.max(initial=-1)) + 1

    def fit(self, results: Array, weights: Array) -> Array:
        """Return a score for every text. A past text of weight 0 is not learned from."""
        weights = weights / weights[weights > 0].mean()

        def gradient_of(scores: Array) -> Array:
            within = weights * self._centre_within_tests(scores[: self._past], weights)
            return self._multiply_transposed(np.pad(within, (0, self._rows - self._past)))

        # Conjugate gradients, which keep time and memory in step with the table's size.
        residual = gradient_of(results)
        beta, direction, tolerance = np.zeros_like(residual), residual, 1e-8 * residual @ residual
        for _ in range(200):
            if (size := residual @ residual) <= tolerance:
                break
            product = gradient_of(self._scores(direction)) + _RIDGE * direction
            step = size / (direction @ product)
            beta, residual = beta + step * direction, residual - step * product
            direction = residual + (residual @ residual) / size * direction
        return self._scores(beta)

    def held_out(self, results: Array, weights: Array, folds: Index) -> Array:
        """Score each past text by a fit to the tests of the other folds. `folds` is by test.

        A text that was tested again is left out there too, or the fit would just remember it.
        """
        scores, fold_of = np.zeros(self._past), folds[self._tests]
        for fold in np.unique(folds):
            out = fold_of == fold
            if (unseen := ~np.isin(self._text, self._text[out])).any():
                scores[out] = self.fit(results, weights * unseen)[: self._past][out]
        return scores

    def _scores(self, beta: Array) -> Array:
        sparse = np.bincount(self._row, self._value * beta[self._column], self._rows)
        scores: Array = sparse + self._dense @ beta[self._width :]
        return scores

    def _multiply_transposed(self, values: Array) -> Array:
        sparse = np.bincount(self._column, self._value * values[self._row], self._width)
        return np.concatenate([sparse, values @ self._dense])

    def _centre_within_tests(self, values: Array, weights: Array) -> Array:
        totals = np.maximum(np.bincount(self._tests, weights), 1e-12)
        centred: Array = values - (np.bincount(self._tests, weights * values) / totals)[self._tests]
        return centred

    def _scale(self, features: Array, part: float) -> Array:
        even = np.ones(self._past)
        spread = sum(
            (self._centre_within_tests(feature, even) ** 2).sum()
            for feature in features[: self._past].T
        )
        return features * self._scale_factor(spread, part)

    def _scale_factor(self, spread: float, part: float) -> float:
        return math.sqrt(part * self._past / spread) if spread > 1e-9 else 0.0

    def _bag_of_pieces(
        self, texts: Sequence[str], split: Callable[[str], Iterable[str]], part: float
    ) -> tuple[Index, Index, Array]:
        """Return the rows, columns and values for the pieces that two or more past texts have."""

        def pieces(text: str) -> list[str]:
            return list(dict.fromkeys(split(text[:_LONGEST].casefold())))

        counts = Counter(piece for text in texts[: self._past] for piece in pieces(text))
        known = {
            piece: number
            for number, piece in enumerate(piece for piece, times in counts.items() if times > 1)
        }
        columns_by_text = [
            np.array([known[piece] for piece in pieces(text) if piece in known], np.intp)
            for text in texts
        ]
        lengths = np.array([len(columns) for columns in columns_by_text])
        row, column = np.repeat(np.arange(len(texts)), lengths), np.concatenate(columns_by_text)
        value, past = 1 / np.sqrt(lengths[row]), row < self._past
        test = self._tests[row[past]]
        _, cell = np.unique(test * len(known) + column[past], return_inverse=True)
        common = np.bincount(cell, value[past] / np.sqrt(np.bincount(self._tests))[test])
        return (
            row,
            column,
            value * self._scale_factor(value[past] @ value[past] - common @ common, part),
        )


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", text)


def _spelling(text: str) -> Iterable[str]:
    text = f" {text} "
    return (
        text[start : start + size] for size in (3, 4, 5) for start in range(len(text) - size + 1)
    )


def _style_features(text: str) -> list[float]:
    lengths = [math.log1p(len(text)), math.log1p(len(text.split()))]
    marks = [bool(re.search(mark, text)) for mark in (r"\?", "!", r"\d", r"\b[A-Z]{3,}\b")]
    return [*lengths, len(re.findall(r"[.?!]\s", text)), *marks]


@dataclass(frozen=True)
class Blend:
    """The weights that turn the history's and the panel's leads into log-odds of winning."""

    history: float
    panel: float
    held_out: Array
    """For each replayed test, the log-odds for its true winner by weights fitted to the others."""


def blend(leads: ArrayLike, replayed: ArrayLike, panel: ArrayLike) -> Blend:
    """Weigh the history and the panel by how well each foretold the past. Neither goes below 0.

    `leads` are the history's for every test's winner. `replayed` are those for the tests that the
    panel saw, and `panel` its own for them. The panel starts from no say, and must earn any.
    """
    leads, replayed, panel = (np.asarray(values, float) for values in (leads, replayed, panel))
    grid = np.linspace(0, 4, 201)
    scales = grid / (_root_mean_square(leads) or np.inf)
    fits = -np.logaddexp(0, -np.outer(leads, scales)).sum(axis=0) - grid**2 / 2
    history = float(scales[fits.argmax()])
    scales = grid / (_root_mean_square(panel) or np.inf)
    log_likelihoods = -np.logaddexp(0, -(history * replayed[:, None] + np.outer(panel, scales)))
    fits = log_likelihoods.sum(axis=0) - 2 * grid**2
    held_out = history * replayed + scales[(fits - log_likelihoods).argmax(axis=1)] * panel
    return Blend(history, float(scales[fits.argmax()]), held_out)


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt((values**2).mean())) if len(values) else 0.0
