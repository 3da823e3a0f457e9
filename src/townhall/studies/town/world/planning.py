"""What a resident means to do: the plan of a day, the tasks within it, and reactions."""

import json
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, create_model

from townhall.agents import Actor
from townhall.core.clock import DAY, format_spoken_time
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.studies.town.events import DayPlanned, Noticed, ObjectChanged, Stay
from townhall.studies.town.world.appointments import consider_appointment
from townhall.studies.town.world.layout import TICK
from townhall.studies.town.world.resident import (
    FIRST_HAND,
    PROMPTS,
    Intention,
    Resident,
    Surroundings,
    format_knowledge,
)

_SHORTEST_PART = 80
"""The fewest minutes that a part of a day's plan should last."""
_MOST_PARTS = 7
_ACTIVITY_CHARACTERS = 90


async def wake(resident: Resident, scope: Scope, view: Surroundings, bedtime: int) -> Intention:
    """Plan a resident's day. On the first day, they also consider the news that they know."""
    appointments = []
    if view.time < DAY:
        for number, text in enumerate(resident.knows, 1):
            appointments += await consider_appointment(
                resident, scope / f"news {number}", view, [("", text)]
            )
    plan = await _plan_day(resident, scope, view.time, bedtime)
    if resident.long_term and view.time < DAY:
        await resident.long_term.note(scope / "memory", dict.fromkeys(resident.knows, FIRST_HAND))
    return Intention(plan=plan, appointments=appointments)


async def _plan_day(resident: Resident, scope: Scope, start: int, end: int) -> list[Stay]:
    rng, places = scope.random(), resident.layout.list_destinations(resident.name)
    parts = min(max(2, (end - start) // _SHORTEST_PART), _MOST_PARTS)
    # Each keeps their own hours, or the whole town would get up and move at once.
    times = [start + rng.randrange(2 * TICK, 5 * TICK)]
    for index in range(1, parts):
        times.append(start + int((end - start) * (index + rng.uniform(-0.2, 0.2)) / parts))
    keys = {format_spoken_time(time): time for time in sorted(time - time % TICK for time in times)}
    place: Any = Literal[*places]
    part_type = create_model("Part", doing=(str, ...), place=(place, ...))
    fields: Any = {f"at{index}": (part_type, Field(alias=key)) for index, key in enumerate(keys)}
    name = resident.name
    work, home = resident.layout.workplaces.get(name), resident.layout.homes[name]
    cue = PROMPTS["plan"].format(
        name=name,
        work=PROMPTS["works"].format(name=name, place=work) if work else "",
        home="" if name in home else PROMPTS["home"].format(name=name, place=home),
        places=", ".join(places),
        first=next(iter(keys)),
    )
    known = await resident.recall(scope / "recall", start)
    actor = resident.actor(format_knowledge(name, known))
    stays = []
    with resident.skip_if_unanswered(scope, "plan"):
        plan = await actor.answer_as(scope, cue, create_model("Plan", **fields), 60 * len(keys))
        for time, (_, part) in zip(keys.values(), plan, strict=True):
            where = _correct_place(resident, part.place, part.doing)
            stays.append(Stay(start=time, place=where, doing=_tidy_activity(part.doing)))
    scope.emit(DayPlanned(person=name, stays=tuple(stays)))
    return stays


def _correct_place(resident: Resident, place: str, doing: str) -> str:
    """Return the public place that an activity names, if the model gave home as its place.

    A small model writes "opens the bakery", and then gives home as the place.
    """
    if place != resident.layout.homes[resident.name]:
        return place
    named = resident.layout.find_place(doing, place)
    return named if named and resident.layout.places[named].is_public else place


async def refine(resident: Resident, scope: Scope, view: Surroundings) -> Intention:
    """Turn the current part of the plan into a task, which may use an object in any room."""
    with resident.skip_if_unanswered(scope, "task"):
        return await _choose_action(
            resident, scope, resident.actor(resident.scene(view)), view, "detail"
        )
    return Intention()


async def notice(
    resident: Resident, scope: Scope, view: Surroundings, text: str, *, is_news: bool
) -> Intention:
    """Let a resident take something in. If it is news, they decide whether to react to it."""
    intention = Intention()
    if is_news:
        actor = resident.actor(resident.scene(view), PROMPTS["happening"].format(text=text))
        with resident.skip_if_unanswered(scope, "reaction"):
            wording = (PROMPTS[key] for key in ("respond", "drop", "carry_on"))
            if await resident.decide(scope / "whether", actor, *wording, twice=True):
                intention = await _choose_action(resident, scope, actor, view, "reaction")
        intention = replace(
            intention, appointments=await consider_appointment(resident, scope, view, [("", text)])
        )
    scope.emit(
        Noticed(person=resident.name, time=view.time, text=text, reacted=bool(intention.stay))
    )
    if resident.long_term and is_news:
        resident.noted = {text: FIRST_HAND}
        await resident.store_notes(scope / "memory", view.time)
    elif resident.long_term:
        resident.long_term.notice(resident.name, text)
    return intention


async def _choose_action(
    resident: Resident,
    scope: Scope,
    actor: Actor,
    view: Surroundings,
    why: Literal["detail", "reaction"],
) -> Intention:
    """Ask what the resident does next, and what that does to an object."""
    rooms = {thing: room for room, things in view.rooms.items() for thing in things}
    fields: dict[str, Any] = {"doing": (str, ...)}
    if why == "reaction":
        places = dict.fromkeys([view.stay.place, *resident.layout.list_destinations(resident.name)])
        fields["place"] = Literal[*places], ...
    if rooms:
        fields |= {"object": (Literal[*rooms, PROMPTS["nothing"]], ...), "state": (str, ...)}
    things = "; ".join(
        PROMPTS["thing"].format(thing=thing, state=view.rooms[room][thing])
        for thing, room in rooms.items()
    )
    cue = PROMPTS["step"].format(
        question=PROMPTS["react" if why == "reaction" else why].format(name=resident.name),
        things=f" {PROMPTS['things'].format(things=things)}{PROMPTS['used']}" if things else "",
        shape=json.dumps(dict.fromkeys(fields, "...")),
    )
    step = (await actor.answer_as(scope, cue, create_model("Step", **fields), 90)).model_dump()
    here = view.stay.place
    thing, state = step.get("object"), shortened(step.get("state", ""), 40)
    place, room, change = step.get("place", here), rooms.get(thing, ""), None
    if thing in rooms and state and state != view.rooms[room][thing]:
        change = ObjectChanged(
            time=0, place=here, room=room, thing=thing, state=state, by=resident.name
        )
    doing = _tidy_activity(step["doing"])
    return Intention(
        stay=Stay(start=0, place=place, doing=doing, room=room if place == here else "", why=why),
        change=change,
    )


def _tidy_activity(text: str) -> str:
    return shortened(text, _ACTIVITY_CHARACTERS).rstrip(".") or PROMPTS["idle"]
