"""A resident's mind: what they know, and all that the model decides for them alone.

It never looks at the town. Each job is handed what the resident could see when it began.
"""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import Field, create_model

from townhall.agents import Actor
from townhall.agents.strategies.turn import Strategy
from townhall.core.clock import DAY, spoken
from townhall.core.errors import Unanswered
from townhall.core.events import (
    Appointed,
    Changed,
    Intended,
    Missed,
    Noticed,
    Quizzed,
    Resolved,
    Sort,
    Stay,
)
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.memory.mind import Mind
from townhall.models.asking import both_ways
from townhall.people import Person
from townhall.worlds.town.layout import TICK, Layout

PROMPTS = load_prompts(__package__, "resident")
_DIARY, _QUIZ = load_prompts(__package__, "appointment"), load_prompts(__package__, "quiz")
_STRETCH, _MOST_PARTS = 80, 7
"""The minutes that a part of a plan takes at least, and the parts of a long day."""
_YES_OR_NO: Any = Literal["yes", "no"]
OWN, _STALE = 1.0, 0.02
"""The importance of what they know at first hand, and what one telling takes off it."""
_WORTH_TELLING = 0.91
"""Just above the importance of an insight, which they keep to themselves."""
_DOING = 90
"""Characters that say what someone is doing."""


@dataclass(frozen=True, slots=True)
class View:
    """What a resident has before them."""

    time: int
    stay: Stay
    rooms: Mapping[str, Mapping[str, str]]


@dataclass(frozen=True, slots=True)
class Outcome:
    """What a job asks of the town."""

    plan: Sequence[Stay] = ()
    stay: Stay | None = None
    change: Changed | None = None
    appointments: Sequence[Appointed] = ()


