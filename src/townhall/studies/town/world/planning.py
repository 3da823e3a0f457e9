"""What a resident means to do: the plan of a day, the tasks within it, and reactions."""

import json
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, create_model

from townhall.agents import Actor
from townhall.core.clock import DAY, spoken
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.studies.town.events import Changed, Intended, Noticed, Stay
from townhall.studies.town.world.appointments import heed
from townhall.studies.town.world.layout import TICK
from townhall.studies.town.world.resident import OWN, PROMPTS, Outcome, Resident, View, listed

_STRETCH, _MOST_PARTS = 80, 7
"""The minutes that a part of a plan takes at least, and the parts of a long day."""
_DOING = 90
"""Characters that say what someone is doing."""


async def wake(resident: Resident, scope: Scope, view: View, bedtime: int) -> Outcome:
    made = []
    if view.time < DAY:
        for number, text in enumerate(resident.knows, 1):
            made += await heed(resident, scope / f"news {number}", view, [("", text)])
    plan = await _plan(resident, scope, view.time, bedtime)
    if resident.mind and view.time < DAY:
        await resident.mind.note(scope / "memory", dict.fromkeys(resident.knows, OWN))
    return Outcome(plan=plan, appointments=made)


async def _plan(resident: Resident, scope: Scope, start: int, end: int) -> list[Stay]:
    rng, places = scope.random(), resident.layout.haunts(resident.name)
    parts = min(max(2, (end - start) // _STRETCH), _MOST_PARTS)
    # Each keeps their own hours, or the whole town would get up and move at once.
    times = [start + rng.randrange(2 * TICK, 5 * TICK)] + [
        start + int((end - start) * (at + rng.uniform(-0.2, 0.2)) / parts) for at in range(1, parts)
    ]
    keys = {spoken(time): time for time in sorted(it - it % TICK for it in times)}
    place: Any = Literal[*places]
    part = create_model("Part", doing=(str, ...), place=(place, ...))
    fields: Any = {f"at{at}": (part, Field(alias=key)) for at, key in enumerate(keys)}
    work, home = resident.layout.workplaces.get(resident.name), resident.layout.homes[resident.name]
    cue = PROMPTS["plan"].format(
        name=resident.name,
        work=PROMPTS["works"].format(name=resident.name, place=work) if work else "",
        home=PROMPTS["home"].format(name=resident.name, place=home) * (resident.name not in home),
        places=", ".join(places),
        first=next(iter(keys)),
    )
    actor, stays = (
        resident.actor(listed(resident.name, await resident.on_mind(scope / "recall", start))),
        [],
    )
    with resident.excused(scope, "plan"):
        plan = await actor.answer_as(scope, cue, create_model("Plan", **fields), 60 * len(keys))
        stays = [
            Stay(start=time, place=_meant(resident, it.place, it.doing), doing=_doing(it.doing))
            for time, (_, it) in zip(keys.values(), plan, strict=True)
        ]
    scope.emit(Intended(person=resident.name, stays=tuple(stays)))
    return stays


def _meant(resident: Resident, place: str, doing: str) -> str:
    """A small model writes "opens the bakery", and then gives home as the place."""
    if place != resident.layout.homes[resident.name]:
        return place
    named = resident.layout.named_in(doing, place)
    return named if named and resident.layout.places[named].is_public else place


async def refine(resident: Resident, scope: Scope, view: View) -> Outcome:
    """Turn a stretch of the plan into a task, which may use an object in any room."""
    with resident.excused(scope, "task"):
        return await _step(resident, scope, resident.actor(resident.scene(view)), view, "detail")
    return Outcome()


async def notice(
    resident: Resident, scope: Scope, view: View, text: str, *, is_news: bool
) -> Outcome:
    """Take something in. If it is news, react to it or carry on."""
    outcome = Outcome()
    if is_news:
        actor = resident.actor(resident.scene(view), PROMPTS["happening"].format(text=text))
        with resident.excused(scope, "reaction"):
            wording = (PROMPTS[key] for key in ("respond", "drop", "carry_on"))
            if await resident.decides(scope / "whether", actor, *wording, twice=True):
                outcome = await _step(resident, scope, actor, view, "reaction")
        outcome = replace(outcome, appointments=await heed(resident, scope, view, [("", text)]))
    scope.emit(Noticed(person=resident.name, time=view.time, text=text, reacted=bool(outcome.stay)))
    if resident.mind and is_news:
        resident.noted = {text: OWN}
        await resident.mull(scope / "memory", view.time)
    elif resident.mind:
        resident.mind.notice(resident.name, text)
    return outcome


async def _step(
    resident: Resident, scope: Scope, actor: Actor, view: View, why: Literal["detail", "reaction"]
) -> Outcome:
    rooms = {thing: room for room, things in view.rooms.items() for thing in things}
    fields: dict[str, Any] = {"doing": (str, ...)}
    if why == "reaction":
        places = dict.fromkeys([view.stay.place, *resident.layout.haunts(resident.name)])
        fields["place"] = Literal[*places], ...
    if rooms:
        fields |= {"object": (Literal[*rooms, PROMPTS["nothing"]], ...), "state": (str, ...)}
    things = "; ".join(
        PROMPTS["thing"].format(thing=it, state=view.rooms[room][it]) for it, room in rooms.items()
    )
    cue = PROMPTS["step"].format(
        question=PROMPTS["react" if why == "reaction" else why].format(name=resident.name),
        things=things and f" {PROMPTS['things'].format(things=things)}{PROMPTS['used']}",
        shape=json.dumps(dict.fromkeys(fields, "...")),
    )
    step = (await actor.answer_as(scope, cue, create_model("Step", **fields), 90)).model_dump()
    here, thing, state = (
        view.stay.place,
        step.get("object"),
        shortened(step.get("state", ""), 40),
    )
    place, room, change = step.get("place", here), rooms.get(thing, ""), None
    if thing in rooms and state and state != view.rooms[room][thing]:
        change = Changed(time=0, place=here, room=room, thing=thing, state=state, by=resident.name)
    doing = _doing(step["doing"])
    return Outcome(
        stay=Stay(start=0, place=place, doing=doing, room=room * (place == here), why=why),
        change=change,
    )


def _doing(text: str) -> str:
    return shortened(text, _DOING).rstrip(".") or PROMPTS["idle"]
