"""Put things before people.

Every task is put twice: once as drawn, and once reversed and in the other wording. Half the people
get the first wording with the first order, and half the second, so each order and each wording is
seen by everyone and can be looked at alone. Nobody remembers one task in the next, so the same
person can rate every thing without one colouring another.
"""

import itertools
import math
import random
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from townhall.agents import Actor
from townhall.core.errors import Unanswered
from townhall.core.events.common import Missed
from townhall.core.events.talk import Said
from townhall.core.model import Image
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import digest, one_line
from townhall.journal import Run, Unit, record
from townhall.people import Person
from townhall.polling.elicitation import adjust_probabilities
from townhall.polling.events import QuestionPrepared, Way
from townhall.polling.interview import make_respondent
from townhall.polling.orders import balanced_orders
from townhall.polling.rewording import make_rewording_unit
from townhall.polling.verdicts import approach_for
from townhall.trials.events import Design, DesignChosen, Explained, Offered, Rated, Stance
from townhall.trials.stating import ask_highest_price
from townhall.worlds.directing import apply_interventions

_PROMPTS = load_prompts(__package__, "asking")
_WHY = load_prompts(__package__, "why")
_OPPOSITES = load_prompts(__package__, "opposites")

Thing = tuple[str, ...]
"""The ids of what is offered in one option: one stimulus or price, or a level of each attribute."""
Task = tuple[Thing, ...]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What is put before people and how, with the work of asking them."""

    design: Design
    offered: Sequence[Offered]
    wordings: tuple[str, ...]
    """The question's two wordings. If there is only one, the model writes the other."""
    scale: tuple[str, ...] = ()
    """The steps on which one thing is rated, from the best down."""
    product: str = ""
    tasks: int = 0
    """For MaxDiff and conjoint, how many tasks each person gets."""
    shown: int = 0
    """For MaxDiff and conjoint, how many options each task has."""
    reasons: int = 0
    """How many people are asked why."""
    cost: float = 0.0
    stated: bool = False
    """Whether people name the most that they would pay, and are not offered each price."""
    images: Mapping[str, Image] = field(default_factory=dict)
    way: Way = field(default_factory=Way)
    is_directed: bool = False
    """Whether the study's interventions are meant for these people."""

    @cached_property
    def _offers(self) -> dict[str, Offered]:
        return {offer.id: offer for offer in self.offered}

    @property
    def answers(self) -> int:
        """How many answers each person gives."""
        return 2 * len(self._tasks(random.Random(0))) * (2 if self.design == "maxdiff" else 1)

    @property
    def _reasons_per_person(self) -> int:
        return 1 if self.design == "price" else 2

    def steps(self, people: int) -> int:
        """Return how many steps of progress the trial takes with this many people."""
        return people * self.answers + min(people, self.reasons) * self._reasons_per_person

    async def play(self, run: Run, people: Sequence[Person]) -> "Trial":
        """Ask everyone. Return the trial with the wordings and the way of asking that were used."""
        approach, wordings = approach_for(run), self.wordings
        if len(wordings) == 1:
            await run.play([make_rewording_unit("question", wordings[0])])
            wordings = (
                *wordings,
                *(primed.wording for primed in run.events(QuestionPrepared)),
                wordings[0],
            )[:2]
        # Softening leaves some demand at any price, by which the highest would always earn most.
        way = Way(softening=1 if self.design == "price" else approach.way.softening)
        settled = replace(self, wordings=wordings, way=way)
        plan = DesignChosen(
            design=self.design,
            wordings=wordings,
            answers=self.answers,
            scale=self.scale,
            cost=self.cost,
            stated=self.stated,
        )
        await run.play([record("approach", [approach]), record("plan", [plan, *self.offered])])
        if not run.problem:
            await run.play(settled._person_units(people, run.seed))
        return settled

    def identity(self) -> str:
        """Hash all that shapes a person's answers."""
        offers = [asdict(replace(offer, image="")) for offer in self.offered]
        images = {id_: image.digest for id_, image in self.images.items()}
        asked = self.design, self.wordings, self.scale, self.product, self.tasks, self.shown
        return digest(asked, self.stated, offers, images, self.way.softening).hex()

    def _person_units(self, people: Sequence[Person], seed: int) -> Iterator[Unit]:
        halves, common = balanced_orders(people, [(0,), (1,)], seed, "wording"), self.identity()
        answers = self.answers
        for place, (person, (half,)) in enumerate(zip(people, halves, strict=True)):
            explains = place < self.reasons
            work = partial(self._take_part, person, half, explains)
            inputs = person.describe(), common, half, explains
            steps = answers + (self._reasons_per_person if explains else 0)
            yield Unit(("person", person.id), inputs, work, steps, portable=True)

    async def _take_part(self, person: Person, half: int, explains: bool, scope: Scope) -> None:
        person = await apply_interventions(scope, person) if self.is_directed else person
        await (self._state_price if self.stated else self._answer_tasks)(
            person, half, explains, scope
        )

    async def _answer_tasks(self, person: Person, half: int, explains: bool, scope: Scope) -> None:
        answers = []
        async for answer in self.answer(person, half, scope):
            answers.append(answer)
            scope.emit(answer)
        if explains and answers:
            try:
                await self._explain(person, answers, scope / "why")
            except Unanswered as silence:
                scope.emit(Missed(who=person.id, what="reason", reason=f"No reason. {silence}"))

    async def _state_price(self, person: Person, half: int, explains: bool, scope: Scope) -> None:
        try:
            (said, first), (_, second) = [
                await ask_highest_price(
                    scope / f"wording {number + 1}",
                    person,
                    f"{self.product}\n{wording}",
                    self.offered,
                    number ^ half,
                    number,
                )
                for number, wording in enumerate(self.wordings)
            ]
        except Unanswered as silence:
            scope.emit(Missed(who=person.id, what="price", reason=str(silence)))
            return
        for answer in (*first, *second):
            scope.emit(answer)
        if explains:
            scope.emit(Explained(person=person.id, thing=(), stance="at", text=said))

    async def answer(self, person: Person, half: int, scope: Scope) -> AsyncIterator[Rated]:
        """Yield one person's answers. `half` is 0 or 1, and says which wording has which order.

        A task counts only if it was answered both ways, or its order would bias the result.
        """
        for number, task in enumerate(self._tasks((scope / "tasks").random()), 1):
            # Named for what it shows where it can be, so that adding a stimulus moves no other.
            name = f"task {number}" if self.tasks else " or ".join(thing[0] for thing in task)
            try:
                answers = [
                    await self._ask(person, task, order, order ^ half, worst, scope / name)
                    for order in (0, 1)
                    for worst in (False, True)[: 2 if self.design == "maxdiff" else 1]
                ]
            except Unanswered as silence:
                scope.emit(Missed(who=person.id, what=name, reason=str(silence)))
                continue
            for answer in answers:
                yield answer

    def _tasks(self, rng: random.Random) -> list[Task]:
        things = [(offer.id,) for offer in self.offered]
        if self.design == "paired":
            return list(itertools.combinations(things, 2))
        if self.design == "maxdiff":
            return _draw_sets(things, self.tasks, self.shown, rng)
        if self.design == "conjoint":
            levels = defaultdict(list)
            for offer in self.offered:
                levels[offer.attribute].append(offer.id)
            return [_draw_profiles([*levels.values()], self.shown, rng) for _ in range(self.tasks)]
        return [(thing,) for thing in things]

    async def _ask(
        self, person: Person, task: Task, order: int, wording: int, worst: bool, scope: Scope
    ) -> Rated:
        shown, question = task[::-1] if order else task, self.wordings[wording]
        actor, texts = self._present(person, shown)
        if len(shown) == 1:
            context = "\n".join(filter(None, [self.product, texts[0]]))
            options = list(self.scale[::-1] if order else self.scale)
        else:
            context, options = self.product, list(map(one_line, texts))
        question = _reverse_question(question) if worst else question
        cue = _PROMPTS["shown"].format(text=context, question=question) if context else question
        order_scope = scope / (f"worst, order {order + 1}" if worst else f"order {order + 1}")
        choice = await actor.choose(order_scope, cue, options)
        values = adjust_probabilities(self.way, choice.probabilities)
        if len(shown) == 1:
            values = values @ np.linspace(1 - order, order, len(options))[:, None]
        return Rated(
            person=person.id,
            shown=shown,
            values=tuple(values.round(6).tolist()),
            order=order,
            wording=wording,
            worst=worst,
            method=choice.method,
        )

    def _present(self, person: Person, things: Sequence[Thing]) -> tuple[Actor, list[str]]:
        """Return an actor who has been shown any images, and a text for each thing."""
        actor, images, texts = make_respondent(person), [], []
        for thing in things:
            first = self._offers[thing[0]]
            text = ", ".join(
                f"{level.attribute}: {level.text}" for level in map(self._offers.__getitem__, thing)
            )
            if self.design == "price":
                text = _PROMPTS["priced"].format(price=first.text)
            elif self.design != "conjoint":
                text = first.text
            if first.id in self.images:
                images.append(self.images[first.id])
                text = ": ".join(filter(None, [_PROMPTS["image"].format(number=len(images)), text]))
            texts.append(text)
        actor.show_images(images)
        return actor, texts

    async def _explain(self, person: Person, answers: Sequence[Rated], scope: Scope) -> None:
        """Ask why a person liked their best thing and disliked their worst, or about a price."""
        liking = mean_liking(answers)
        best, worst = max(liking, key=liking.__getitem__), min(liking, key=liking.__getitem__)
        stances: dict[Stance, Thing] = {"for": best, "against": worst}
        if self.design == "price":
            stances = {"at": min(liking, key=lambda thing: abs(liking[thing] - 0.5))}
        elif liking[best] < liking[worst] + 1e-3:
            return
        for stance, thing in stances.items():
            # One at a time, and as a line that was heard, so that a mere echo of it is refused.
            actor, (text,) = self._present(person, [thing])
            actor.listen(Said(speaker=_WHY["shown"], text=one_line(f"{self.product} {text}")))
            said = await actor.act(scope / stance, _WHY[stance].format(name=actor.name))
            scope.emit(Explained(person=person.id, thing=thing, stance=stance, text=said))


