"""An agent's long-term memory, which stores, recalls, consolidates and forgets."""

import contextlib
import datetime
import itertools
import json
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from townhall.analysis.shares import Array
from townhall.analysis.variety import SAME_MEANING
from townhall.core.events.memory import (
    MemoriesDropped,
    MemoriesReviewed,
    MemoryEvent,
    MemoryKind,
    Recalled,
    Remembered,
)
from townhall.core.scope import Scope
from townhall.core.text import digest, one_line, shortened
from townhall.journal.erasure import RECORD_KEY, Erased
from townhall.memory import reflection
from townhall.memory.indexes import Matrix
from townhall.memory.library import sentences
from townhall.memory.saved import StartingMemories
from townhall.memory.store import Store, pack_vector, vector_of
from townhall.memory.vectors import embed_named

ASKER = "Interviewer"
_PIECE = 320
"""Characters of an episode. A longer one blurs its vector, and costs more to read back."""
_RECENT_EPISODES = 200
"""An episode is as important as it is unlike this many before it."""
_CONCLUSION_IMPORTANCE = 0.9
"""The importance of what the model chose to keep. Asked to rate, a small one rates all alike."""
_RELATED = 0.55
"""The cosine at or above which a fact may supersede another."""
_SIMILAR_TASK, _MOST_ADVICE = 0.45, 2


def split_into_episodes(source: str, text: str) -> Iterator[str]:
    """Cut what someone said into episodes of a few sentences, each under their name."""
    piece = ""
    for sentence in sentences(one_line(text)):
        for start in range(0, len(sentence), _PIECE):
            part = sentence[start : start + _PIECE]
            if piece and len(piece) + len(part) > _PIECE:
                yield f"{source}:{piece}"
                piece = ""
            piece += f" {part}"
    if piece:
        yield f"{source}:{piece}"


def _read_erased(scope: Scope) -> Erased:
    return Erased.parse(scope.context.stored(RECORD_KEY))


async def _add_date(scope: Scope, memory: Remembered) -> Remembered:
    """Return a superseded fact with its date, which is this run's unless it was carried."""
    if memory.date or not memory.superseded_by:
        return memory
    # Journaled, so that a run which is continued on another day sends the same prompts.
    if (date := scope.context.stored(key := digest("date of the run"))) is None:
        date = datetime.datetime.now(datetime.UTC).date().isoformat()
        await scope.context.store(key, scope.path, date)
    return replace(memory, date=date)


