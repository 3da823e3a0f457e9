"""How a resident hears of a time and a place to meet, and decides whether to go."""

from collections.abc import Sequence

from townhall.core.clock import format_spoken_time
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.studies.town.events import AppointmentDecided, AppointmentDue, Stay
from townhall.studies.town.world.resident import Intention, Resident, Surroundings

_PROMPTS = load_prompts("townhall.studies.town", "appointment")


async def consider_appointment(
    resident: Resident, scope: Scope, view: Surroundings, lines: Sequence[tuple[str, str]]
) -> list[AppointmentDecided]:
    """Decide on the first time and place in `lines` that the resident has not yet considered.

    Each line is a speaker and a text. The speaker is empty for what the resident already knew.
    Code finds the time and the place, so nobody can keep an appointment that was never put into
    words. Return the decision, or an empty list if there was none.
    """
    for number, (source, line) in enumerate(lines, 1):
        proposal = resident.layout.find_appointment(
            line, view.time, resident.hours, view.stay.place
        )
        if not proposal or proposal[:2] in resident.appointments:
            continue
        place, time, words = proposal
        own_reply = [(who, text) for who, text in lines[number:] if who == resident.name][:1]
        heard = (
            _PROMPTS["heard" if who else "known"].format(source=who, name=resident.name, words=text)
            for who, text in [(source, words), *own_reply]
        )
        bookings = _describe_bookings(resident, view.time)
        actor = resident.actor(resident.scene(view), *bookings, *heard)
        wording = (_PROMPTS[key] for key in ("ask", "yes", "no"))
        with resident.skip_if_unanswered(scope, "appointment"):
            going = await resident.decide(
                scope / "appointment",
                actor,
                *wording,
                twice=True,
                place=place,
                time=format_spoken_time(time),
            )
            resident.appointments[place, time] = going
            appointment = AppointmentDecided(
                person=resident.name,
                time=view.time,
                place=place,
                at=time,
                words=words,
                source=source,
                going=going,
            )
            scope.emit(appointment)
            return [appointment]
    return []


def _describe_bookings(resident: Resident, now: int) -> list[str]:
    return [
        _PROMPTS["booked"].format(name=resident.name, place=place, time=format_spoken_time(time))
        for (place, time), is_going in resident.appointments.items()
        if is_going and time > now
    ]


async def keep_or_break(
    resident: Resident, scope: Scope, view: Surroundings, appointment: AppointmentDecided
) -> Intention:
    """Decide, when it is time to set out, whether the resident keeps an appointment."""
    promise = _PROMPTS["promised"].format(
        name=resident.name,
        place=appointment.place,
        time=format_spoken_time(appointment.at),
        words=appointment.words,
    )
    actor, kept = resident.actor(resident.scene(view), promise), False
    with resident.skip_if_unanswered(scope, "appointment"):
        wording = (_PROMPTS[key] for key in ("due", "keep", "skip"))
        kept = await resident.decide(scope, actor, *wording, place=appointment.place)
    scope.emit(
        AppointmentDue(
            person=resident.name,
            time=view.time,
            place=appointment.place,
            at=appointment.at,
            kept=kept,
        )
    )
    return Intention(stay=make_appointment_stay(appointment) if kept else None)


def make_appointment_stay(appointment: AppointmentDecided) -> Stay:
    """Return the stay that takes a resident to an appointment."""
    doing = _PROMPTS["doing"].format(words=shortened(appointment.words, 200))
    return Stay(start=appointment.at, place=appointment.place, doing=doing, why="appointment")