@dataclass
class Resident:
    person: Person
    layout: Layout
    hours: tuple[int, int]
    mind: Mind | None
    strategies: Sequence[Strategy] = ()
    knows: Sequence[str] = ()
    """What they knew at the start, and never forget."""
    acquaintances: Mapping[str, str] = field(default_factory=dict)
    """Whom they knew at the start, and how."""
    opinions: dict[str, str] = field(default_factory=dict)
    noted: dict[str, float] = field(default_factory=dict)
    """What they took from their last talk, with its importance."""
    _told: Counter[str] = field(default_factory=Counter)
    _weighed: dict[tuple[str, int], bool] = field(default_factory=dict)
    """Whether they mean to be at each place and time that they have heard of."""

    @property
    def name(self) -> str:
        return self.person.name

    def actor(self, *scene: str) -> Actor:
        """Each scene starts afresh, so a prompt stays short however long the day is."""
        actor = Actor(self.person, PROMPTS["brief"])._endow(self.strategies, None)
        return actor._set("\n".join(filter(None, scene)))

    def scene(self, view: View) -> str:
        return _scene(self.name, view.time, view.stay)

    async def on_mind(self, scope: Scope, query: str = "") -> dict[str, float]:
        """Recall what bears on a query, with its importance. With none, what they might pass on."""
        known = {}
        if self.mind:
            kinds: tuple[Sort, ...] = () if query else ("fact", "insight")
            found = await self.mind.recall(scope, query or PROMPTS["worth_telling"], kinds=kinds)
            known = {it.text: it.importance for it in found}
        return known | dict.fromkeys(self.knows, OWN)

    def listed(self, known: Iterable[str]) -> str:
        return _listed(self.name, known)

    def subject(self, known: Mapping[str, float]) -> str:
        """Pick the news to bring up, if any: what matters most, less for each time it was told."""
        news = [text for text, importance in known.items() if importance >= _WORTH_TELLING]
        best = max(reversed(news), key=lambda it: known[it] - _STALE * self._told[it], default="")
        self._told[best] += 1
        return best

    async def mull(self, scope: Scope) -> None:
        """Commit a talk to memory, and reflect if there is enough to go on."""
        noted, self.noted = self.noted, {}
        if self.mind and noted:
            await self.mind.note(scope, noted)

    async def wake(self, scope: Scope, view: View, bedtime: int) -> Outcome:
        made = []
        if view.time < DAY:
            for number, text in enumerate(self.knows, 1):
                made += await self.heed(scope / f"news {number}", view, [("", text)])
        plan = await self._plan(scope, view.time, bedtime)
        if self.mind and view.time < DAY:
            await self.mind.note(scope / "memory", dict.fromkeys(self.knows, OWN))
        return Outcome(plan=plan, appointments=made)

    async def become(self, scope: Scope, traits: Mapping[str, str]) -> None:
        self.person = self.person._with(traits)

    async def _plan(self, scope: Scope, start: int, end: int) -> list[Stay]:
        rng, places = scope.random(), self.layout.haunts(self.name)
        parts = min(max(2, (end - start) // _STRETCH), _MOST_PARTS)
        # Each keeps their own hours, or the whole town would get up and move at once.
        times = [start + rng.randrange(2 * TICK, 5 * TICK)] + [
            start + int((end - start) * (at + rng.uniform(-0.2, 0.2)) / parts)
            for at in range(1, parts)
        ]
        keys = {spoken(time): time for time in sorted(it - it % TICK for it in times)}
        place: Any = Literal[*places]
        part = create_model("Part", doing=(str, ...), place=(place, ...))
        fields: Any = {f"at{at}": (part, Field(alias=key)) for at, key in enumerate(keys)}
        work, home = self.layout.workplaces.get(self.name), self.layout.homes[self.name]
        cue = PROMPTS["plan"].format(
            name=self.name,
            work=PROMPTS["works"].format(name=self.name, place=work) if work else "",
            home=PROMPTS["home"].format(name=self.name, place=home) * (self.name not in home),
            places=", ".join(places),
            first=next(iter(keys)),
        )
        actor, stays = self.actor(self.listed(await self.on_mind(scope / "recall"))), []
        with self.excused(scope, "plan"):
            plan = await actor.fill(scope, cue, create_model("Plan", **fields), 60 * len(keys))
            stays = [
                Stay(start=time, place=self._meant(it.place, it.doing), doing=_doing(it.doing))
                for time, (_, it) in zip(keys.values(), plan, strict=True)
            ]
        scope.emit(Intended(person=self.name, stays=tuple(stays)))
        return stays

    def _meant(self, place: str, doing: str) -> str:
        """A small model writes "opens the bakery", and then gives home as the place."""
        if place != self.layout.homes[self.name]:
            return place
        named = self.layout.named_in(doing, place)
        return named if named and self.layout.places[named].is_public else place

    async def refine(self, scope: Scope, view: View) -> Outcome:
        """Turn a stretch of the plan into a task, which may use an object in any room."""
        with self.excused(scope, "task"):
            return await self._step(scope, self.actor(self.scene(view)), view, "detail")
        return Outcome()

    async def notice(self, scope: Scope, view: View, text: str, *, is_news: bool) -> Outcome:
        """Take something in. If it is news, react to it or carry on."""
        outcome = Outcome()
        if is_news:
            actor = self.actor(self.scene(view), PROMPTS["happening"].format(text=text))
            with self.excused(scope, "reaction"):
                wording = (PROMPTS[key] for key in ("respond", "drop", "carry_on"))
                if await self.decides(scope / "whether", actor, *wording, twice=True):
                    outcome = await self._step(scope, actor, view, "reaction")
            outcome = replace(outcome, appointments=await self.heed(scope, view, [("", text)]))
        scope.emit(Noticed(person=self.name, time=view.time, text=text, reacted=bool(outcome.stay)))
        if self.mind and is_news:
            await self.mind.note(scope / "memory", {text: OWN})
        elif self.mind:
            self.mind.notice(self.name, text)
        return outcome

    async def _step(
        self, scope: Scope, actor: Actor, view: View, why: Literal["detail", "reaction"]
    ) -> Outcome:
        rooms = {thing: room for room, things in view.rooms.items() for thing in things}
        fields: dict[str, Any] = {"doing": (str, ...)}
        if why == "reaction":
            fields["place"] = Literal[*{view.stay.place: 0, **self._haunts}], ...
        if rooms:
            fields |= {"object": (Literal[*rooms, PROMPTS["nothing"]], ...), "state": (str, ...)}
        things = "; ".join(
            PROMPTS["thing"].format(thing=it, state=view.rooms[room][it])
            for it, room in rooms.items()
        )
        cue = PROMPTS["step"].format(
            question=PROMPTS["react" if why == "reaction" else why].format(name=self.name),
            things=things and f" {PROMPTS['things'].format(things=things)}{PROMPTS['used']}",
            shape=json.dumps(dict.fromkeys(fields, "...")),
        )
        step = (await actor.fill(scope, cue, create_model("Step", **fields), 90)).model_dump()
        here, thing, state = (
            view.stay.place,
            step.get("object"),
            shortened(step.get("state", ""), 40),
        )
        place, room, change = step.get("place", here), rooms.get(thing, ""), None
        if thing in rooms and state and state != view.rooms[room][thing]:
            change = Changed(time=0, place=here, room=room, thing=thing, state=state, by=self.name)
        doing = _doing(step["doing"])
        return Outcome(
            stay=Stay(start=0, place=place, doing=doing, room=room * (place == here), why=why),
            change=change,
        )

    @property
    def _haunts(self) -> dict[str, None]:
        return dict.fromkeys(self.layout.haunts(self.name))

    async def heed(
        self, scope: Scope, view: View, lines: Sequence[tuple[str, str]]
    ) -> list[Appointed]:
        """Decide on the first time and place in these words that they have not weighed yet.

        Code finds the two, so nobody can keep an appointment that was never put into words.
        """
        for number, (source, line) in enumerate(lines, 1):
            found = self.layout.rendezvous(line, view.time, self.hours, view.stay.place)
            if not found or found[:2] in self._weighed:
                continue
            place, at, words = found
            answer = [it for it in lines[number:] if it[0] == self.name][:1]
            told = (
                _DIARY["heard" if who else "known"].format(source=who, name=self.name, words=text)
                for who, text in [(source, words), *answer]
            )
            actor = self.actor(self.scene(view), *self._bookings(view.time), *told)
            wording = (_DIARY[key] for key in ("ask", "yes", "no"))
            with self.excused(scope, "appointment"):
                going = await self.decides(
                    scope / "appointment", actor, *wording, twice=True, place=place, time=spoken(at)
                )
                self._weighed[place, at] = going
                when = {"time": view.time, "at": at}
                made = Appointed(
                    person=self.name, place=place, words=words, source=source, going=going, **when
                )
                scope.emit(made)
                return [made]
        return []

    def _bookings(self, now: int) -> list[str]:
        return [
            _DIARY["booked"].format(name=self.name, place=place, time=spoken(at))
            for (place, at), is_going in self._weighed.items()
            if is_going and at > now
        ]

    async def resolve(self, scope: Scope, view: View, it: Appointed) -> Outcome:
        """Keep an appointment or break it."""
        promise = _DIARY["promised"].format(
            name=self.name, place=it.place, time=spoken(it.at), words=it.words
        )
        actor, kept = self.actor(self.scene(view), promise), False
        with self.excused(scope, "appointment"):
            wording = (_DIARY[key] for key in ("due", "keep", "skip"))
            kept = await self.decides(scope, actor, *wording, place=it.place)
        scope.emit(Resolved(person=self.name, time=view.time, place=it.place, at=it.at, kept=kept))
        return Outcome(stay=stay_for(it) if kept else None)

    async def quiz(self, scope: Scope, news: str, question: str) -> None:
        """Ask what they know. They do not remember being asked."""
        known = self.listed(await self.on_mind(scope / "recall", question))
        actor = self.actor(known, _QUIZ["that_is_all" if known else "blank"].format(name=self.name))
        cue = _QUIZ["ask"].format(name=self.name, question=question)
        with self.excused(scope, "interview"):
            form = create_model("Answer", answer=(str, ...), heard=(_YES_OR_NO, ...))
            it: Any = await actor.fill(scope, cue, form, 100, temperature=0)
            answer = shortened(it.answer, 400)
            scope.emit(
                Quizzed(person=self.name, news=news, claims=it.heard == "yes", answer=answer)
            )

    async def decides(
        self, scope: Scope, actor: Actor, *wording: str, twice: bool = False, **names: str
    ) -> bool:
        """Put a question with its yes and its no, and draw the answer by the model's odds.

        A small model that has no view picks the first option. Asked once, that is yes, which
        suits what people usually do: greet a neighbour, or keep their word.
        """
        question, yes, no = (it.format(name=self.name, **names) for it in wording)
        order = yes, no
        if twice:
            choice = await both_ways(scope, order, lambda at, it: actor.choose(at, question, it))
        else:
            choice = await actor.choose(scope, question, order)
        return scope.random().random() < choice.probabilities[0]

    @contextlib.contextmanager
    def excused(self, scope: Scope, what: str) -> Iterator[None]:
        """Go on without a decision that the model will not make, and put that on the record."""
        try:
            yield
        except Unanswered as silence:
            scope.emit(Missed(who=self.name, what=what, reason=str(silence)))


def _scene(name: str, time: int, stay: Stay) -> str:
    clock, day = spoken(time), time // DAY
    return PROMPTS["scene"].format(
        time=PROMPTS["day"].format(day=day + 1, time=clock) if day else clock,
        name=name,
        place=stay.place,
        doing=stay.doing[:1].lower() + stay.doing[1:],
    )


def interviewed(
    name: str, knows: Sequence[str], time: int, here: Sequence[Stay], plan: Sequence[Stay]
) -> str:
    """Set the scene for a user's questions. Before the day begins there is no `here` or `plan`."""
    parts = "; ".join(f"{spoken(it.start)}, {it.place}: {it.doing}" for it in plan)
    planned = parts and PROMPTS["planned"].format(name=name, parts=parts)
    lines = _listed(name, knows), planned, *(_scene(name, time, it) for it in here)
    return "\n".join(filter(None, lines))


def _listed(name: str, known: Iterable[str]) -> str:
    lines = "\n".join(f"- {text}" for text in known)
    return lines and PROMPTS["on_mind"].format(name=name, lines=lines)


def stay_for(it: Appointed) -> Stay:
    doing = _DIARY["doing"].format(words=shortened(it.words, 200))
    return Stay(start=it.at, place=it.place, doing=doing, why="appointment")


def _doing(text: str) -> str:
    return shortened(text, _DOING).rstrip(".") or PROMPTS["idle"]
