"""Algorithm Distillation: learn from whole histories of a learner, so as to improve like one.

The world is a row of slot machines, of which one mostly pays. The learner is Thompson sampling.
"""

import functools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from townhall.core.events.teams import Posed, Scored
from townhall.core.model import LABELS, Message, Request
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope, seeded
from townhall.core.text import count
from townhall.journal import Unit
from townhall.learning.events import Contender
from townhall.learning.examples import Example, Lesson
from townhall.learning.recipe import EvalContext, Material, Recipe

_PROMPTS = load_prompts(__package__, "distill")
MACHINES, PULLS, PAYS = 4, 16, 0.8
"""The good machine wins this often, and the others lose this often."""
_STEPS, _WORLDS = 120, 50

History = Sequence[tuple[int, bool]]
"""Each pull's machine, and whether it won."""


@dataclass(kw_only=True)
class Distill(Recipe):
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

    async def material(self, seat: EvalContext, round_: int) -> Material:
        size, half = self.steps_for(0) * self.batch, PULLS // 2
        made = [_history(seeded(self.seed, "history", str(number))) for number in range(size)]
        lessons, plain = ([_lesson(it, start) for it in made] for start in (0, half))
        return Material(
            lessons, f"The learner played {count(size, 'history', 'histories')}.", plain
        )

    async def examine(self, seat: EvalContext, contender: Contender) -> None:
        names = [str(number) for number in range(1, _WORLDS + 1)]
        with seat.progress(2 * _WORLDS, "halves of games"):
            await seat.run.play(
                Unit(("machines", it), self.identity(), functools.partial(_play, it), steps=2)
                for it in names
            )


def beliefs(history: History) -> tuple[float, ...]:
    """Give the chance that each machine is the good one, which is how often Thompson pulls it."""
    leads = np.zeros(MACHINES)
    for machine, won in history:
        leads[machine] += 1 if won else -1
    odds = (PAYS / (1 - PAYS)) ** leads
    return tuple((odds / odds.sum()).round(6).tolist())


def _pull(chances: Sequence[float], good: int, rng: random.Random) -> tuple[int, bool]:
    (machine,) = rng.choices(range(MACHINES), chances)
    return machine, rng.random() < (PAYS if machine == good else 1 - PAYS)


def _history(rng: random.Random) -> History:
    good, history = rng.randrange(MACHINES), list[tuple[int, bool]]()
    for _ in range(PULLS):
        history.append(_pull(beliefs(history), good, rng))
    return history


def _lesson(history: History, start: int) -> Lesson:
    return [
        Example(_request(history[start:at]), shares=beliefs(history[:at]))
        for at in range(start, PULLS)
    ]


def _spelt(history: History) -> str:
    return "".join(f" {LABELS[machine]} {'won' if won else 'lost'}" for machine, won in history)


def _request(history: History) -> Request:
    """The history begins the reply, so each pull adds two tokens to one and the same text."""
    options = tuple(LABELS[:MACHINES])
    return Request(
        messages=(Message("user", _PROMPTS["rules"].format(machines=", ".join(options))),),
        options=options,
        max_tokens=1,
        temperature=1.0,
        lead=_PROMPTS["lead"].format(history=_spelt(history)),
        cue=_PROMPTS["cue"].format(history=_spelt(history)),
    )


async def _play(name: str, scope: Scope) -> None:
    """Every model meets the same good machine and the same luck."""
    rng, history = scope.random(), list[tuple[int, bool]]()
    good, half = rng.randrange(MACHINES), PULLS // 2
    for number in range(PULLS):
        choice = await (scope / f"pull {number + 1}").choose(_request(history))
        history.append(_pull(choice.probabilities or beliefs(()), good, rng))
    scope.emit(Posed(task=name, text=f"Row {name}", expected=f"{LABELS[good]} is the good one"))
    for label, pulls in (("Last", history[half:]), ("First", history[:half])):
        share = sum(machine == good for machine, _ in pulls) / half
        answer = _spelt(pulls).strip()
        scope.emit(Scored(task=name, design=f"{label} {half} pulls", answer=answer, score=share))
