"""One owner's long-term memories. It changes only by events, so the journal can rebuild it."""

import base64
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from townhall.analysis.variety import words_of
from townhall.core.events.memory import (
    MemoriesDropped,
    MemoriesReviewed,
    MemoryEvent,
    MemoryKind,
    Recalled,
    Remembered,
)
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


def pack_vector(vector: ArrayLike) -> str:
    """Encode a vector as an event stores it: 16-bit floats in base64."""
    return base64.b64encode(np.asarray(vector, "<f2").tobytes()).decode()


def vector_of(memory: Remembered) -> Matrix:
    """Decode a memory's vector."""
    return np.frombuffer(base64.b64decode(memory.vector), "<f2").astype(np.float32)


def _stems(text: str) -> list[str]:
    return [_ENDING.sub("", word) for word in words_of(text)]


class _Cosines:
    """The vectors of one kind of memory, unpacked once so that one product compares them all."""

    def __init__(self, memories: Iterable[Remembered]) -> None:
        self._memories: list[Remembered] = []
        self._vectors = Vectors("exact")
        for memory in memories:
            self.add(memory)

    def add(self, memory: Remembered) -> None:
        self._memories.append(memory)
        self._vectors.add(vector_of(memory))

    def at_least(self, vector: Matrix, least: float) -> Iterator[Remembered]:
        """Yield the memories whose cosine is `least` or more, closest first, then oldest."""
        if not self._memories:
            return
        cosines = np.vecdot(self._vectors.rows, vector)
        close = np.flatnonzero(cosines >= least)
        for position in close[np.argsort(-cosines[close], kind="stable")]:
            yield self._memories[position]


