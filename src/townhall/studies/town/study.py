"""A town as a study: its settings, and the day with the interviews that follow it."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PrivateAttr, SerializationInfo, model_validator

from townhall.agents.config import AgentConfig
from townhall.core.clock import DAY
from townhall.core.data import Line, mistake
from townhall.core.events.base import Event
from townhall.core.events.common import Intervened
from townhall.core.inputs import NAMES_ONLY
from townhall.core.keywords import MemoryInput, OneOrMore, SettingsInput, StrategyInput, TextInput
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope, seeded
from townhall.core.text import name_key, suggest_spelling
from townhall.engine.actors import ActorFactory
from townhall.engine.interventions import Directed
from townhall.engine.study import PeopleInput, Prepared, roster
from townhall.engine.ties import PeopleIndex, Relationship, people_called
from townhall.journal import Run, Unit, record
from townhall.memory.settings import MemorySetting, MemorySettings
from townhall.people import Panel, Person, SettingError, gather
from townhall.people.names import with_names
from townhall.society.events import Seeded, Tied
from townhall.society.news import NEWS_LIST, News, Time, to_minutes
from townhall.studies.town.events import Mapped
from townhall.studies.town.places import Place, map_places
from townhall.studies.town.story import Chronicle
from townhall.studies.town.world import town
from townhall.studies.town.world.layout import TICK, Layout
from townhall.studies.town.world.questioning import quiz
from townhall.studies.town.world.resident import Resident
from townhall.worlds.directing import NARRATOR
from townhall.worlds.schedule import Schedule

MOST_RESIDENTS = 5000
_USUAL_MEMORY = {"recall": 4, "consolidate_every": 0, "reflect_every": 6}
"""Residents note facts as they part, so they need no consolidating."""
_HEARD = load_prompts(__package__, "quiz")["heard"]
_GATHERING, _CIRCLE = 120, 50
"""Minutes; and the most people who all know each other for sharing a home or a workplace."""


class TownNews(News):
    ask: Line = ""
    """What everyone is asked at the end. It should not give the news away."""
    place: Line = ""
    at: Time | None = None
    until: Time | None = None
    """These three are of a gathering, to count who came."""

    @model_validator(mode="after")
    def _check_gathering(self) -> Self:
        if bool(self.place) != bool(self.at) or (self.until and not self.at):
            raise mistake("a gathering needs both `place` and `at`. Add the other.")
        if self.at and self.until and to_minutes(self.until) <= to_minutes(self.at):
            raise mistake(
                "it must end after it starts. On a later day, write day 2 19:00.", "until"
            )
        return self


@dataclass(frozen=True, kw_only=True)
class PreparedTown(Prepared):
    """The residents, and the memories that they start with."""

    endowment: ActorFactory

    def identity(self) -> object:
        return super().identity(), self.endowment.identity(*self.people)


def _dump_memory(memory: MemorySettings | None, info: SerializationInfo) -> Any:
    """A town has defaults of its own, so a blank would read back as on, and 5 as a choice."""
    if info.context == NAMES_ONLY:
        return memory and memory.model_dump(mode=info.mode, context=info.context)
    if memory is None:
        return False
    return memory.model_dump(mode=info.mode, context=info.context, exclude_unset=True)


class Town(AgentConfig, Directed[PreparedTown]):
    kind: Literal["town"] = "town"
    places: Annotated[tuple[Place, ...], Field(max_length=10_000)] = ()
    relationships: Annotated[tuple[Relationship, ...], Field(max_length=10_000)] = ()
    news: Annotated[tuple[TownNews, ...], *NEWS_LIST] = ()
    start: Time = "07:00"
    end: Time = "21:00"
    days: Annotated[int, Field(ge=1, le=30)] = 1
    meetings: Annotated[int, Field(ge=0, le=50)] = 4
    """The most that one resident has in a day. It is what decides the cost."""
    memory: Annotated[MemorySetting, PlainSerializer(_dump_memory)] = MemorySettings()

    _lockstep: bool = PrivateAttr(False)
    """The same run, slower: for tests and benchmarks to compare with."""

    if TYPE_CHECKING:  # The keywords take looser values than the fields hold.

        def __init__(
            self,
            *,
            people: PeopleInput,
            title: str | None = None,
            places: Sequence[str | SettingsInput] | None = None,
            relationships: Sequence[Sequence[TextInput] | SettingsInput] | None = None,
            news: OneOrMore[SettingsInput] | None = None,
            start: str | None = None,
            end: str | None = None,
            days: int | None = None,
            meetings: int | None = None,
            memory: MemoryInput | None = None,
            strategy: StrategyInput | None = None,
            interventions: OneOrMore[SettingsInput] | None = None,
            kind: Literal["town"] | None = None,
        ) -> None: ...

    @property
    def _calendar(self) -> town.Calendar:
        start, end = (to_minutes(it) // TICK * TICK for it in (self.start, self.end))
        return town.Calendar(hours=(start, end), days=self.days, meetings=self.meetings)

    @model_validator(mode="after")
    def _check(self) -> Self:
        start, end = self._calendar.hours
        if not start + 60 <= end <= DAY:
            message = "a day lasts an hour or more and ends by 24:00. For longer, set `days`."
            raise mistake(message, "end" if "end" in self.model_fields_set else "start")
        return self

    @classmethod
    def upgrade_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """The first release stored `memory: false` as null, which reads as the default: on."""
        return settings | {"memory": False} if settings.get("memory", True) is None else settings

    def times(self) -> Sequence[range]:
        return [self._calendar.ticks(day) for day in range(self.days)]

    def prepare(self, seed: int) -> PreparedTown:
        panel = gather(self.people, seed, called=people_called(self))
        if len(panel.people) > MOST_RESIDENTS:
            raise SettingError(
                f"a town takes at most {MOST_RESIDENTS:,} people, and this has "
                f"{len(panel.people):,}. Add `sample: 25` under `people:`.",
                "people",
            )
        named = with_names(panel.listing, seeded(seed, "names"), [NARRATOR], panel.withheld_names)
        self._setting(named)
        memory = self.memory and self.memory.model_copy(
            update={k: v for k, v in _USUAL_MEMORY.items() if k not in self.memory.model_fields_set}
        )
        endowment = ActorFactory.of(self.model_copy(update={"memory": memory}), panel, panel.notes)
        return PreparedTown(panel=Panel(named, named, panel.notes), endowment=endowment)

    def check_action(self, action: Intervened, panel: Panel) -> None:
        layout = Layout(map_places(self.places, panel.people))
        for wanted in action.objects:
            if not any(layout.objects(wanted)):
                things = (thing for _, _, thing in layout.objects())
                raise ValueError(
                    f"the town has no object {wanted!r}. {suggest_spelling(wanted, things)}"
                )
        super().check_action(replace(action, objects={}), panel)

    def _setting(self, people: Sequence[Person]) -> tuple[list[Mapped], list[Tied], list[Seeded]]:
        places, roll = map_places(self.places, people), PeopleIndex(people)
        circles = [
            it for place in places for it in (place.lives, place.works) if len(it) <= _CIRCLE
        ]
        circles += (
            roll.names(it.between, "relationships", at) for at, it in enumerate(self.relationships)
        )
        known: dict[str, dict[str, None]] = defaultdict(dict)
        for one, other in (pair for it in circles for pair in itertools.permutations(it, 2)):
            known[one][other] = None
        ties = [Tied(person=name, others=tuple(others)) for name, others in known.items()]
        news, by_key = [], {name_key(it.name): it.name for it in places}
        for at, it in enumerate(self.news):
            if it.place and name_key(it.place) not in by_key:
                hint = suggest_spelling(it.place, by_key.values())
                raise SettingError(f"there is no place {it.place!r}. {hint}", "news", at, "place")
            news.append(it.make_seed_event(people, at))
            if it.at:
                if not any(span.start <= to_minutes(it.at) < span.stop for span in self.times()):
                    message = (
                        f"the town is not awake at {it.at}. Change it, or `start`, `end` or `days`."
                    )
                    raise SettingError(message, "news", at, "at")
                until = to_minutes(it.until) if it.until else to_minutes(it.at) + _GATHERING
                news[-1] = replace(
                    news[-1], place=by_key[name_key(it.place)], at=to_minutes(it.at), until=until
                )
        return places, ties, news

    def size(self, prepared: PreparedTown) -> tuple[int, str]:
        return sum(map(len, self.times())) + len(prepared.people) * len(self.news), "steps"

    async def execute(self, run: Run, prepared: PreparedTown) -> None:
        places, ties, news = self._setting(prepared.people)
        setting: list[Event] = [*places, *ties, *news]
        await run.play([roster(prepared.panel), record("setting", setting)])
        layout, hours = Layout(places), self._calendar.hours
        others, hows = {it.person: it.others for it in ties}, self._hows(prepared.people)

        async def live(scope: Scope) -> None:
            residents = [
                Resident(
                    person=it,
                    layout=layout,
                    hours=hours,
                    mind=prepared.endowment.mind(it),
                    strategies=self.strategy,
                    knows=[one.text for one in news if it.name in one.known_by],
                    acquaintances={k: hows.get((it.name, k), "") for k in others.get(it.name, ())},
                )
                for it in prepared.people
            ]
            await self._live(scope, layout, residents, news, run.concurrency)

        own = self.model_dump(mode="json", include={"news", "relationships"})
        inputs = prepared.identity(), [*map(asdict, setting)], asdict(self._calendar), own
        await run.play([Unit(("town",), inputs, live, self.size(prepared)[0])])

    def _hows(self, people: Sequence[Person]) -> dict[tuple[str, ...], str]:
        roll = PeopleIndex(people)
        return {
            pair: it.how
            for it in self.relationships
            for pair in itertools.permutations(roll.names(it.between), 2)
        }

    async def _live(
        self,
        scope: Scope,
        layout: Layout,
        residents: Sequence[Resident],
        news: Sequence[Seeded],
        width: int,
    ) -> None:
        chronicle, last = Chronicle(news), self.times()[-1][-1]
        async with Schedule(
            scope.watched(chronicle.note), width, lockstep=self._lockstep
        ).open() as schedule:
            await town.TownSimulation(scope, schedule, layout, residents, self._calendar).live()
            for resident, it in itertools.product(residents, self.news):
                question = it.ask or _HEARD.format(word=(it.words or [it.id])[0])
                asked = functools.partial(quiz, resident, news=it.id, question=question, time=last)
                schedule.start(scope / "interview" / resident.name / it.id, [resident.name], asked)
        await chronicle.tell(scope / "story")
