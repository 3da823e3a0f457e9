"""The training loop. It saves checkpoints, so that stopped training can be resumed."""

import asyncio
import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from townhall.core.console import Bar
from townhall.core.errors import Halted
from townhall.core.files import write_atomically
from townhall.core.scope import seeded_random
from townhall.core.text import digest
from townhall.learning.examples import FormattedExample

if TYPE_CHECKING:
    from townhall.learning.trainer import Trainer

SAVE_EVERY = 15.0
"""Seconds of training that a crash can lose."""
_WARM_UP_STEPS = 5


@dataclass(frozen=True)
class TrainingLog:
    """The loss at each step so far, and what the steps took."""

    losses: tuple[float, ...] = ()
    tokens: int = 0
    seconds: float = 0.0
    device: str = ""


_CODEC = TypeAdapter(TrainingLog)


@dataclass(frozen=True, kw_only=True)
class Training:
    """One round of training: its lessons, its settings and the folder that keeps its state."""

    lessons: Sequence[Sequence[FormattedExample]]
    steps: int
    batch: int
    rate: float
    seed: int
    start: str
    """The name of the model that it starts from."""
    home: Path
    """The folder in which this training gets a folder of its own."""

    @functools.cached_property
    def folder(self) -> Path:
        """The folder for its state, named by a digest of everything that decides the result."""
        lessons = [digest([asdict(example) for example in lesson]).hex() for lesson in self.lessons]
        key = digest(lessons, self.steps, self.batch, self.rate, self.seed, self.start)
        return self.home / key.hex()[:16]

    @property
    def adapter(self) -> Path:
        """The folder of the finished adapter."""
        return self.folder / "adapter"

    def read_finished_log(self) -> TrainingLog | None:
        """Return the log if this training has already finished, and None if not."""
        file = self.folder / "log.json"
        return _CODEC.validate_json(file.read_bytes()) if file.exists() else None

    async def train(
        self, trainer: "Trainer", base: str, bar: Bar, is_stopped: Callable[[], bool]
    ) -> TrainingLog:
        """Take the remaining steps and save the adapter. Raise `Halted` if it is stopped."""
        self.folder.mkdir(parents=True, exist_ok=True)
        state = self.folder / "state.safetensors"
        log = _CODEC.validate_python(trainer.load_state(state)) if state.exists() else TrainingLog()
        bar.skip(len(log.losses))
        saved_at = log.seconds
        for step, examples in list(enumerate(self._make_batches()))[len(log.losses) :]:
            learn = functools.partial(trainer.step, examples, self._rate_at(step))
            (loss, tokens), seconds = await asyncio.to_thread(_time_step, learn)
            losses = (*log.losses, round(loss, 5))
            log = TrainingLog(
                losses, log.tokens + tokens, log.seconds + seconds, trainer.device.type
            )
            stopping = is_stopped()
            if stopping or log.seconds - saved_at >= SAVE_EVERY:
                trainer.save_state(state, asdict(log))
                saved_at = log.seconds
            if stopping:
                raise Halted("The training was stopped.")
            bar.advance()
        trainer.save_adapter(self.adapter, base)
        write_atomically(self.folder / "log.json", _CODEC.dump_json(log))
        state.unlink(missing_ok=True)
        return log

    def _make_batches(self) -> list[list[FormattedExample]]:
        """Return the examples for each step. The lessons are shuffled anew for each epoch."""
        order: list[int] = []
        size = min(self.batch, len(self.lessons))
        for epoch in range(math.ceil(self.steps * size / len(self.lessons))):
            rng = seeded_random(self.seed, "lessons", str(epoch))
            order += rng.sample(range(len(self.lessons)), len(self.lessons))
        chosen = (order[step * size : (step + 1) * size] for step in range(self.steps))
        return [[example for index in batch for example in self.lessons[index]] for batch in chosen]

    def _rate_at(self, step: int) -> float:
        """Return the learning rate, which warms up and then falls linearly to a tenth."""
        return self.rate * min((step + 1) / _WARM_UP_STEPS, 1) * (1 - 0.9 * step / self.steps)


def _time_step(work: Callable[[], tuple[float, int]]) -> tuple[tuple[float, int], float]:
    started = time.monotonic()
    return work(), time.monotonic() - started
