"""A town's clock. It moves bodies, sees who is near what, and starts a job for each decision."""

import functools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from townhall.core.clock import DAY, format_time
from townhall.core.direction import Cue, met
from townhall.core.events.common import Intervened, Tick
from townhall.core.scope import Scope
from townhall.studies.town.events import Appointed, Changed, Moved, Stay
from townhall.studies.town.world.appointments import resolve, stay_for
from townhall.studies.town.world.body import Body
from townhall.studies.town.world.layout import TICK, Layout
from townhall.studies.town.world.planning import notice, refine, wake
from townhall.studies.town.world.resident import PROMPTS, Outcome, Resident, View
from townhall.studies.town.world.talk import Talk, meet
from townhall.worlds.directing import addresses
from townhall.worlds.schedule import Schedule

NOTICE = 3 * TICK
"""People finish what they are doing before a decision moves them. So long may the clock run on."""
_PASSING = 0.25
"""What a meeting counts for if nobody spoke."""
_TASKS, _COMPANY = 2, 3
"""The most stretches of a plan that are refined in a day, and the most people in a talk."""


@dataclass(frozen=True, kw_only=True)
class Calendar:
    hours: tuple[int, int]
    days: int
    meetings: int
    """The most that one resident has in a day."""

    def ticks(self, day: int) -> range:
        return range(day * DAY + self.hours[0], day * DAY + self.hours[1], TICK)


