"""Fit the model's probabilities for a question's options to real people's answers, as in SubPOP."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from townhall.analysis.groups import group
from townhall.analysis.scoring import RIDGE
from townhall.analysis.shares import Array
from townhall.core.model import LABELS, Message, Request, lettered
from townhall.core.scope import seeded
from townhall.core.text import count
from townhall.engine.study import stored
from townhall.learning.events import Contender
from townhall.learning.examples import Example, Lesson
from townhall.learning.recipe import EvalContext, Material, Recipe, held_out
from townhall.models.asking import CHOICE_LEAD
from townhall.people import Person
from townhall.polling.events import Observed
from townhall.polling.interview import respondent
from townhall.polling.questions import Item
from townhall.studies import Backtest
from townhall.studies.backtest.study import Hidden

_QUESTIONS = 4
"""For each person in a step."""
_MEETINGS = 12
"""With each question, by default. With three times as many, a model learned the questions by heart
and did worse on others."""
_MOST_GROUPS = 12
"""A trait with more is told to the model, but says nothing about the shares."""
_FEWER_OPTIONS = 0.4
"""How often a question is shown with some of its options only, which makes it a new one."""
_LEAST = 0.005


@dataclass(kw_only=True)
class Shares(Recipe):
    batch: ClassVar[int] = 2

    study: Backtest
    hold_out: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.study = self.study.model_copy(update={"asking": ("probabilities", "softened")})
        panel = self.study.prepare_and_check(self.seed)
        assert isinstance(panel, Hidden)
        items = [it for it in self.study._items(panel) if len(it.asked.options) <= len(LABELS)]
        # The rows of a grid are too much alike to be on both sides.
        topics = {it.asked.id: self.study._topics.get(it.question.id, "") for it in items}
        grids = {it.asked.id: topics[it.asked.id] or it.question.id for it in items}
        held = held_out(grids, self.hold_out, self.seed, "question")
        self._topics = sorted({topics[id_] for id_ in held} - {""})
        self._open = [it for it in items if it.asked.id not in held]
        self._held = replace(panel, scored=tuple(it for it in topics if it in held))
        self.notes += panel.notes

    def steps_for(self, lessons: int) -> int:
        return self._steps_through(_MEETINGS * len(self._open) / _QUESTIONS)

    def stored(self) -> dict[str, Any]:
        backtest = stored(self.study)
        source = backtest["observed"] or backtest["people"]["file"]
        source = source["file"] if isinstance(source, dict) else source
        which = self._topics or self._held.scored
        return {
            "data": f"{len(self._held.real):,} real people's answers to "
            f"{count(len(self._open), 'question')}, in {source}",
            "held_out": f"{count(len(self._held.scored), 'other question')} ({', '.join(which)})",
            "measure": f"A backtest of {len(self._held.people):,} simulated people on the held-out "
            "questions, in the embedded runtime. The untuned model gets whichever softening suits "
            "those questions best. The tuned model gets none.",
            "backtest": backtest,
        }

    def identity(self) -> object:
        return self._held.identity(), self._held.scored

    async def examine(self, seat: EvalContext, contender: Contender) -> None:
        await seat.play(self.study, self._held)

    async def material(self, seat: EvalContext, round_: int) -> Material:
        real, size = self._held.real, self.steps_for(0) * self.batch
        crowd, rng = _Crowd(real), seeded(self.seed, "people")
        drawn = rng.choices(range(len(real)), [it.weight for it in real], k=size)
        account = (
            f"{count(size, 'real person', 'real people')}, each described by some of their traits, "
            "with the shares of answers that a regression expects of such people."
        )
        return Material([self._lesson(crowd, row, rng) for row in drawn], account)

    def _lesson(self, crowd: "_Crowd", row: int, rng: random.Random) -> Lesson:
        """Few traits make a short prompt and show what each one does, so most people get few."""
        told = {trait: it for trait, it in self._held.real[row].told.items() if it}
        share = rng.random() ** 2
        traits = [it for it in told if rng.random() < share] or rng.sample([*told], bool(told))
        system = Message(
            "system", respondent(Person(traits={it: told[it] for it in traits})).system_prompt
        )
        examples = []
        for item in rng.sample(self._open, min(_QUESTIONS, len(self._open))):
            order = list(rng.choice(item.orders))
            if len(order) > 2 and rng.random() < _FEWER_OPTIONS:
                kept = rng.sample(order, rng.randrange(2, len(order)))
                order = [at for at in order if at in kept]
            shares = crowd.expected(item, row, traits)
            # In opposite orders, what a step teaches about the letters cancels out.
            examples += [_example(system, item, shares, it) for it in (order, order[::-1])]
        return examples


def _example(system: Message, item: Item, shares: Array, order: list[int]) -> Example:
    shown = tuple(item.asked.options[at] for at in order)
    messages = system, Message("user", lettered(item.text, shown))
    request = Request(messages=messages, options=shown, lead=CHOICE_LEAD)
    return Example(request, shares=tuple((shares[order] / shares[order].sum()).round(4).tolist()))


class _Crowd:
    """One person's answer is mostly noise, and few share all their traits, hence a regression."""

    def __init__(self, real: Sequence[Observed]) -> None:
        self._real = real
        self._moments: dict[str, tuple[Array, Array, Array, Array]] = {}
        traits, columns = list[str](), list[Array]()
        for trait in dict.fromkeys(trait for it in real for trait in it.told):
            groups = group([it.told.get(trait, "") for it in real])
            for at in groups.values() if len(groups) <= _MOST_GROUPS else ():
                traits.append(trait)
                columns.append(np.bincount(at, minlength=len(real)).astype(float))
        self._traits = np.array(traits, str)
        self._design = np.array(columns).reshape(-1, len(real)).T

    def expected(self, item: Item, row: int, traits: Sequence[str]) -> Array:
        """Give the shares among people who are like the one in a row in these traits."""
        if item.asked.id not in self._moments:
            self._moments[item.asked.id] = self._summed(item)
        mean, centre, squares, products = self._moments[item.asked.id]
        at = np.flatnonzero(np.isin(self._traits, traits))
        effects = np.linalg.solve(squares[np.ix_(at, at)] + RIDGE * np.eye(len(at)), products[at])
        shares: Array = mean + (self._design[row] - centre)[at] @ effects
        return shares.clip(_LEAST)

    def _summed(self, item: Item) -> tuple[Array, Array, Array, Array]:
        id_, options = item.asked.id, item.asked.options
        rows = [row for row, it in enumerate(self._real) if id_ in it.answers]
        answers = np.eye(len(options))[
            [options.index(self._real[at].answers[id_][0]) for at in rows]
        ]
        weights = np.array([self._real[row].weight for row in rows])
        weights /= weights.mean()
        centre = weights @ self._design[rows] / len(rows)
        weighted = (centred := self._design[rows] - centre).T * weights
        return weights @ answers / len(rows), centre, weighted @ centred, weighted @ answers
