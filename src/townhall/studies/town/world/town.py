"""The simulation of a town: its clock, its residents' movements and a job for each decision."""

import functools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from townhall.core.clock import DAY, format_time
from townhall.core.direction import Cue, find_met_cues
from townhall.core.events.common import Intervened, Tick
from townhall.core.scope import Scope
from townhall.studies.town.events import AppointmentDecided, Moved, ObjectChanged, Stay
from townhall.studies.town.world.appointments import keep_or_break, make_appointment_stay
from townhall.studies.town.world.body import Body
from townhall.studies.town.world.layout import TICK, Layout
from townhall.studies.town.world.planning import notice, refine, wake
from townhall.studies.town.world.resident import PROMPTS, Intention, Resident, Surroundings
from townhall.studies.town.world.talk import MeetingResult, meet
from townhall.worlds.directing import addresses
from townhall.worlds.schedule import Schedule

DECISION_DELAY = 3 * TICK
"""Simulated minutes before a decision takes effect. The clock may run this far ahead of the model.
"""
_SILENT_MEETING = 0.25
"""How much of a resident's daily allowance a meeting uses if nobody speaks."""
_MOST_TASKS = 2
"""The most parts of a resident's plan that are turned into tasks in a day."""
_LARGEST_MEETING = 3


@dataclass(frozen=True, kw_only=True)
class Calendar:
    """When a town is awake, and how often its residents meet."""

    hours: tuple[int, int]
    """The minutes of the day at which the town wakes and goes to bed."""
    days: int
    meetings: int
    """The most meetings that one resident has in a day."""

    def ticks(self, day: int) -> range:
        """Return the time of each step of a day. Days are counted from 0."""
        return range(day * DAY + self.hours[0], day * DAY + self.hours[1], TICK)