class Store:
    """One owner's memories, with the indexes that search them."""

    def __init__(self, owner: str, index: IndexName = "auto") -> None:
        self.owner = owner
        self.held: dict[str, Remembered] = {}
        """The current memories, by id, oldest first."""
        self.superseded: dict[str, Remembered] = {}
        """Facts that may be out of date. They are recalled too, but nothing is drawn from them."""
        self.kinds: dict[MemoryKind, dict[str, None]] = defaultdict(dict)
        self.embedders = Counter[str]()
        self.fresh: dict[MemoryKind, list[str]] = {"fact": [], "insight": []}
        """What has yet to be gone over for each."""
        self.clock = 0
        self.version = b""
        """A hash of all that has happened to it."""
        self._index = index
        self._used: dict[str, int] = {}
        self._corrections: dict[str, str] = {}
        self._insights_from: dict[str, dict[str, None]] = defaultdict(dict)
        self._latest: dict[str, Matrix] = {}
        self._reindex()

    def _reindex(self) -> None:
        # Cosines favour short texts already, so a long episode is not marked down again.
        self._vectors, self._keywords = Vectors(self._index), Keywords(length_matters=0)
        self._indexed: list[Remembered] = []
        self._pending = self.everything()
        self._cosines: dict[tuple[MemoryKind, str], _Cosines] = {}
        """By kind and embedder, each made when it is first needed."""

    def everything(self) -> list[Remembered]:
        """Return all that can be recalled, oldest first."""
        memories = *self.held.values(), *self.superseded.values()
        return sorted(memories, key=lambda memory: memory.time)

    def get(self, memory_id: str) -> Remembered | None:
        """Return a current or superseded memory by its id, or None."""
        return self.held.get(memory_id) or self.superseded.get(memory_id)

    def apply(self, event: MemoryEvent) -> None:
        """Change the store as an event says."""
        mark: object
        match event:
            case Remembered() if event.superseded_by:
                self._set_aside(event)
                return
            case Remembered():
                mark = event.id, event.embedder
                self._add(event)
            case Recalled(ids=ids):
                mark = ids
                self._used |= dict.fromkeys(ids, self.clock)
            case MemoriesDropped(ids=ids):
                mark = ids
                self._drop(ids)
                self._drop_orphans()
                if len(self._indexed) > len(self.held) + len(self.superseded):
                    self._reindex()
            case MemoriesReviewed(seeking=mark):
                self.fresh[event.seeking] = []
        self.version = digest(self.version.hex(), event.stored_as, mark)

    def _add(self, memory: Remembered) -> None:
        is_new = memory.id not in self.held
        if older := self.held.get(memory.replaces):
            self._set_aside(replace(older, superseded_by=memory.id))
        self._drop([memory.id])
        self.held[memory.id], self.kinds[memory.kind][memory.id] = memory, None
        self.embedders[memory.embedder] += 1
        self._pending.append(memory)
        self._used[memory.id], self.clock = memory.time, max(self.clock, memory.time + 1)
        self._corrections |= dict.fromkeys(memory.outdates, memory.id)
        if cosines := self._cosines.get((memory.kind, memory.embedder)):
            cosines.add(memory)
        for cited in memory.cites if memory.kind == "insight" else ():
            self._insights_from[cited][memory.id] = None
        if is_new and not memory.carried and memory.kind in ("episode", "fact", "insight"):
            self.fresh["fact" if memory.kind == "episode" else "insight"].append(memory.id)

    def _set_aside(self, fact: Remembered) -> None:
        self._drop([fact.id])
        self.superseded[fact.id], self._used[fact.id] = fact, fact.time
        self._pending.append(fact)

    def _drop_orphans(self) -> None:
        """Drop each superseded fact whose replacement has been dropped."""
        for fact in sorted(self.superseded.values(), key=lambda fact: -fact.time):
            if not self.get(fact.superseded_by):
                self._drop([fact.id])

    def _drop(self, ids: Iterable[str]) -> None:
        for name in ids:
            if self.superseded.pop(name, None):
                del self._used[name]
            if memory := self.held.pop(name, None):
                del self.kinds[memory.kind][name], self._used[name]
                self.embedders -= Counter([memory.embedder])

    def similar(self, memory: Remembered, vector: Matrix, least: float) -> Iterator[Remembered]:
        """Return current memories of its kind with a cosine of `least` or more, closest first."""
        key = memory.kind, memory.embedder
        if key not in self._cosines:
            self._cosines[key] = _Cosines(self.held[name] for name in self.kinds[memory.kind])
        close = self._cosines[key].at_least(vector, least)
        return (other for other in close if self.held.get(other.id) is other)

    def latest_vectors(self, number: int) -> list[Matrix]:
        """Return the vectors of the latest memories, oldest first."""
        latest = [*itertools.islice(reversed(self.held.values()), number)][::-1]
        known = self._latest
        self._latest = {
            memory.vector: known[memory.vector] if memory.vector in known else vector_of(memory)
            for memory in latest
        }
        return [self._latest[memory.vector] for memory in latest]

    def insights_from(self, fact: Remembered) -> list[str]:
        """Return the ids of the current insights that cite a fact."""
        return [name for name in self._insights_from.get(fact.id, ()) if name in self.held]

    def strength(self, memory: Remembered) -> float:
        """Return what a memory's recency and importance add to its score."""
        recency = _HALF_LIFE / (_HALF_LIFE + self.clock - self._used[memory.id])
        return _RECENCY * recency + _IMPORTANCE * memory.importance

    def search(
        self, query: str, vector: Matrix, number: int, wanted: Callable[[Remembered, float], bool]
    ) -> list[Remembered]:
        """Return the best matches first. `wanted` filters them, given each and its cosine."""
        if len(self.embedders) > 1:
            raise ValueError("Vectors of different models must be embedded anew first.")
        if self._indexed and self._indexed[0].embedder not in self.embedders:
            self._reindex()
        for memory in self._pending:
            if self.get(memory.id) is not memory:
                continue
            self._indexed.append(memory)
            self._vectors.add(vector_of(memory))
            self._keywords.add(_stems(memory.about or memory.text))
        self._pending = []
        if not self.held:
            return []
        most = min(_CANDIDATES + number, len(self._indexed))
        keyword_scores = self._keywords.scores(_stems(query))
        matching = np.flatnonzero(keyword_scores >= max(keyword_scores.max() / 4, 1e-9))
        by_words = matching[np.argsort(-keyword_scores[matching], kind="stable")[:most]]
        positions = np.union1d(self._vectors.nearest(vector, most), by_words)
        cosines = self._vectors.rows[positions] @ vector
        relevance = cosines + _WORDS * keyword_scores[positions] / max(keyword_scores.max(), 1e-9)
        scored = []
        for position, cosine, score in zip(positions, cosines, relevance, strict=True):
            memory = self._indexed[position]
            if self.get(memory.id) is memory and wanted(memory, cosine):
                scored.append((score + self.strength(memory), position))
        return [self._indexed[position] for _, position in sorted(scored, reverse=True)[:number]]

    def corrected(self, memories: Sequence[Remembered]) -> list[Remembered]:
        """Add the facts that set any of these right, and put all in the order of time.

        A fact that may be superseded is the exception: it follows the newer one.
        """
        later = (self.held.get(self._corrections.get(memory.id, "")) for memory in memories)
        newest = {memory: self.newest(memory) for memory in (*memories, *filter(None, later))}
        newest |= {fact: fact for fact in newest.values()}
        return sorted(
            newest, key=lambda memory: (newest[memory].time, newest[memory].id, -memory.time)
        )

    def newest(self, memory: Remembered) -> Remembered:
        """Follow a fact to the last of those that superseded it in turn."""
        while (newer := self.get(memory.superseded_by)) and newer.time > memory.time:
            memory = newer
        return memory
