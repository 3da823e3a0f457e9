"""Take one person through a questionnaire."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Any

from pydantic import Field, create_model

from townhall.agents import Actor
from townhall.analysis.shares import Array
from townhall.core.errors import CallFailed, Unanswered
from townhall.core.events.common import Missed
from townhall.core.events.talk import Said
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import digest, name_key
from townhall.engine.actors import ActorFactory
from townhall.people import Person
from townhall.people.values import JOINER
from townhall.polling.elicitation import adjust_probabilities, elicit, source_of, tilt_of
from townhall.polling.events import Answered, QuestionPrepared, RawAnswer, Skipped, Way, WayName
from townhall.polling.orders import Order
from townhall.polling.questions import Item, Offer
from townhall.worlds.directing import apply_interventions

_PROMPTS = load_prompts(__package__, "survey")
NOTHING_PICKED = "(none)"
_ENGLISH = re.compile(r"\b(why|what|how|which|the|your?|would|and)\b", re.IGNORECASE)
"""Most questions are in English, and are spared the words that ask for their language."""
_LARGEST = 1e15


def make_respondent(person: Person) -> Actor:
    """Return an actor who plays this person as the respondent of a survey."""
    return Actor(person, _PROMPTS["brief"])


async def probe_person(
    source: WayName,
    person: Person,
    scope: Scope,
    item: Item,
    text: str,
    order: Order,
    primed: QuestionPrepared | None = None,
) -> RawAnswer:
    """Ask one closed question by itself, and return the probabilities with no adjustment."""
    options = item.asked.options
    chances, _ = await elicit(source, make_respondent(person), scope, text, options, order, primed)
    return RawAnswer(
        person=person.id,
        question=item.asked.id,
        source=source,
        order=order,
        probabilities=tuple(chances),
    )


def traits_of(person: Person) -> dict[str, str]:
    """Return what the model is told about a person, keyed as conditions and piping name it."""
    return {name_key(trait): value for trait, value in person.told().items()}


@dataclass(frozen=True)
class Interviewer:
    """Asks every item of a questionnaire of one person at a time."""

    items: Sequence[Item]
    way: Way
    primed: Mapping[str, QuestionPrepared]
    """What was prepared for each item before anyone was asked, by the item's id."""
    tilts: Mapping[str, Mapping[Order, Array]]
    """For anchored items, what each option's odds are multiplied by, for each order."""
    language: str
    traits: Sequence[str]
    """The keys of the traits that anyone in the panel has."""
    unprimed: frozenset[str]
    """Items whose priming failed, and which wait for the next run."""
    problem: str
    """Why the priming of those items failed."""
    endowment: ActorFactory

    def identity(self) -> str:
        """Hash all that shapes an interview, besides the person and their orders."""
        items, primed = [item.identity() for item in self.items], map(asdict, self.primed.values())
        tilts = [
            tilt.round(9).tolist() for by_order in self.tilts.values() for tilt in by_order.values()
        ]
        return digest(items, asdict(self.way), [*primed], tilts, self.language, self.traits).hex()

    async def interview(self, person: Person, orders: Sequence[Order], scope: Scope) -> None:
        """Ask one person each item that applies to them, and emit their answers.

        `orders` has the order of the options for each item. If a call fails, the items that do not
        depend on it are still asked, and the failure is raised at the end.
        """
        known = dict.fromkeys(self.traits, "") | traits_of(person)
        chosen = dict(known)  # As `known`, but with piped options as the study file has them.
        wording: dict[str, str] = {}
        said: dict[str, str] = {}
        failures: list[CallFailed] = []
        waiting: set[str] = set()
        long_term, strategies = self.endowment.open_memory(person), self.endowment.config.strategy
        heard: list[Said] = []
        for time, (item, order) in enumerate(zip(self.items, orders, strict=True), 1):
            id_, key = item.asked.id, name_key(item.asked.id)
            needs = itertools.chain(
                item.draws_on, (name_key(seen_item.asked.id) for seen_item in item.sees)
            )
            if id_ in self.unprimed or (waiting and waiting.intersection(needs)):
                waiting.add(key)
                continue
            if waiting and scope.play.director.cues:  # What fires may hang on what is missing.
                break
            if scope.play.director.cues:
                person = await apply_interventions(scope / id_, person, time, heard)
            known[key] = chosen[key] = ""
            # Someone who lacks a value that would be piped in is not asked either.
            lacks_value = any(known.get(name) == "" for name in item.piped)
            offer = item.offer(known, order) if item.admits(chosen) and not lacks_value else None
            if not offer:
                scope.emit(Skipped(person=person.id, question=id_))
                continue
            wording[id_] = item.worded(known)
            actor = make_respondent(person)
            if strategies or long_term:
                actor.equip(strategies, None, [*filter(None, [long_term])])
            seen = [seen_item.asked.id for seen_item in item.sees if seen_item.asked.id in wording]
            for earlier in seen:
                actor.remember_exchange(wording[earlier], said.get(earlier, _PROMPTS["declined"]))
            try:
                if strategies and item.asked.form != "open":
                    await actor.act(scope / id_ / "musing", self._open_prompt(wording[id_]))
                answered = await self._answer(actor, item, wording[id_], order, offer, scope / id_)
                said[id_] = answered.text
                picks = [
                    offer.wordings[item.asked.options.index(option)] for option in answered.picked
                ]
                known[key] = item.spelled(picks or [answered.text])
                chosen[key] = item.spelled(answered.picked or [answered.text])
                if scope.play.director.cues:
                    question = Said(speaker="Interviewer", text=wording[id_], role="moderator")
                    heard += question, Said(speaker=actor.name, text=answered.text, time=time)
                saw = tuple(seen_id for seen_id in seen if seen_id in said)
                scope.emit(replace(answered, saw=saw) if saw else answered)
            except Unanswered as silence:
                scope.emit(Missed(who=person.id, what=id_, reason=str(silence)))
            except CallFailed as error:
                failures.append(error)
                waiting.add(key)
        if waiting:
            raise failures[0] if failures else CallFailed(self.problem)
        if long_term:  # Only now, so that no answer is swayed by one that it was not to see.
            for id_, answer in said.items():
                long_term.exchange(wording[id_], answer)
            await long_term.settle(scope / "memory")

    async def _answer(
        self, actor: Actor, item: Item, text: str, order: Order, offer: Offer, scope: Scope
    ) -> Answered:
        """Ask one item. The answer has `text` in the person's wording, `picked` in the study's."""
        answered = partial(Answered, person=actor.person.id, question=item.asked.id)
        if item.asked.form == "open":
            return answered(text=await actor.act(scope, self._open_prompt(text)))
        if item.asked.form == "number":
            return answered(text=await _ask_number(actor, item, text, scope))
        picked: list[int] = []
        if item.asked.form == "multi":
            turn = item.orders.index(order)
            chances, method, picked = await self._ask_multi(actor, item, text, offer, turn, scope)
        elif item.asked.form == "rank":
            chances, method, picked = await self._ask_ranking(actor, item, text, offer, scope)
        else:
            # What was prepared for the options as written does not fit piped ones.
            primed = None if item.piped_in_options else self.primed.get(item.asked.id)
            chances, method = await self._choose(actor, scope, text, offer, primed)
            picked = scope.random().choices(range(len(chances)), chances)
            if not item.piped_in_options:
                drawn = offer.wordings[picked[0]]
                return answered(text=drawn, probabilities=tuple(chances), method=method)
        return answered(
            text=JOINER.join(offer.wordings[index] for index in picked) or NOTHING_PICKED,
            probabilities=tuple(chances),
            picked=tuple(item.asked.options[index] for index in picked),
            method=method,
        )

    def _open_prompt(self, text: str) -> str:
        language = "" if _ENGLISH.search(text) else _PROMPTS["same_language"]
        if self.language:
            language = _PROMPTS["language"].format(language=self.language)
        return _PROMPTS["open"].format(text=text, language=language)

    async def _choose(
        self,
        actor: Actor,
        scope: Scope,
        text: str,
        offer: Offer,
        primed: QuestionPrepared | None = None,
    ) -> tuple[list[float], str]:
        """Return a probability for each option, which is 0 for any not shown, and the method."""
        source, order = source_of(self.way.name), offer.order
        chances, method = await elicit(source, actor, scope, text, offer.wordings, order, primed)
        tilt = tilt_of(self.tilts.get(primed.question, {}) if primed else {}, order)
        shown = dict(
            zip(sorted(order), adjust_probabilities(self.way, chances, tilt).tolist(), strict=True)
        )
        return [round(shown.get(index, 0.0), 6) for index in range(len(offer.wordings))], method

    async def _ask_multi(
        self, actor: Actor, item: Item, text: str, offer: Offer, turn: int, scope: Scope
    ) -> tuple[list[float], str, list[int]]:
        """Ask yes or no of each option, since a model that lists its picks stops too soon.

        `turn` is 0 for half the people and 1 for the rest, and decides whether yes comes first.
        """
        options, answers = item.asked.options, (_PROMPTS["yes"], _PROMPTS["no"])
        listed = JOINER.join(offer.wordings[index] for index in offer.order)
        chances, picked, method = [0.0] * len(options), [], "probabilities"
        for index in sorted(set(offer.order) - set(item.never_offered)):
            cue = _PROMPTS["multi"].format(text=text, options=listed, option=offer.wordings[index])
            sides = Offer(answers, (1, 0) if (index + turn) % 2 else (0, 1))
            option_scope = scope / options[index]
            (chances[index], _), method = await self._choose(actor, option_scope, cue, sides)
            if option_scope.random().random() < chances[index]:
                picked.append(index)
        if item.exclusive is not None:
            chances[item.exclusive] = round(math.prod(1 - chance for chance in chances), 6)
            picked = picked or [item.exclusive]
        return chances, method, picked

    async def _ask_ranking(
        self, actor: Actor, item: Item, text: str, offer: Offer, scope: Scope
    ) -> tuple[list[float], str, list[int]]:
        """Fill each place in turn from what is left. The probabilities are for first place."""
        remaining = list(offer.order)
        places = min(item.question.top or len(remaining), len(remaining))
        ranked: list[int] = []
        steps: list[tuple[list[float], str]] = []
        while len(ranked) < places:
            chosen, place_scope = remaining[0], scope / f"place {len(ranked) + 1}"
            if len(remaining) > 1:
                earlier = JOINER.join(offer.wordings[index] for index in ranked)
                cue = _PROMPTS["rank_next" if ranked else "rank"].format(text=text, earlier=earlier)
                steps.append(
                    await self._choose(
                        actor, place_scope, cue, Offer(offer.wordings, tuple(remaining))
                    )
                )
                chances = [steps[-1][0][index] for index in sorted(remaining)]
                (chosen,) = place_scope.random().choices(sorted(remaining), chances)
            remaining.remove(chosen)
            ranked.append(chosen)
        return *steps[0], ranked


async def _ask_number(actor: Actor, item: Item, text: str, scope: Scope) -> str:
    """Ask for a number within the question's bounds, and return it as text."""
    least, most = item.question.min, item.question.max
    bounds = {"least": least, "most": most}
    limits = [
        _PROMPTS[name].format(**{name: f"{bound:.15g}"})
        for name, bound in bounds.items()
        if bound is not None
    ]
    number = Field(ge=-_LARGEST if least is None else least, le=_LARGEST if most is None else most)
    reply_type = create_model("Number", answer=Annotated[float, number])
    reply: Any = await actor.answer_as(
        scope, _PROMPTS["number"].format(text=text, range="".join(limits)), reply_type, 30
    )
    return f"{reply.answer:.15g}"
