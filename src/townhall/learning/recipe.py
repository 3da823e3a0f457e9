"""What a recipe is, and what it is given to work with."""

import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar

from townhall.core.console import Bar
from townhall.core.errors import InputError
from townhall.core.model import Model
from townhall.core.text import digest, name_key, nearest
from townhall.journal import Run
from townhall.learning.events import Contender
from townhall.learning.examples import Lesson, Worded
from townhall.people import Panel
from townhall.studies import Study

Progress = Callable[[int, str], AbstractContextManager[Bar]]
"""Shows a bar for so many steps of something."""

FEWEST_HELD, MOST_HELD, _HELD_SHARE = 3, 200, 1 / 4
_FEWEST_STEPS, _MOST_STEPS = 20, 300


@dataclass(frozen=True)
class EvalContext:
    """One model's place in the run."""

    run: Run
    model: Model
    progress: Progress
    surprises: Callable[[Sequence[Worded]], Awaitable[list[tuple[float, int]]]] | None = None
    """Gives the loss on each reply, and its tokens. None unless we have the model's weights."""

    async def play(self, study: Study, panel: Panel) -> None:
        with self.progress(*study.size(panel)):
            await study.play(self.run, panel)


@dataclass(frozen=True)
class Material:
    lessons: Sequence[Lesson]
    account: str
    plain: Sequence[Lesson] = ()
    """What plain tuning would make of the same data."""


@dataclass(kw_only=True)
class Recipe(ABC):
    """It builds examples, and puts a model to the test on what was held out of them."""

    rate: ClassVar[float] = 5e-4
    batch: ClassVar[int] = 4
    """Lessons in a step."""
    control: ClassVar[str] = ""
    """What plain tuning means here, if the recipe has an idea to be tested against it."""

    seed: int
    steps: int | None = None
    """In each round."""
    rounds: int = 1
    notes: list[str] = field(default_factory=list)

    @property
    def is_calling(self) -> bool:
        """Whether it takes a model to build the examples."""
        return False

    def steps_for(self, lessons: int) -> int:
        """Go through them twice."""
        return self._steps_through(2 * lessons)

    def _steps_through(self, lessons: float) -> int:
        usual = math.ceil(lessons / self.batch)
        return self.steps or min(max(usual, _FEWEST_STEPS), _MOST_STEPS)

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """Say for the card what the `data` is, what is `held_out`, and what the `measure` is."""

    @abstractmethod
    def identity(self) -> object: ...

    @abstractmethod
    async def material(self, seat: EvalContext, round_: int) -> Material:
        """The seat has the model as tuned so far, or its teacher."""

    @abstractmethod
    async def examine(self, seat: EvalContext, contender: Contender) -> None: ...


def held_out(topics: Mapping[str, str], named: Sequence[str], seed: int, noun: str) -> set[str]:
    """Given each item's topic by its id, choose those not to learn from.

    They are the ids and topics `named`, or else whole topics at random, until they are a quarter of
    the items but never more than half. An item with no topic is one by itself.
    """
    groups: dict[str, list[str]] = {}
    for id_, topic in topics.items():
        groups.setdefault(name_key(topic or id_), []).append(id_)
    held: set[str] = set()
    known = {name_key(id_): [id_] for id_ in topics} | groups
    for name in named:
        if name_key(name) not in known:
            hint = nearest(name, [*filter(None, topics.values()), *topics])
            raise InputError(f"--hold-out: no {noun} has the id or topic {name!r}. {hint}")
        held.update(known[name_key(name)])
    wanted = min(max(_HELD_SHARE * len(topics), FEWEST_HELD), MOST_HELD)
    for topic in sorted(groups, key=lambda it: digest(seed, "held out", it)) if not named else ():
        if len(held) < wanted and len(held) + len(groups[topic]) <= len(topics) / 2:
            held.update(groups[topic])
    if not FEWEST_HELD <= len(held) <= len(topics) - FEWEST_HELD:
        raise InputError(
            f"It takes at least {FEWEST_HELD} {noun}s to learn from and {FEWEST_HELD} others to "
            f"measure on, and {len(held)} of {len(topics)} would be held out. Give more {noun}s "
            "or topics, or choose with --hold-out."
        )
    return held