class TownSimulation:
    """Runs a town tick by tick.

    Movement and chance meetings are plain code. Everything that needs the model is a job on the
    schedule, and its result changes the town at a simulated time that is fixed when it starts.
    """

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
        self._residents = {resident.name: resident for resident in residents}
        self._calendar = calendar
        self._director = scope.play.director
        self._director.take()
        self._bodies: dict[str, Body] = {}
        self._changes: dict[str, dict[str, ObjectChanged]] = defaultdict(dict)
        """The latest change to each object, by place and by the object's name."""
        self._conditions_met: list[Cue] = []
        self._time = 0

    async def live(self) -> None:
        """Play every day, from waking to bedtime."""
        for day in range(self._calendar.days):
            ticks = self._calendar.ticks(day)
            for time in ticks:
                self._time = time
                self._schedule.emit(Tick(time=self._time))
                await self._schedule.reach(self._time)
                if self._time == ticks.start:
                    await self._wake(ticks.stop)
                self._tick((self._time - ticks.start) / (ticks.stop - ticks.start))

    def _scope_now(self, *names: str) -> Scope:
        seed = self._director.seed_at(self._time, self._scope.seed)
        return replace(
            self._scope, seed=seed, path=(*self._scope.path, format_time(self._time), *names)
        )

    async def _wake(self, bedtime: int) -> None:
        for name, resident in self._residents.items():
            home = Stay(start=self._time, place=self._layout.homes[name], doing=PROMPTS["waking"])
            body, yesterday = Body(name, home, plan=[home]), self._bodies.get(name)
            body.head_start = self._scope_now(name).random().uniform(0.8, 1.8)
            if yesterday:
                body.seen, body.appointments = yesterday.seen, yesterday.appointments
                body.detours = [stay for stay in yesterday.detours if stay.why == "appointment"]
            self._bodies[name] = body
            work = functools.partial(
                wake, resident, view=self._get_surroundings(body), bedtime=bedtime
            )
            self._start_decision(body, "plan", work, 2 * TICK)

    def _tick(self, part_of_day: float) -> None:
        rooms: dict[tuple[str, str], list[Body]] = defaultdict(list)
        for body in self._bodies.values():
            if body.move(self._time, self._layout):
                self._schedule.emit(Moved(person=body.name, time=self._time, stay=body.stay))
        for event in self._director.fire(self._time, self._conditions_met):
            self._intervene(event)
        most = self._calendar.meetings
        for body in self._bodies.values():
            self._review_appointments(body)
            if self._time >= body.stay.start:
                self._look_around(body)
                self._start_task(body, part_of_day)
                # Meetings are spread over the day, or all would be used up at breakfast.
                allowed = min(most * part_of_day + body.head_start, most)
                if self._time >= body.free_at and int(body.meetings) + 1 <= allowed:
                    rooms[body.stay.place, body.stay.room].append(body)
        for (place, room), bodies in rooms.items():
            if len(bodies) > 1:
                self._form_meetings(self._scope_now(place, room), bodies)

    def _get_surroundings(self, body: Body) -> Surroundings:
        changes = self._changes.get(body.stay.place, {})
        rooms = {
            room: {
                thing: changes[thing].state if thing in changes else state
                for thing, state in things.items()
            }
            for room, things in self._layout.places[body.stay.place].rooms.items()
        }
        return Surroundings(self._time, body.stay, rooms)

    def _start_decision(
        self,
        body: Body,
        label: str,
        work: Callable[[Scope], Awaitable[Intention]],
        delay: int = DECISION_DELAY,
    ) -> None:
        """Start a job whose decision takes effect `delay` minutes from now."""
        then = functools.partial(self._apply_intention, body.name, body.aim)
        self._schedule.start(
            self._scope_now(body.name, label), [body.name], work, then, self._time + delay
        )

    def _apply_intention(self, name: str, aim: Stay | None, intention: Intention) -> None:
        body, stay = self._bodies[name], intention.stay
        body.plan = intention.plan or body.plan
        self._book(intention.appointments)
        if not stay or (stay.why == "detail" and body.aim is not aim):  # They have moved on.
            return
        body.detours.append(replace(stay, start=stay.start or self._time))
        if change := intention.change:
            body.seen[change.place, change.thing] = change.state
            self._change_object(replace(change, time=self._time))

    def _change_object(self, change: ObjectChanged) -> None:
        self._changes[change.place][change.thing] = change
        self._schedule.emit(change)

    def _book(self, appointments: Sequence[AppointmentDecided]) -> None:
        for appointment in appointments:
            if not appointment.going:
                continue
            body = self._bodies[appointment.person]
            if self._time > self._decision_time(
                body, appointment
            ):  # It is too soon for second thoughts.
                body.detours.append(make_appointment_stay(appointment))
            else:
                body.appointments.append(appointment)

    def _decision_time(self, body: Body, appointment: AppointmentDecided) -> int:
        """Return the last time at which a resident can still decide to go and be on time."""
        return (
            appointment.at
            - self._layout.travel(body.stay.place, appointment.place)
            - DECISION_DELAY
        )

    def _review_appointments(self, body: Body) -> None:
        for appointment in list(body.appointments):
            if self._time < self._decision_time(body, appointment):
                continue
            body.appointments.remove(appointment)
            resident, view = self._residents[body.name], self._get_surroundings(body)
            work = functools.partial(keep_or_break, resident, view=view, appointment=appointment)
            label = f"appointment at {appointment.place}, {format_time(appointment.at)}"
            self._start_decision(body, label, work)

    def _look_around(self, body: Body) -> None:
        place = body.stay.place
        for change in self._changes.get(place, {}).values():
            # What a neighbour does to a kettle in another room goes unseen. A fire does not.
            is_visible = change.room == body.stay.room or not change.by
            if is_visible and body.seen.get((place, change.thing)) != change.state:
                body.seen[place, change.thing] = change.state
                text = PROMPTS["saw"].format(place=place, thing=change.thing, state=change.state)
                self._start_noticing(body, change.thing, text, is_news=not change.by)

    def _start_noticing(self, body: Body, subject: str, text: str, *, is_news: bool = True) -> None:
        work = functools.partial(
            notice,
            self._residents[body.name],
            view=self._get_surroundings(body),
            text=text,
            is_news=is_news,
        )
        if is_news:
            self._start_decision(body, f"notice {subject}", work, TICK)
        else:
            self._schedule.start(self._scope_now(body.name), [body.name], work)

    def _start_task(self, body: Body, part_of_day: float) -> None:
        is_settled = body.stay.why == "plan" and self._time == body.stay.start + DECISION_DELAY
        is_due = len(body.refined) <= _MOST_TASKS * part_of_day and body.aim not in body.refined
        if is_settled and is_due and body.aim:
            body.refined.append(body.aim)
            work = functools.partial(
                refine, self._residents[body.name], view=self._get_surroundings(body)
            )
            self._start_decision(body, "task", work)

    def _form_meetings(self, scope: Scope, bodies: list[Body]) -> None:
        """Group the people in a room at random. Nobody meets the same person twice in a day."""
        scope.random().shuffle(bodies)
        while bodies:
            company = [bodies.pop()]
            for other in reversed(bodies[-4 * _LARGEST_MEETING :]):
                if len(company) < _LARGEST_MEETING and all(
                    other.name not in member.met for member in company
                ):
                    company.append(other)
            if len(company) > 1:
                bodies = [body for body in bodies if all(body is not member for member in company)]
                self._start_meeting(company)

    def _start_meeting(self, company: Sequence[Body]) -> None:
        names, watching = [body.name for body in company], self._director.watching(self._time)
        views = [(self._residents[body.name], self._get_surroundings(body)) for body in company]
        for body in company:
            body.met.update(names)
            body.meetings, body.free_at = body.meetings + 1, self._time + DECISION_DELAY

        async def work(scope: Scope) -> tuple[MeetingResult, list[Cue]]:
            talk = await meet(views, scope)
            return talk, await find_met_cues(scope, watching, talk.lines, len(talk.lines))

        def then(result: tuple[MeetingResult, list[Cue]]) -> None:
            talk, conditions_met = result
            self._book(talk.appointments)
            self._conditions_met += conditions_met
            if not talk.lines:
                for body in company:
                    body.meetings -= 1 - _SILENT_MEETING

        self._schedule.start(
            self._scope_now(names[0], "meeting"), names, work, then, self._time + DECISION_DELAY
        )
        for name in names:
            store_notes = functools.partial(self._residents[name].store_notes, time=self._time)
            self._schedule.start(self._scope_now(name, "memory"), [name], store_notes)

    def _intervene(self, event: Intervened) -> None:
        self._schedule.emit(event)
        for wanted, state in event.objects.items():
            for place, room, thing in self._layout.objects(wanted):
                self._change_object(
                    ObjectChanged(time=self._time, place=place, room=room, thing=thing, state=state)
                )
        for name, resident in self._residents.items():
            if not addresses(event, resident):
                continue
            if event.traits:
                change_traits = functools.partial(resident.change_traits, traits=event.traits)
                self._schedule.start(self._scope_now(name), [name], change_traits)
            if event.announce:
                self._start_noticing(self._bodies[name], "an announcement", event.announce)
            if event.whisper:
                thought = PROMPTS["whisper"].format(name=name, text=event.whisper)
                self._start_noticing(self._bodies[name], "a thought", thought)