class Town:
    def __init__(
        self,
        scope: Scope,
        schedule: Schedule,
        layout: Layout,
        residents: Sequence[Resident],
        calendar: Calendar,
    ) -> None:
        self._scope = scope
        self._schedule = schedule
        self._layout = layout
        self._residents = {it.name: it for it in residents}
        self._calendar = calendar
        self._director = scope.play.director
        self._director.take()
        self._bodies: dict[str, Body] = {}
        self._changes: dict[str, dict[str, Changed]] = defaultdict(dict)
        """The latest of each object in each place."""
        self._met: list[Cue] = []
        self._time = 0

    async def live(self) -> None:
        for day in range(self._calendar.days):
            ticks = self._calendar.ticks(day)
            for self._time in ticks:
                self._schedule.emit(Tick(time=self._time))
                await self._schedule.reach(self._time)
                if self._time == ticks.start:
                    await self._wake(ticks.stop)
                self._tick((self._time - ticks.start) / (ticks.stop - ticks.start))

    def _at(self, *what: str) -> Scope:
        seed = self._director.seed_at(self._time, self._scope.seed)
        return replace(
            self._scope, seed=seed, path=(*self._scope.path, format_time(self._time), *what)
        )

    async def _wake(self, bedtime: int) -> None:
        for name, resident in self._residents.items():
            home = Stay(start=self._time, place=self._layout.homes[name], doing=PROMPTS["waking"])
            body, yesterday = Body(name, home, plan=[home]), self._bodies.get(name)
            body.head_start = self._at(name).random().uniform(0.8, 1.8)
            if yesterday:
                body.seen, body.appointments = yesterday.seen, yesterday.appointments
                body.detours = [it for it in yesterday.detours if it.why == "appointment"]
            self._bodies[name] = body
            work = functools.partial(wake, resident, view=self._view(body), bedtime=bedtime)
            self._decide(body, "plan", work, 2 * TICK)

    def _tick(self, part_of_day: float) -> None:
        rooms: dict[tuple[str, str], list[Body]] = defaultdict(list)
        for body in self._bodies.values():
            if body.move(self._time, self._layout):
                self._schedule.emit(Moved(person=body.name, time=self._time, stay=body.stay))
        for event in self._director.fire(self._time, self._met):
            self._intervene(event)
        most = self._calendar.meetings
        for body in self._bodies.values():
            self._mind_appointments(body)
            if self._time >= body.stay.start:
                self._look_around(body)
                self._refine(body, part_of_day)
                # Meetings are spread over the day, or all would be used up at breakfast.
                allowed = min(most * part_of_day + body.head_start, most)
                if self._time >= body.free_at and int(body.meetings) + 1 <= allowed:
                    rooms[body.stay.place, body.stay.room].append(body)
        for (place, room), bodies in rooms.items():
            if len(bodies) > 1:
                self._mingle(self._at(place, room), bodies)

    def _view(self, body: Body) -> View:
        changes = self._changes.get(body.stay.place, {})
        rooms = {
            room: {it: changes[it].state if it in changes else state for it, state in own.items()}
            for room, own in self._layout.places[body.stay.place].rooms.items()
        }
        return View(self._time, body.stay, rooms)

    def _decide(
        self,
        body: Body,
        what: str,
        work: Callable[[Scope], Awaitable[Outcome]],
        delay: int = NOTICE,
    ) -> None:
        then = functools.partial(self._carry_out, body.name, body.aim)
        self._schedule.start(self._at(body.name, what), [body.name], work, then, self._time + delay)

    def _carry_out(self, name: str, aim: Stay | None, outcome: Outcome) -> None:
        body, stay = self._bodies[name], outcome.stay
        body.plan = outcome.plan or body.plan
        self._book(outcome.appointments)
        if not stay or (stay.why == "detail" and body.aim is not aim):  # They have moved on.
            return
        body.detours.append(replace(stay, start=stay.start or self._time))
        if change := outcome.change:
            body.seen[change.place, change.thing] = change.state
            self._change(replace(change, time=self._time))

    def _change(self, change: Changed) -> None:
        self._changes[change.place][change.thing] = change
        self._schedule.emit(change)

    def _book(self, appointments: Sequence[Appointed]) -> None:
        for it in (it for it in appointments if it.going):
            body = self._bodies[it.person]
            if self._time > self._last_thought(body, it):  # It is too soon for second thoughts.
                body.detours.append(stay_for(it))
            else:
                body.appointments.append(it)

    def _last_thought(self, body: Body, it: Appointed) -> int:
        return it.at - self._layout.travel(body.stay.place, it.place) - NOTICE

    def _mind_appointments(self, body: Body) -> None:
        for it in [it for it in body.appointments if self._time >= self._last_thought(body, it)]:
            body.appointments.remove(it)
            work = functools.partial(
                resolve, self._residents[body.name], view=self._view(body), it=it
            )
            self._decide(body, f"appointment at {it.place}, {format_time(it.at)}", work)

    def _look_around(self, body: Body) -> None:
        place = body.stay.place
        for it in self._changes.get(place, {}).values():
            # What a neighbour does to a kettle in another room goes unseen. A fire does not.
            if body.seen.get((place, it.thing)) != it.state and (
                it.room == body.stay.room or not it.by
            ):
                body.seen[place, it.thing] = it.state
                text = PROMPTS["saw"].format(place=place, thing=it.thing, state=it.state)
                self._tell(body, it.thing, text, is_news=not it.by)

    def _tell(self, body: Body, what: str, text: str, *, is_news: bool = True) -> None:
        work = functools.partial(
            notice, self._residents[body.name], view=self._view(body), text=text, is_news=is_news
        )
        if is_news:
            self._decide(body, f"notice {what}", work, TICK)
        else:
            self._schedule.start(self._at(body.name), [body.name], work)

    def _refine(self, body: Body, part_of_day: float) -> None:
        is_settled = body.stay.why == "plan" and self._time == body.stay.start + NOTICE
        is_due = len(body.refined) <= _TASKS * part_of_day and body.aim not in body.refined
        if is_settled and is_due and body.aim:
            body.refined.append(body.aim)
            work = functools.partial(refine, self._residents[body.name], view=self._view(body))
            self._decide(body, "task", work)

    def _mingle(self, scope: Scope, bodies: list[Body]) -> None:
        """Chance decides who notices whom. Nobody meets the same person twice in a day."""
        scope.random().shuffle(bodies)
        while bodies:
            company = [bodies.pop()]
            for other in reversed(bodies[-4 * _COMPANY :]):
                if len(company) < _COMPANY and all(other.name not in it.met for it in company):
                    company.append(other)
            if len(company) > 1:
                bodies = [it for it in bodies if all(it is not one for one in company)]
                self._meet(company)

    def _meet(self, company: Sequence[Body]) -> None:
        names, watching = [it.name for it in company], self._director.watching(self._time)
        views = [(self._residents[it.name], self._view(it)) for it in company]
        for body in company:
            body.met.update(names)
            body.meetings, body.free_at = body.meetings + 1, self._time + NOTICE

        async def work(scope: Scope) -> tuple[Talk, list[Cue]]:
            talk = await meet(views, scope)
            return talk, await met(scope, watching, talk.lines, len(talk.lines))

        def then(result: tuple[Talk, list[Cue]]) -> None:
            self._book(result[0].appointments)
            self._met += result[1]
            for body in () if result[0].lines else company:
                body.meetings -= 1 - _PASSING

        self._schedule.start(self._at(names[0], "meeting"), names, work, then, self._time + NOTICE)
        for name in names:
            mull = functools.partial(self._residents[name].mull, time=self._time)
            self._schedule.start(self._at(name, "memory"), [name], mull)

    def _intervene(self, event: Intervened) -> None:
        self._schedule.emit(event)
        for wanted, state in event.objects.items():
            for place, room, thing in self._layout.objects(wanted):
                self._change(
                    Changed(time=self._time, place=place, room=room, thing=thing, state=state)
                )
        for name, resident in self._residents.items():
            if not addresses(event, resident):
                continue
            if event.traits:
                become = functools.partial(resident.become, traits=event.traits)
                self._schedule.start(self._at(name), [name], become)
            if event.announce:
                self._tell(self._bodies[name], "an announcement", event.announce)
            if event.whisper:
                thought = PROMPTS["whisper"].format(name=name, text=event.whisper)
                self._tell(self._bodies[name], "a thought", thought)