def mean_liking(answers: Sequence[Rated]) -> dict[Thing, float]:
    """Average each thing's values. Being picked as the worst counts against it."""
    values = defaultdict(list)
    for answer in answers:
        for thing, value in zip(answer.shown, answer.values, strict=True):
            values[thing].append(-value if answer.worst else value)
    return {thing: sum(ratings) / len(ratings) for thing, ratings in values.items()}


def _reverse_question(question: str) -> str:
    """Turn a question about the best option into one about the worst."""
    pattern = rf"\b({'|'.join(_OPPOSITES)})\b"
    turned, times = re.subn(
        pattern, lambda match: _OPPOSITES[match[0].lower()], question, flags=re.I
    )
    return turned if times == 1 else _PROMPTS["last"].format(question=question)


def _draw_sets(things: Sequence[Thing], tasks: int, shown: int, rng: random.Random) -> list[Task]:
    """Fill each set with those that have been seen least, in a random order."""
    seen, sets = dict.fromkeys(things, 0), []
    for _ in range(tasks):
        chosen = sorted(things, key=lambda thing: (seen[thing], rng.random()))[:shown]
        seen |= {thing: seen[thing] + 1 for thing in chosen}
        sets.append(tuple(rng.sample(chosen, shown)))
    return sets


def _draw_profiles(attributes: Sequence[Sequence[str]], shown: int, rng: random.Random) -> Task:
    """Draw one conjoint task. A level repeats in it only if there are too few to go round."""
    columns = []
    for levels in attributes:
        column = (rng.sample(levels, len(levels)) * math.ceil(shown / len(levels)))[:shown]
        columns.append(rng.sample(column, shown))
    return tuple(zip(*columns, strict=True))
