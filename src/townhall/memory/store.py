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
from townhall.core.events.memory import Faded, Minding, Pondered, Recalled, Remembered, Sort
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
        """Give the memories whose cosine is `least` or more: the closest first, then the oldest."""
        if not self._memories:
            return
        cosines = np.vecdot(self._vectors.rows, vector)
        close = np.flatnonzero(cosines >= least)
        for position in close[np.argsort(-cosines[close], kind="stable")]:
            yield self._memories[position]


class Store:
    def __init__(self, owner: str, index: IndexName = "auto") -> None:
        self.owner = owner
        self.held: dict[str, Remembered] = {}
        """The current memories, by id, oldest first."""
        self.superseded: dict[str, Remembered] = {}
        """Facts that may be out of date. They are recalled too, but nothing is drawn from them."""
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
        self._insights_from: dict[str, dict[str, None]] = defaultdict(dict)
        self._latest: dict[str, Matrix] = {}
        self._reindex()

    def _reindex(self) -> None:
        # Cosines favour short texts already, so a long episode is not marked down again.
        self._vectors, self._keywords = Vectors(self._index), Keywords(length_matters=0)
        self._indexed: list[Remembered] = []
        self._pending = self.everything()
        self._cosines: dict[tuple[Sort, str], _Cosines] = {}
        """By kind and embedder, each made when it is first needed."""

    def everything(self) -> list[Remembered]:
        """Give all that can be recalled, oldest first."""
        memories = *self.held.values(), *self.superseded.values()
        return sorted(memories, key=lambda memory: memory.time)

    def get(self, memory_id: str) -> Remembered | None:
        return self.held.get(memory_id) or self.superseded.get(memory_id)

    def apply(self, event: Minding) -> None:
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
            case Faded(ids=ids):
                mark = ids
                self._drop(ids)
                self._drop_orphans()
                if len(self._indexed) > len(self.held) + len(self.superseded):
                    self._reindex()
            case Pondered(seeking=mark):
                self.fresh[event.seeking] = []
        self.version = digest(self.version.hex(), event.stored_as, mark)

    def _add(self, it: Remembered) -> None:
        is_new = it.id not in self.held
        if older := self.held.get(it.replaces):
            self._set_aside(replace(older, superseded_by=it.id))
        self._drop([it.id])
        self.held[it.id], self.kinds[it.kind][it.id] = it, None
        self.embedders[it.embedder] += 1
        self._pending.append(it)
        self._used[it.id], self.clock = it.time, max(self.clock, it.time + 1)
        self._corrections |= dict.fromkeys(it.outdates, it.id)
        if cosines := self._cosines.get((it.kind, it.embedder)):
            cosines.add(it)
        for cited in it.cites if it.kind == "insight" else ():
            self._insights_from[cited][it.id] = None
        if is_new and not it.carried and it.kind in ("episode", "fact", "insight"):
            self.fresh["fact" if it.kind == "episode" else "insight"].append(it.id)

    def _set_aside(self, fact: Remembered) -> None:
        self._drop([fact.id])
        self.superseded[fact.id], self._used[fact.id] = fact, fact.time
        self._pending.append(fact)

    def _drop_orphans(self) -> None:
        """Let a superseded fact fade along with the one that superseded it."""
        for fact in sorted(self.superseded.values(), key=lambda fact: -fact.time):
            if not self.get(fact.superseded_by):
                self._drop([fact.id])

    def _drop(self, ids: Iterable[str]) -> None:
        for name in ids:
            if self.superseded.pop(name, None):
                del self._used[name]
            if it := self.held.pop(name, None):
                del self.kinds[it.kind][name], self._used[name]
                self.embedders -= Counter([it.embedder])

    def similar(self, memory: Remembered, vector: Matrix, least: float) -> Iterator[Remembered]:
        """Give the current memories of its kind whose cosine is `least` or more, closest first."""
        key = memory.kind, memory.embedder
        if key not in self._cosines:
            self._cosines[key] = _Cosines(self.held[name] for name in self.kinds[memory.kind])
        found = self._cosines[key].at_least(vector, least)
        return (other for other in found if self.held.get(other.id) is other)

    def latest_vectors(self, number: int) -> list[Matrix]:
        """Give those of the latest memories, oldest first. Each is unpacked only once."""
        latest = [*itertools.islice(reversed(self.held.values()), number)][::-1]
        known = self._latest
        self._latest = {
            memory.vector: known[memory.vector] if memory.vector in known else vector_of(memory)
            for memory in latest
        }
        return [self._latest[memory.vector] for memory in latest]

    def insights_from(self, fact: Remembered) -> list[str]:
        """Give the ids of the current insights that cite a fact."""
        return [name for name in self._insights_from.get(fact.id, ()) if name in self.held]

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
        for it in (it for it in self._pending if self.get(it.id) is it):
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
            if self.get((it := self._indexed[at]).id) is it and wanted(it, cosine)
        ]
        return [self._indexed[at] for _, at in sorted(scored, reverse=True)[:number]]

    def corrected(self, memories: Sequence[Remembered]) -> list[Remembered]:
        """Add the facts that set any of these right, and put all in the order of time.

        A fact that may be superseded is the exception: it follows the newer one.
        """
        later = (self.held.get(self._corrections.get(it.id, "")) for it in memories)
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