class LongTermMemory:
    """One agent's long-term memory during a run. Every change is emitted as an event."""

    def __init__(
        self, starting: StartingMemories, owner: str, name: str, store: Store | None = None
    ) -> None:
        self.store = store or Store(owner, starting.settings.index)
        self.settings = starting.settings
        self.episodic = starting.episodic
        self._starting: StartingMemories | None = starting
        self._name = name
        self._noticed: list[str] = []
        self._question: tuple[str, str] | None = None
        self._query: tuple[str, str, Matrix] | None = None
        """The latest, with its embedder and its vector."""
        self._withheld = 0
        """Erased episodes since it last noted facts. They count towards the next time, so that a
        replay notes facts at the same points as before, and finds those calls in the journal."""

    def notice(self, speaker: str, text: str) -> None:
        """Queue what someone said, to be stored. A short question is kept with its answer."""
        if not self.episodic:
            return
        asked, self._question = self._question, None
        new_pieces = list(split_into_episodes(speaker, text))
        if asked and new_pieces and speaker != asked[0]:
            new_pieces[0] = f"{asked[0]}: {asked[1]} {new_pieces[0]}"
        elif asked:
            self._noticed += split_into_episodes(*asked)
        is_question = text.rstrip().endswith(("?", "？")) and len(text) <= _PIECE // 2
        if is_question and not asked:
            self._question = speaker, one_line(text)
        else:
            self._noticed += new_pieces

    def amend(self, was: str, text: str) -> None:
        """Replace what the owner was just noticed saying with other words."""
        if self._question == (self._name, one_line(was)):
            self._question = None
        for piece in reversed([*split_into_episodes(self._name, was)]):
            if self._noticed and self._noticed[-1].endswith(piece):
                self._noticed.pop()
        self.notice(self._name, text)

    def exchange(self, question: str, answer: str) -> None:
        """Notice that its owner answered a question, in whatever form that was put."""
        self._question = ASKER, shortened(question, _PIECE)
        self.notice(self._name, answer)
        self._question = None

    async def recall(
        self, scope: Scope, query: str, known: str = "", *, kinds: Sequence[MemoryKind] = ()
    ) -> list[Remembered]:
        """Return the memories that bear most on a query, leaving out any already in `known`."""
        await self.settle(scope)
        store, query = self.store, shortened(_read_erased(scope).redactor.redact(query), 2000)
        if not (store.held and query):
            return []
        if not self._query or self._query[0] != query or self._query[1] not in store.embedders:
            (vector,), embedder = await self._embed(scope / "query", [query])
            self._query = query, embedder, vector
        # Journaled, since an approximate index need not give the same when it is built again.
        key = scope.key("recall", store.version.hex(), query, known, self.settings.recall, *kinds)
        if (stored := scope.context.stored(key)) is None:
            best = self._best(query, self._query[2], one_line(known), kinds)
            stored = json.dumps([memory.id for memory in best])
            await scope.context.store(key, scope.path, stored)
        if ids := tuple(json.loads(stored)):
            self._record(scope, Recalled(owner=store.owner, ids=ids))
        return [await _add_date(scope, memory) for memory in map(store.get, ids) if memory]

    def _best(
        self, query: str, vector: Matrix, known: str, kinds: Sequence[MemoryKind]
    ) -> list[Remembered]:
        def is_wanted(memory: Remembered, cosine: float) -> bool:
            if kinds and memory.kind not in kinds:
                return False
            if memory.about:
                return cosine >= _SIMILAR_TASK
            words = memory.text.rpartition(": ")[2]
            return memory.kind != "episode" or len(words) < 20 or words not in known

        matches = self.store.search(query, vector, self.settings.recall, is_wanted)
        excess = [memory for memory in matches if memory.about][_MOST_ADVICE:]
        return self.store.corrected([memory for memory in matches if memory not in excess])

    async def learn(self, scope: Scope, kind: MemoryKind, text: str, about: str) -> None:
        """Keep a lesson or a skill, to be recalled for tasks like that one."""
        await self.settle(scope)
        if not self._without_erased(scope, kind, [text]) or _read_erased(scope).covers("", about):
            return
        (vector,), embedder = await self._embed(scope, [about := shortened(about, 2000)])
        memory = self._make_memory(kind, text, vector, embedder)
        self._record(scope, replace(memory, about=about, importance=_CONCLUSION_IMPORTANCE))

    async def note(self, scope: Scope, facts: Mapping[str, float]) -> None:
        """Store what was noticed and some facts drawn from it, given with their importance."""
        self.notice("", "")
        noticed, self._noticed = self._without_erased(scope, "episode", self._noticed), []
        facts = {text: facts[text] for text in self._without_erased(scope, "fact", facts)}
        await self.settle(scope)
        if not (self.episodic and (noticed or facts)):
            return
        vectors, embedder = await self._embed(scope, [*noticed, *facts])
        heard = vectors[: len(noticed)]
        self._add_episodes(scope, noticed, heard, embedder)
        for text, vector in zip(facts, vectors[len(noticed) :], strict=True):
            nearest = np.argsort(-(heard @ vector), kind="stable")[:2]
            cites = tuple(
                dict.fromkeys(
                    self._id("episode", noticed[position]) for position in sorted(nearest)
                )
            )
            memory = self._make_memory("fact", text, vector, embedder)
            self._record(scope, replace(memory, cites=cites, importance=facts[text]))
        await self._reflect(scope, self.settings.consolidate_every)

    async def settle(self, scope: Scope) -> None:
        """Store what was noticed, reflect once there is enough, and forget any excess."""
        scope.play.closing[f"memory of {self.store.owner}"] = lambda closing_scope: self.rest(
            replace(closing_scope, model=scope.model)
        )
        if starting := self._starting:
            await self._load_starting(scope / "past", starting)
        noticed, self._noticed = self._noticed, []
        batch = self.settings.consolidate_every or len(noticed) or 1
        for start in range(0, len(noticed), batch):
            batch_scope, texts = scope / f"notice {start}", noticed[start : start + batch]
            if kept := self._without_erased(scope, "episode", texts):
                self._add_episodes(batch_scope, kept, *await self._embed(batch_scope, kept))
            self._withheld += len(texts) - len(kept)
            await self._reflect(batch_scope, self.settings.consolidate_every)
        if (excess := len(self.store.held) - self.settings.capacity) > 0:
            ranked = sorted(self.store.held.values(), key=self.store.strength)
            weakest = ranked[: excess + self.settings.capacity // 10]
            self._record(
                scope,
                MemoriesDropped(owner=self.store.owner, ids=tuple(memory.id for memory in weakest)),
            )

    async def rest(self, scope: Scope) -> None:
        """Store and reflect on whatever is left, at the end of a unit or a day."""
        self.notice("", "")  # Lets go of a question that had no answer.
        await self.settle(scope)
        await self._reflect(scope, min(2, self.settings.consolidate_every))

    async def _load_starting(self, scope: Scope, starting: StartingMemories) -> None:
        store, self._starting = self.store, None
        if store.clock:  # An earlier task has done this.
            return
        erased = _read_erased(scope)
        for memory in starting.inherited(store.owner, self._name):
            if not erased.covers(memory.id, memory.text):
                self._record(scope, memory)
        seen = [(name, await reflection.caption(scope, image)) for name, image in starting.images]
        texts = [
            piece
            for name, text in (*starting.texts, *seen)
            for piece in split_into_episodes(name, text)
        ]
        texts = self._without_erased(scope, "episode", texts)
        texts = [text for text in texts if self._id("episode", text) not in store.held]
        if not texts:
            return

        @contextlib.asynccontextmanager
        async def embedded() -> AsyncIterator[tuple[Array, str]]:
            yield await embed_named(replace(scope, path=("knows",)), texts)

        # Once for all who know the same.
        vectors, embedder = await scope.context.shared(
            digest(texts, scope.model.profile.name), embedded
        )
        await self._match_embedder(scope, embedder)
        self._add_episodes(scope, texts, vectors.astype(np.float32), embedder)
        # Documents are their own record, and need no consolidating.
        self._record(scope, MemoriesReviewed(owner=store.owner, seeking="fact"))

    def _add_episodes(
        self, scope: Scope, texts: Sequence[str], vectors: Matrix, embedder: str
    ) -> None:
        rows = np.vstack([*self.store.latest_vectors(_RECENT_EPISODES), vectors])
        for row, text in enumerate(texts, len(rows) - len(texts)):
            likeness = float(
                (rows[max(0, row - _RECENT_EPISODES) : row] @ rows[row]).max(initial=0.3)
            )
            memory = self._make_memory("episode", text, rows[row], embedder)
            before = self.store.held[memory.id].importance if memory.id in self.store.held else 0
            self._record(scope, replace(memory, importance=round(max(1 - likeness, before), 2)))

    async def _reflect(self, scope: Scope, enough: int) -> None:
        """Draw facts once there are `enough` new episodes, and insights from the new facts."""
        store = self.store
        thresholds: dict[MemoryKind, int] = {"fact": enough, "insight": self.settings.reflect_every}
        for seeking, least in thresholds.items():
            fresh = [store.held[name] for name in store.fresh[seeking] if name in store.held]
            withheld = self._withheld if seeking == "fact" else 0
            if not (least and fresh) or len(fresh) + withheld < least:
                continue
            self._withheld -= withheld
            if seeking == "insight":  # Earlier insights are reflected on in turn.
                earlier = itertools.islice(reversed(store.kinds["insight"]), 3)
                fresh = sorted(
                    {*fresh, *(store.held[name] for name in earlier)},
                    key=lambda memory: memory.time,
                )
            self._record(scope, MemoriesReviewed(owner=store.owner, seeking=seeking))
            if seeking == "insight" and len(fresh) < 2:
                continue
            step_scope, read = scope / f"{seeking}s", reflection.select_salient(fresh)
            for number, conclusion in enumerate(
                await reflection.conclude(step_scope, seeking, self._name, read), 1
            ):
                await self._add_conclusion(step_scope / str(number), seeking, conclusion)

    async def _add_conclusion(
        self, scope: Scope, kind: MemoryKind, drawn: reflection.Conclusion
    ) -> None:
        if not self._without_erased(scope, kind, [drawn.text]):
            return
        (vector,), embedder = await self._embed(scope, [drawn.text])
        memory = self._make_memory(kind, drawn.text, vector, embedder)
        memory = replace(memory, cites=drawn.cites, importance=_CONCLUSION_IMPORTANCE)
        if memory.id in self.store.held:
            return
        if kind == "insight" and any(self.store.similar(memory, vector, SAME_MEANING)):
            return
        if kind == "fact":
            # Facts that were drawn from the same words were both true when they were said.
            related = self.store.similar(memory, vector, _RELATED)
            old = next((fact for fact in related if set(fact.cites).isdisjoint(drawn.cites)), None)
            if old and await reflection.supersedes(scope, drawn.text, old.text):
                outdates = (*old.cites, *old.outdates, *self.store.insights_from(old))
                memory = replace(memory, replaces=old.id, outdates=outdates)
        self._record(scope, memory)

    async def _embed(self, scope: Scope, texts: Sequence[str]) -> tuple[Matrix, str]:
        vectors, embedder = await embed_named(scope, texts)
        if scope.context.mode == "rehearsal" and (
            held := next(iter(self.store.held.values()), None)
        ):
            # Filler takes the shape of what the journal holds, so that the two can be compared.
            vectors = np.array([np.resize(vector, len(vector_of(held))) for vector in vectors])
            embedder = held.embedder
        await self._match_embedder(scope, embedder)
        return vectors.astype(np.float32), embedder

    async def _match_embedder(self, scope: Scope, embedder: str) -> None:
        """Should the store hold another model's vectors, embed all of it anew."""
        if not self.store.embedders.keys() - {embedder}:
            return
        groups = [*self.store.held.values()], [*self.store.superseded.values()]
        for held in filter(None, groups):
            anew, _ = await embed_named(
                scope / "anew", [memory.about or memory.text for memory in held]
            )
            for memory, vector in zip(held, anew, strict=True):
                self._record(
                    scope,
                    replace(memory, embedder=embedder, vector=pack_vector(vector), replaces=""),
                )

    def _without_erased(self, scope: Scope, kind: MemoryKind, texts: Iterable[str]) -> list[str]:
        """Leave out what a user deleted, which a replay would otherwise remember again."""
        if not (erased := _read_erased(scope)).ids:
            return list(texts)
        return [text for text in texts if not erased.covers(self._id(kind, text), text)]

    def _id(self, kind: MemoryKind, text: str) -> str:
        return digest(self.store.owner, kind, text).hex()[:12]

    def _make_memory(
        self, kind: MemoryKind, text: str, vector: Matrix, embedder: str
    ) -> Remembered:
        return Remembered(
            owner=self.store.owner,
            name=self._name,
            id=self._id(kind, text),
            kind=kind,
            text=text,
            time=self.store.clock,
            embedder=embedder,
            vector=pack_vector(vector),
        )

    def _record(self, scope: Scope, event: MemoryEvent) -> None:
        self.store.apply(event)
        scope.emit(event)
