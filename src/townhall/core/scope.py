"""A place in a run: what study code and agents are handed instead of globals."""

import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from townhall.core.arguments import check_list
from townhall.core.direction import Director
from townhall.core.errors import LACKING, Halted
from townhall.core.events.base import Event
from townhall.core.events.common import Called
from townhall.core.model import (
    Choice,
    Embedding,
    Model,
    Path,
    Reply,
    Request,
    Result,
    Texts,
    copy_with,
)
from townhall.core.replies import ReplyWatcher
from townhall.core.run_context import RunContext
from townhall.core.text import digest


def seeded(seed: int, *path: str) -> random.Random:
    """Give randomness that depends on nothing but the seed and the path."""
    return random.Random(digest(seed, path))


@dataclass(frozen=True, slots=True)
class Play:
    """One playing of one unit of work."""

    key: str
    """A hash of the unit's inputs, so an edit changes it."""
    emit: Callable[[Event], None]
    """Records an event at once, where a scope may hold it back to keep the order."""
    state: dict[str, Any] = field(default_factory=dict)
    """What all the agents in the unit share, such as their workspace."""
    closing: dict[str, Callable[["Scope"], Awaitable[None]]] = field(default_factory=dict)
    """What is to be done once the unit's own work is, by name."""
    director: Director = field(default_factory=Director)
    repeat: int = 0
    """Nonzero when finished work is done afresh. It then reuses only the model's replies."""
    replies: ReplyWatcher = field(default_factory=ReplyWatcher)
    reopen: Callable[[], None] = lambda: None
    """Marks the unit as unfinished, because some of the replies that it used were withdrawn."""
    keep_note: Callable[[str], None] = lambda note: None
    """Stores a short text with the unit, which its `on_skip` is given in later runs."""


@dataclass(slots=True)  # Not frozen only because that makes each three times slower to build.
class Scope:
    """The run's model, seed and event log, seen from one path.

    Calls and randomness are keyed by the path, so they do not depend on what else runs at
    the same time. `scope / "name"` is the scope of a part of the work.
    """

    model: Model
    seed: int
    emit: Callable[[Event], None]
    path: Path
    context: RunContext
    play: Play

    def __truediv__(self, name: str) -> "Scope":
        return Scope(self.model, self.seed, self.emit, (*self.path, name), self.context, self.play)

    def on(self, model: str | Model | None) -> "Scope":
        """Give the same place with an agent's own model, if it has one."""
        return replace(self, model=self.context.model(model)) if model else self

    def watched(self, watch: Callable[[Event], object]) -> "Scope":
        """Give the same place, from which every event also goes to `watch`."""

        def emit(event: Event) -> None:
            watch(event)
            self.emit(event)

        return replace(self, emit=emit)

    def random(self) -> random.Random:
        return seeded(self.seed, *self.path)

    def key(self, *what: object) -> bytes:
        """Name an effect that takes place here, other than a model's call."""
        if self.play.repeat:
            what = (*what, "repeat", self.play.repeat)
        return digest(self.seed, self.path, what)

    async def close(self) -> None:
        for name, work in list(self.play.closing.items()):
            await work(self / name)

    def must_be_live(self) -> None:
        if self.context.mode == "offline":
            raise Halted(LACKING)

    async def complete(self, request: Request) -> Reply:
        return self._noted(await self.model.complete(self._placed(request)))

    async def choose(self, request: Request) -> Choice:
        return self._noted(await self.model.choose(self._placed(request)))

    async def embed(self, texts: Sequence[str]) -> Embedding:
        texts = check_list(texts, "texts", "strings")
        return self._noted(await self.model.embed(Texts(texts=tuple(texts), path=self.path)))

    def _placed(self, request: Request) -> Request:
        # 31 bits fit every server's seed parameter.
        seed = int.from_bytes(digest(self.seed, self.path)[:4]) >> 1
        return copy_with(request, path=self.path, seed=seed)

    def _noted(self, result: Result) -> Result:
        self.emit(Called(path=self.path, usage=result.usage, effect=result.receipt.effect))
        return result
