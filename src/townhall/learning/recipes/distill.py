"""Algorithm Distillation: learn from whole histories of a learner, so as to improve like one.

The world is a row of slot machines, of which one mostly pays. The learner is Thompson sampling.
"""

import functools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from townhall.core.events.teams import Scored, TaskDefined
from townhall.core.model import LABELS, Message, Request
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope, seeded_random
from townhall.core.text import count
from townhall.journal import Unit
from townhall.learning.events import Contender
from townhall.learning.examples import Example, Lesson
from townhall.learning.recipe import EvalContext, Recipe, TrainingData

_PROMPTS = load_prompts(__package__, "distill")
MACHINES, PULLS = 4, 16
PAYS = 0.8
"""The good machine wins this often, and the others lose this often."""
_STEPS, _WORLDS = 120, 50

History = Sequence[tuple[int, bool]]
"""Each pull's machine, and whether it won."""


@dataclass(kw_only=True)
class Distill(Recipe):
    """Teaches a model to explore and then exploit, from the histories of Thompson sampling."""

    rate: ClassVar[float] = 1e-3
    batch: ClassVar[int] = 8
    control: ClassVar[str] = "the later, expert half of each history alone"

    def steps_for(self, lessons: int) -> int:
        return self.steps or _STEPS

    def stored(self) -> dict[str, Any]:
        return {
            "data": f"histories of {PULLS} pulls by Thompson sampling, among {MACHINES} machines",
            "held_out": f"{_WORLDS} new rows of machines",
            "measure": "The share of pulls that go to the good machine, in the embedded runtime. "
            f"Chance is {1 / MACHINES:.0%}. Only what it reads of its own pulls can tell it which.",
        }

    def identity(self) -> object:
        return MACHINES, PULLS, PAYS

    async def material(self, context: EvalContext, round_: int) -> TrainingData:
        size = self.steps_for(0) * self.batch
        histories = [
            _simulate_history(seeded_random(self.seed, "history", str(number)))
            for number in range(size)
        ]
        lessons = [_lesson(history, 0) for history in histories]
        plain = [_lesson(history, PULLS // 2) for history in histories]
        return TrainingData(
            lessons, f"The learner played {count(size, 'history', 'histories')}.", plain
        )

    async def examine(self, context: EvalContext, contender: Contender) -> None:
        names = [str(number) for number in range(1, _WORLDS + 1)]
        with context.progress(2 * _WORLDS, "halves of games"):
            await context.run.play(
                Unit(
                    ("machines", name),
                    self.identity(),
                    functools.partial(_play_game, name),
                    steps=2,
                )
                for name in names
            )


def beliefs(history: History) -> tuple[float, ...]:
    """Return the chance that each machine is the good one. Thompson sampling pulls by these."""
    leads = np.zeros(MACHINES)
    for machine, won in history:
        leads[machine] += 1 if won else -1
    odds = (PAYS / (1 - PAYS)) ** leads
    return tuple((odds / odds.sum()).round(6).tolist())


def _pull(chances: Sequence[float], good: int, rng: random.Random) -> tuple[int, bool]:
    (machine,) = rng.choices(range(MACHINES), chances)
    return machine, rng.random() < (PAYS if machine == good else 1 - PAYS)


def _simulate_history(rng: random.Random) -> History:
    good = rng.randrange(MACHINES)
    history: list[tuple[int, bool]] = []
    for _ in range(PULLS):
        history.append(_pull(beliefs(history), good, rng))
    return history


def _lesson(history: History, start: int) -> Lesson:
    """Make an example of each pull from `start` on, showing only the pulls since `start`."""
    return [
        Example(_build_request(history[start:pull]), shares=beliefs(history[:pull]))
        for pull in range(start, PULLS)
    ]


def _format_history(history: History) -> str:
    return "".join(f" {LABELS[machine]} {'won' if won else 'lost'}" for machine, won in history)


def _build_request(history: History) -> Request:
    """Ask for the next pull. The history starts the reply, so all pulls share one prefix."""
    options = tuple(LABELS[:MACHINES])
    return Request(
        messages=(Message("user", _PROMPTS["rules"].format(machines=", ".join(options))),),
        options=options,
        max_tokens=1,
        temperature=1.0,
        lead=_PROMPTS["lead"].format(history=_format_history(history)),
        cue=_PROMPTS["cue"].format(history=_format_history(history)),
    )


async def _play_game(name: str, scope: Scope) -> None:
    """Let the model play one row of machines. Every model gets the same row and luck."""
    rng = scope.random()
    history: list[tuple[int, bool]] = []
    good = rng.randrange(MACHINES)
    half = PULLS // 2
    for number in range(PULLS):
        choice = await (scope / f"pull {number + 1}").choose(_build_request(history))
        history.append(_pull(choice.probabilities or beliefs(()), good, rng))
    scope.emit(
        TaskDefined(task=name, text=f"Row {name}", expected=f"{LABELS[good]} is the good one")
    )
    for label, pulls in (("Last", history[half:]), ("First", history[:half])):
        share = sum(machine == good for machine, _ in pulls) / half
        answer = _format_history(pulls).strip()
        scope.emit(Scored(task=name, design=f"{label} {half} pulls", answer=answer, score=share))
