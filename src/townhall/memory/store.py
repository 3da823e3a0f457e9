"""One owner's long-term memories. It changes only by events, so the journal can rebuild it."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from townhall.analysis.variety import words_of
from townhall.core.events import Faded, Minding, Pondered, Recalled, Remembered, Sort
from townhall.core.text import digest
from townhall.memory.indexes import IndexName, Matrix, Vectors
from townhall.memory.keywords import Keywords

_CANDIDATES = 100
"""By meaning, and as many again by words."""
_WORDS, _RECENCY, _IMPORTANCE = 0.6, 0.05, 0.1
"""What each can add to the cosine."""
_HALF_LIFE = 500
"""In memories formed since one was last recalled. There may be no clock to go by."""
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|e?s|e|ly)$")


def packed(vector: ArrayLike) -> str:
    return base64.b64encode(np.asarray(vector, "<f2").tobytes()).decode()


def vector_of(memory: Remembered) -> Matrix:
    return np.frombuffer(base64.b64decode(memory.vector), "<f2").astype(np.float32)


def _stems(text: str) -> list[str]:
    return [_ENDING.sub("", word) for word in words_of(text)]


class Store:
    def __init__(self, owner: str, index: IndexName = "auto") -> None:
        self.owner = owner
        self.held: dict[str, Remembered] = {}
        """All that can be recalled, by id, oldest first."""
        self.kinds: dict[Sort, dict[str, None]] = defaultdict(dict)
        self.embedders = Counter[str]()
        self.fresh: dict[Sort, list[str]] = {"fact": [], "insight": []}
        """What has yet to be gone over for each."""
        self.clock = 0
        self.version = b""
        """A hash of all that has happened to it."""
        self._index = index
        self._used: dict[str, int] = {}
        self._corrections: dict[str, str] = {}
        self._reindex()

    def _reindex(self) -> None:
        # Cosines favour short texts already, so a long episode is not marked down again.
        self._vectors, self._keywords = Vectors(self._index), Keywords(length_matters=0)
        self._indexed: list[Remembered] = []
        self._pending = list(self.held.values())

    def apply(self, event: Minding) -> None:
        mark: object
        match event:
            case Remembered():
                mark = event.id, event.embedder
                self._add(event)
            case Recalled(ids=ids):
                mark = ids
                self._used |= dict.fromkeys(ids, self.clock)
            case Faded(ids=ids):
                mark = ids
                self._drop(ids)
                if len(self._indexed) > len(self.held):
                    self._reindex()
            case Pondered(seeking=mark):
                self.fresh[event.seeking] = []
        self.version = digest(self.version.hex(), type(event).__name__, mark)

    def _add(self, it: Remembered) -> None:
        is_new = it.id not in self.held
        self._drop([it.id, it.replaces])
        self.held[it.id], self.kinds[it.kind][it.id] = it, None
        self.embedders[it.embedder] += 1
        self._pending.append(it)
        self._used[it.id], self.clock = it.time, max(self.clock, it.time + 1)
        self._corrections |= dict.fromkeys(it.outdates, it.id)
        if is_new and not it.carried and it.kind in ("episode", "fact", "insight"):
            self.fresh["fact" if it.kind == "episode" else "insight"].append(it.id)

    def _drop(self, ids: Iterable[str]) -> None:
        for name in ids:
            if it := self.held.pop(name, None):
                del self.kinds[it.kind][name], self._used[name]
                self.embedders -= Counter([it.embedder])

    def strength(self, it: Remembered) -> float:
        recency = _HALF_LIFE / (_HALF_LIFE + self.clock - self._used[it.id])
        return _RECENCY * recency + _IMPORTANCE * it.importance

    def search(
        self, query: str, vector: Matrix, number: int, wanted: Callable[[Remembered, float], bool]
    ) -> list[Remembered]:
        """Give the best first. `wanted` is told of each candidate and its cosine."""
        if len(self.embedders) > 1:
            raise ValueError("Vectors of different models must be embedded anew first.")
        if self._indexed and self._indexed[0].embedder not in self.embedders:
            self._reindex()
        for it in (it for it in self._pending if self.held.get(it.id) is it):
            self._indexed.append(it)
            self._vectors.add(vector_of(it))
            self._keywords.add(_stems(it.about or it.text))
        self._pending = []
        if not self.held:
            return []
        most, words = (
            min(_CANDIDATES + number, len(self._indexed)),
            self._keywords.scores(_stems(query)),
        )
        matching = np.flatnonzero(words >= max(words.max() / 4, 1e-9))
        by_words = matching[np.argsort(-words[matching], kind="stable")[:most]]
        positions = np.union1d(self._vectors.nearest(vector, most), by_words)
        cosines = self._vectors.rows[positions] @ vector
        relevance = cosines + _WORDS * words[positions] / max(words.max(), 1e-9)
        scored = [
            (score + self.strength(it), at)
            for at, cosine, score in zip(positions, cosines, relevance, strict=True)
            if self.held.get((it := self._indexed[at]).id) is it and wanted(it, cosine)
        ]
        return [self._indexed[at] for _, at in sorted(scored, reverse=True)[:number]]

    def corrected(self, memories: Sequence[Remembered]) -> list[Remembered]:
        """Add the facts that set any of these right, and put all in the order of time."""
        later = (self.held.get(self._corrections.get(it.id, "")) for it in memories)
        return sorted({*memories, *filter(None, later)}, key=lambda it: it.time)
