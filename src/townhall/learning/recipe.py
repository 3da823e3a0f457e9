"""`Recipe`, the base class of the ways to build examples, and the choice of held-out items."""

import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, ClassVar

from townhall.core.console import Bar
from townhall.core.errors import InputError
from townhall.core.model import Model
from townhall.core.text import digest, name_key, suggest_spelling
from townhall.engine.study import P, Study
from townhall.journal import Run
from townhall.learning.events import Contender
from townhall.learning.examples import FormattedExample, Lesson

OpenProgressBar = Callable[[int, str], AbstractContextManager[Bar]]
"""Opens a progress bar, given the number of steps and a noun for them."""

FEWEST_HELD, MOST_HELD = 3, 200
_HELD_SHARE = 1 / 4
_FEWEST_STEPS, _MOST_STEPS = 20, 300


@dataclass(frozen=True)
class EvalContext:
    """The model that a recipe is to use, and the run that its calls are recorded in."""

    run: Run
    model: Model
    progress: OpenProgressBar
    surprises: Callable[[Sequence[FormattedExample]], Awaitable[list[tuple[float, int]]]] | None = (
        None
    )
    """Returns each reply's loss and number of tokens. It is None for a hosted model."""

    async def play(self, study: Study[P], prepared: P) -> None:
        """Run a study with a progress bar."""
        with self.progress(*study.size(prepared)):
            await study.play(self.run, prepared)


@dataclass(frozen=True)
class TrainingData:
    """The training data that a recipe built for one round."""

    lessons: Sequence[Lesson]
    account: str
    """A sentence for the report about where the lessons came from."""
    plain: Sequence[Lesson] = ()
    """The lessons that plain fine-tuning would make of the same data, as a control."""


@dataclass(kw_only=True)
class Recipe(ABC):
    """A way to build training examples, and to evaluate a model on what was held out."""

    rate: ClassVar[float] = 5e-4
    """The peak learning rate."""
    batch: ClassVar[int] = 4
    """The number of lessons in a training step."""
    control: ClassVar[str] = ""
    """What plain tuning means here, if the recipe has an idea to be tested against it."""

    seed: int
    steps: int | None = None
    """The number of training steps in each round. If None, the recipe chooses."""
    rounds: int = 1
    notes: list[str] = field(default_factory=list)

    @property
    def is_calling(self) -> bool:
        """Whether building the examples calls a model."""
        return False

    def steps_for(self, lessons: int) -> int:
        """Return the number of training steps. By default, each lesson is seen twice."""
        return self._steps_through(2 * lessons)

    def _steps_through(self, lessons: float) -> int:
        usual = math.ceil(lessons / self.batch)
        return self.steps or min(max(usual, _FEWEST_STEPS), _MOST_STEPS)

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """Return the descriptions for the model card: `data`, `choose_held_out` and `measure`."""

    @abstractmethod
    def identity(self) -> object:
        """Return the data that decides the result, so that a change starts a new revision."""

    @abstractmethod
    async def material(self, context: EvalContext, round_: int) -> TrainingData:
        """Build one round's examples, with the model as tuned so far or with its teacher."""

    @abstractmethod
    async def examine(self, context: EvalContext, contender: Contender) -> None:
        """Evaluate the context's model on the held-out items, and record the results."""


def choose_held_out(
    topics: Mapping[str, str], named: Sequence[str], seed: int, noun: str
) -> set[str]:
    """Return the ids of the items to keep out of training, given each item's topic by its id.

    They are the ids and topics in `named`. If none is named, whole topics are drawn at random until
    they make a quarter of the items, but never more than half. An item with no topic is a topic by
    itself.
    """
    groups: dict[str, list[str]] = {}
    for id_, topic in topics.items():
        groups.setdefault(name_key(topic or id_), []).append(id_)
    held: set[str] = set()
    known = {name_key(id_): [id_] for id_ in topics} | groups
    for name in named:
        if name_key(name) not in known:
            hint = suggest_spelling(name, [*filter(None, topics.values()), *topics])
            raise InputError(f"--hold-out: no {noun} has the id or topic {name!r}. {hint}")
        held.update(known[name_key(name)])
    wanted = min(max(_HELD_SHARE * len(topics), FEWEST_HELD), MOST_HELD)
    if not named:
        for topic in sorted(groups, key=lambda topic: digest(seed, "held out", topic)):
            if len(held) < wanted and len(held) + len(groups[topic]) <= len(topics) / 2:
                held.update(groups[topic])
    if not FEWEST_HELD <= len(held) <= len(topics) - FEWEST_HELD:
        raise InputError(
            f"It takes at least {FEWEST_HELD} {noun}s to learn from and {FEWEST_HELD} others to "
            f"measure on, and {len(held)} of {len(topics)} would be held out. Give more {noun}s "
            "or topics, or choose with --hold-out."
        )
    return held
