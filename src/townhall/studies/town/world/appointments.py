"""Hearing of a time and a place to be, and keeping to it or not."""

from collections.abc import Sequence

from townhall.core.clock import spoken
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.studies.town.events import Appointed, Resolved, Stay
from townhall.studies.town.world.resident import Outcome, Resident, View

_PROMPTS = load_prompts(__package__, "appointment")


async def heed(
    resident: Resident, scope: Scope, view: View, lines: Sequence[tuple[str, str]]
) -> list[Appointed]:
    """Decide on the first time and place in these words that they have not weighed yet.

    Code finds the two, so nobody can keep an appointment that was never put into words.
    """
    for number, (source, line) in enumerate(lines, 1):
        found = resident.layout.rendezvous(line, view.time, resident.hours, view.stay.place)
        if not found or found[:2] in resident.weighed:
            continue
        place, at, words = found
        answer = [it for it in lines[number:] if it[0] == resident.name][:1]
        told = (
            _PROMPTS["heard" if who else "known"].format(source=who, name=resident.name, words=text)
            for who, text in [(source, words), *answer]
        )
        actor = resident.actor(resident.scene(view), *_bookings(resident, view.time), *told)
        wording = (_PROMPTS[key] for key in ("ask", "yes", "no"))
        with resident.excused(scope, "appointment"):
            going = await resident.decides(
                scope / "appointment", actor, *wording, twice=True, place=place, time=spoken(at)
            )
            resident.weighed[place, at] = going
            when = {"time": view.time, "at": at}
            made = Appointed(
                person=resident.name, place=place, words=words, source=source, going=going, **when
            )
            scope.emit(made)
            return [made]
    return []


def _bookings(resident: Resident, now: int) -> list[str]:
    return [
        _PROMPTS["booked"].format(name=resident.name, place=place, time=spoken(at))
        for (place, at), is_going in resident.weighed.items()
        if is_going and at > now
    ]


async def resolve(resident: Resident, scope: Scope, view: View, it: Appointed) -> Outcome:
    """Keep an appointment or break it."""
    promise = _PROMPTS["promised"].format(
        name=resident.name, place=it.place, time=spoken(it.at), words=it.words
    )
    actor, kept = resident.actor(resident.scene(view), promise), False
    with resident.excused(scope, "appointment"):
        wording = (_PROMPTS[key] for key in ("due", "keep", "skip"))
        kept = await resident.decides(scope, actor, *wording, place=it.place)
    scope.emit(Resolved(person=resident.name, time=view.time, place=it.place, at=it.at, kept=kept))
    return Outcome(stay=stay_for(it) if kept else None)


def stay_for(it: Appointed) -> Stay:
    doing = _PROMPTS["doing"].format(words=shortened(it.words, 200))
    return Stay(start=it.at, place=it.place, doing=doing, why="appointment")
