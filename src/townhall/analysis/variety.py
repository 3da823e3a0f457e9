"""How alike texts are, by their words and by their embeddings.

Datasets and proposals are sifted with these measures, and an experiment's forecast uses them.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from townhall.analysis.shares import Array

SAME_MEANING = 0.92
"""The cosine at or above which two texts say the same thing."""
_SAME_WORDS = 0.6
"""The share of their three-word phrases above which one text is a copy of the other."""
_BLOCK = 512
_TEXTS_PER_CHUNK = 100


@dataclass(frozen=True)
class Variety:
    """Three measures of how much some texts differ from each other."""

    distinct: float
    """How many wholly unrelated texts would be as varied: Friedman and Dieng's Vendi score."""
    nearest: float
    """The mean cosine of a text to the one most like it."""
    fresh: float
    """The share of two-word phrases that are not repeats, within each hundred texts."""


def normalise_vectors(vectors: ArrayLike) -> Array:
    """Return vectors scaled to a length of 1."""
    rows = np.asarray(vectors, float)
    scaled: Array = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)
    return scaled


def words_of(text: str) -> list[str]:
    """Return a text's words in lower case.

    Scripts with no spaces count each character as a word.
    """
    return re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", text.casefold())


def phrases_of(text: str, length: int) -> list[tuple[str, ...]]:
    """Return every run of `length` words in a text."""
    words = words_of(text)
    return list(zip(*(words[start:] for start in range(length)), strict=False))


def find_near_duplicates(
    texts: Sequence[str], vectors: ArrayLike, threshold: float = SAME_MEANING, keep_first: int = 0
) -> list[int]:
    """Return the positions of the texts that nearly repeat an earlier one which is kept.

    A cosine at or above `threshold` makes a repeat. The first `keep_first` texts are always kept.
    """
    rows, kept = normalise_vectors(vectors).astype(np.float32), np.ones(len(texts), bool)
    phrases = [set(phrases_of(text, 3)) for text in texts]
    for start in range(keep_first, len(texts), _BLOCK):
        block = rows[start : start + _BLOCK] @ rows[: start + _BLOCK].T
        for position, cosines in enumerate(block, start):
            if position:
                cosines = np.where(kept[:position], cosines[:position], -1)
                # A copy with a few words changed is among the nearest in meaning too.
                near = np.argpartition(-cosines, min(position - 1, 5))[:5]
                copied = any(
                    kept[other] and _is_copy(phrases[position], phrases[other]) for other in near
                )
                kept[position] = cosines.max() < threshold and not copied
    return [int(position) for position in np.flatnonzero(~kept)]


def _is_copy(first: set[tuple[str, ...]], second: set[tuple[str, ...]]) -> bool:
    return len(first & second) > _SAME_WORDS * max(len(first), len(second))


def nearest_cosines(vectors: ArrayLike, groups: ArrayLike) -> Array:
    """Return each text's cosine to the most alike in another group.

    `groups` labels each text. Texts with the same label are not compared.
    """
    rows, group = normalise_vectors(vectors).astype(np.float32), np.asarray(groups)
    nearest = []
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        nearest.append(np.where(group[block, None] == group, -1, rows[block] @ rows.T).max(axis=1))
    return np.concatenate(nearest).astype(float)


def variety(texts: Sequence[str], vectors: ArrayLike) -> Variety:
    """Measure how varied two or more texts are."""
    rows = normalise_vectors(vectors)
    gram = rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows
    shares = np.linalg.eigvalsh(gram / len(rows))
    shares = shares[shares > 1e-12]
    counts = [
        Counter(
            phrase
            for text in texts[start : start + _TEXTS_PER_CHUNK]
            for phrase in phrases_of(text, 2)
        )
        for start in range(0, len(texts), _TEXTS_PER_CHUNK)
    ]
    return Variety(
        distinct=float(np.exp(-(shares * np.log(shares)).sum())),
        nearest=float(nearest_cosines(rows, range(len(rows))).mean()),
        fresh=sum(map(len, counts)) / max(sum(count.total() for count in counts), 1),
    )
