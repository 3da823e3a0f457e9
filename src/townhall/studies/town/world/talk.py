"""What happens when residents meet: whether they talk, what they say and what they remember."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from townhall.core.clock import format_spoken_time
from townhall.core.events.talk import Said
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.studies.town.events import AppointmentDecided, Met, OpinionFormed
from townhall.studies.town.world.appointments import consider_appointment
from townhall.studies.town.world.layout import find_times
from townhall.studies.town.world.resident import Resident, Surroundings, format_knowledge
from townhall.worlds.conversation import Conversation

_PROMPTS = load_prompts("townhall.studies.town", "talk")
_IMPORTANCE = {"small talk": 0.3, "town news": 0.95, "invitation": 1.0}
"""The importance of each kind of news. Asked for a number, a small model rates all alike."""
_OPENINGS = list(load_prompts("townhall.studies.town", "openings").values())
_OPINION_IMPORTANCE = 0.2

Company = Sequence[tuple[Resident, Surroundings]]
"""The residents at a meeting, each with what they can see."""


class _Note(BaseModel):
    news: str
    kind: Literal["small talk", "town news", "invitation"]
    opinion: str


@dataclass(frozen=True)
class MeetingResult:
    """What was said at a meeting, and the appointments that were decided on afterwards."""

    lines: Sequence[Said] = ()
    appointments: Sequence[AppointmentDecided] = ()


async def meet(company: Company, scope: Scope) -> MeetingResult:
    """Play a meeting. If anyone chooses to start a conversation, everyone speaks twice."""
    _, view = company[0]
    names = [resident.name for resident, _ in company]
    starter = await _find_starter(scope, company, names)
    if starter is not None:
        company = [*company[starter:], *company[:starter]]
    people = tuple(resident.name for resident, _ in company)
    talked = starter is not None
    scope.emit(Met(time=view.time, place=view.stay.place, people=people, talked=talked))
    if not talked:
        return MeetingResult()

    lines = await _converse(scope, company, names, view)
    appointments: list[AppointmentDecided] = []
    for resident, own_view in company:
        if resident.long_term and lines:
            afterwards = scope / "afterwards" / resident.name
            heard = [(said.speaker, said.text) for said in lines]
            decided = await consider_appointment(resident, afterwards, own_view, heard)
            resident.noted = await _take_notes(afterwards, resident, own_view, lines, decided)
            appointments += decided
            for said in lines:
                resident.long_term.notice(said.speaker, said.text)
    return MeetingResult(lines, appointments)


async def _find_starter(scope: Scope, company: Company, names: Sequence[str]) -> int | None:
    """Ask each resident in turn whether to talk, and return the index of the first who does."""
    for index, (resident, view) in enumerate(company):
        with resident.skip_if_unanswered(scope, "greeting"):
            actor = resident.actor(resident.scene(view), *_describe_company(resident, names))
            wording = (_PROMPTS[key] for key in ("approach", "yes", "no"))
            others = _name_others(resident, names)
            if await resident.decide(
                scope / "whether" / resident.name, actor, *wording, others=others
            ):
                return index
    return None


async def _converse(
    scope: Scope, company: Company, names: Sequence[str], view: Surroundings
) -> list[Said]:
    """Let each resident bring up their news and then reply once. Return what was said."""
    speakers = []
    for resident, own_view in company:
        known = await resident.recall(scope / "recall" / resident.name, view.time)
        scene = [resident.scene(own_view), *_describe_company(resident, names)]
        actor = resident.actor(*scene, format_knowledge(resident.name, known))
        speakers.append((resident, actor, known))
    room = Conversation(scope, [actor for _, actor, _ in speakers], room=view.stay.place)
    for number, (resident, actor, known) in enumerate(speakers * 2):
        room.time = view.time + number
        last = room.transcript[-1].speaker if room.transcript else ""
        prompt, news, opening = "reply", "", ""
        if number < len(speakers):
            news = resident.pick_news(known)
            prompt = "tell" if news else "own" if last else "open"
        elif last in ("", actor.name):
            continue
        if news:
            opening = _PROMPTS["first_hand"] if news in resident.knows else _OPENINGS[number]
        actor.set_opening(opening)
        others = _name_others(resident, names)
        cue = _PROMPTS[prompt].format(name=actor.name, others=others, last=last, news=news)
        await room.turn(actor, cue)
    return room.transcript


def _name_others(resident: Resident, names: Sequence[str]) -> str:
    return " and ".join(name for name in names if name != resident.name)


def _describe_company(resident: Resident, names: Sequence[str]) -> list[str]:
    """Describe whom a resident sees, how they know each one and what they think of them."""
    others = [name for name in names if name != resident.name]
    lines = [_PROMPTS["sees"].format(name=resident.name, others=" and ".join(others))]
    for other in others:
        opinion, how = resident.opinions.get(other), resident.acquaintances.get(other)
        prompts = []
        if how is not None:
            prompts.append("knows_how" if how else "knows")
        if opinion:
            prompts.append("opinion")
        words = {"name": resident.name, "other": other, "opinion": opinion, "how": how}
        lines += (_PROMPTS[prompt].format(**words) for prompt in prompts or ["stranger"])
    return lines


async def _take_notes(
    scope: Scope,
    resident: Resident,
    view: Surroundings,
    lines: Sequence[Said],
    appointments: Sequence[AppointmentDecided],
) -> dict[str, float]:
    """Have a resident note each speaker's news, and their opinion of that speaker.

    Return the notes with their importance. The resident is shown only each speaker's first line,
    because with more a small model mixes up who said what.
    """
    name = resident.name
    first_lines = {said.speaker: said.text for said in reversed(lines) if said.speaker != name}
    if not (others := [*reversed(first_lines)]):
        return {}
    fields: Any = {
        f"part{index}": (_Note, Field(alias=other)) for index, other in enumerate(others)
    }
    shape = json.dumps(
        {other: {"news": f"{other} ...", "kind": "...", "opinion": "..."} for other in others},
        ensure_ascii=False,
    )
    heard = (_PROMPTS["line"].format(speaker=other, text=first_lines[other]) for other in others)
    cue = _PROMPTS["after"].format(name=name, lines="\n".join(heard), shape=shape)
    facts = {}
    with resident.skip_if_unanswered(scope, "opinion"):
        reply_type = create_model("Notes", **fields)
        notes = await resident.actor().answer_as(scope, cue, reply_type, 120 * len(others), 0)
        for other, (_, note) in zip(others, notes, strict=True):
            if news := shortened(note.news, 300):
                facts[_add_missing_time(news, resident, view, appointments)] = _IMPORTANCE[
                    note.kind
                ]
            if opinion := shortened(note.opinion, 300):
                resident.opinions[other] = opinion
                scope.emit(OpinionFormed(person=name, other=other, time=view.time, opinion=opinion))
                fact = _PROMPTS["opinion"].format(name=name, other=other, opinion=opinion)
                facts[fact] = _OPINION_IMPORTANCE
    return facts


def _add_missing_time(
    news: str, resident: Resident, view: Surroundings, appointments: Sequence[AppointmentDecided]
) -> str:
    """Add an appointment's time to a note about it that lacks one.

    A small model often leaves the time out of its note, and then makes one up to pass on.
    """
    for appointment in appointments:
        names_place = resident.layout.find_place(news, appointment.place) == appointment.place
        if names_place and not any(find_times(news, view.time, resident.hours)):
            return _PROMPTS["timed"].format(
                news=news.rstrip("."), time=format_spoken_time(appointment.at)
            )
    return news
