"""A resident's mind: what they know, and how the model is asked to decide for them.

It never looks at the town. Each job is handed what the resident could see when it began.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from townhall.agents import Actor
from townhall.agents.strategies.turn import Strategy
from townhall.core.clock import DAY, spoken
from townhall.core.errors import Unanswered
from townhall.core.events.common import Missed
from townhall.core.events.memory import Sort
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.memory.long_term import LongTermMemory
from townhall.memory.wording import as_recalled
from townhall.models.asking import both_ways
from townhall.people import Person
from townhall.studies.town.events import Appointed, Changed, Stay
from townhall.studies.town.world.layout import Layout

PROMPTS = load_prompts(__package__, "resident")
OWN, _STALE = 1.0, 0.02
"""The importance of what they know at first hand, and what one telling takes off it."""
_TODAY, _TOMORROW = re.compile(r"(?i)\bto(day|night)\b"), re.compile(r"(?i)\btomorrow\b")
_WORTH_TELLING = 0.91
"""Just above the importance of an insight, which they keep to themselves."""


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
    mind: LongTermMemory | None
    strategies: Sequence[Strategy] = ()
    knows: Sequence[str] = ()
    """What they knew at the start, and never forget."""
    acquaintances: Mapping[str, str] = field(default_factory=dict)
    """Whom they knew at the start, and how."""
    opinions: dict[str, str] = field(default_factory=dict)
    noted: dict[str, float] = field(default_factory=dict)
    """What they took from their last talk, with its importance."""
    _learned: dict[str, int] = field(default_factory=dict)
    """The day on which each fact was noted."""
    _told: Counter[str] = field(default_factory=Counter)
    weighed: dict[tuple[str, int], bool] = field(default_factory=dict)
    """Whether they mean to be at each place and time that they have heard of."""

    @property
    def name(self) -> str:
        return self.person.name

    def actor(self, *scene: str) -> Actor:
        """Each scene starts afresh, so a prompt stays short however long the day is."""
        actor = Actor(self.person, PROMPTS["brief"]).equip(self.strategies, None)
        return actor.set_scene("\n".join(filter(None, scene)))

    def scene(self, view: View) -> str:
        return scene_of(self.name, view.time, view.stay)

    async def on_mind(self, scope: Scope, time: int, query: str = "") -> dict[str, float]:
        """Recall what bears on a query, with its importance. With none, what they might pass on."""
        known = {}
        if self.mind:
            kinds: tuple[Sort, ...] = () if query else ("fact", "insight")
            found = await self.mind.recall(scope, query or PROMPTS["worth_telling"], kinds=kinds)
            # What may be out of date is known, but is no news to pass on.
            known = {as_recalled(it): 0 if it.superseded_by else it.importance for it in found}
        known |= dict.fromkeys(self.knows, OWN)
        return dict(self._dated(text, it, time // DAY) for text, it in known.items())

    def _dated(self, text: str, importance: float, today: int) -> tuple[str, float]:
        """Yesterday's "tomorrow" is today. What was for a day that is over is news no longer."""
        days = today - self._learned.get(text, 0 if text in self.knows else today)
        if days == 1 and not _TODAY.search(text):
            return _TOMORROW.sub(PROMPTS["today"], text), importance
        if days and (_TODAY.search(text) or _TOMORROW.search(text)):
            return PROMPTS["over"].format(day=today - days + 1, text=text), 0
        return text, importance

    def subject(self, known: Mapping[str, float]) -> str:
        """Pick the news to bring up, if any: what matters most, less for each time it was told."""
        news = [text for text, importance in known.items() if importance >= _WORTH_TELLING]
        best = max(reversed(news), key=lambda it: known[it] - _STALE * self._told[it], default="")
        self._told[best] += 1
        return best

    async def mull(self, scope: Scope, time: int) -> None:
        """Commit what was noted to memory, and reflect if there is enough to go on."""
        noted, self.noted = self.noted, {}
        if self.mind and noted:
            self._learned |= dict.fromkeys(noted, time // DAY)
            await self.mind.note(scope, noted)

    async def become(self, scope: Scope, traits: Mapping[str, str]) -> None:
        self.person = self.person.with_traits(traits)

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


def scene_of(name: str, time: int, stay: Stay) -> str:
    clock, day = spoken(time), time // DAY
    return PROMPTS["scene"].format(
        time=PROMPTS["day"].format(day=day + 1, time=clock) if day else clock,
        name=name,
        place=stay.place,
        doing=stay.doing[:1].lower() + stay.doing[1:],
    )


def listed(name: str, known: Iterable[str]) -> str:
    lines = "\n".join(f"- {text}" for text in known)
    return lines and PROMPTS["on_mind"].format(name=name, lines=lines)
