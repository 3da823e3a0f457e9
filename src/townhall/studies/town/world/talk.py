"""Residents meet: they talk or do not, and afterwards each makes of it what they will."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from townhall.core.clock import spoken
from townhall.core.events.talk import Said
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.studies.town.events import Appointed, Met, Regarded
from townhall.studies.town.world.appointments import heed
from townhall.studies.town.world.layout import times_in
from townhall.studies.town.world.resident import Resident, View, listed
from townhall.worlds.conversation import Conversation

_PROMPTS = load_prompts(__package__, "talk")
_IMPORTANCE = {"small talk": 0.3, "town news": 0.95, "invitation": 1.0}
"""Asked for a number, a small model rates everything alike. It can tell these apart."""
_OPENINGS = list(load_prompts(__package__, "openings").values())
_OPINION = 0.2


class _Note(BaseModel):
    news: str
    kind: Literal["small talk", "town news", "invitation"]
    opinion: str


@dataclass(frozen=True)
class Talk:
    lines: Sequence[Said] = ()
    appointments: Sequence[Appointed] = ()


async def meet(company: Sequence[tuple[Resident, View]], scope: Scope) -> Talk:
    """Each in turn decides whether to start a talk. If one does, each speaks twice."""
    view, names = company[0][1], [it.name for it, _ in company]
    others = {name: " and ".join(it for it in names if it != name) for name in names}
    talked = False
    for at, (it, own) in enumerate(company):
        with it.excused(scope, "greeting"):
            actor = it.actor(it.scene(own), *_whom(it, names))
            wording = (_PROMPTS[key] for key in ("approach", "yes", "no"))
            talked = await it.decides(
                scope / "whether" / it.name, actor, *wording, others=others[it.name]
            )
        if talked:
            company = [*company[at:], *company[:at]]
            break
    people = tuple(it.name for it, _ in company)
    scope.emit(Met(time=view.time, place=view.stay.place, people=people, talked=talked))
    if not talked:
        return Talk()

    known = {it.name: await it.on_mind(scope / "recall" / it.name, view.time) for it, _ in company}
    actors = [
        it.actor(it.scene(own), *_whom(it, names), listed(it.name, known[it.name]))
        for it, own in company
    ]
    room = Conversation(scope, actors, room=view.stay.place)
    for number, ((resident, _), actor) in enumerate([*zip(company, actors, strict=True)] * 2):
        room.time, last = view.time + number, room.transcript[-1].speaker if room.transcript else ""
        kind, news, actor._opening = "reply", "", ""
        if number < len(actors):
            news = resident.subject(known[actor.name])
            kind = "tell" if news else "own" if last else "open"
        elif last in ("", actor.name):
            continue
        if news:
            actor._opening = _PROMPTS["first_hand"] if news in resident.knows else _OPENINGS[number]
        words = {"name": actor.name, "others": others[actor.name], "last": last, "news": news}
        await room.turn(actor, _PROMPTS[kind].format(**words))

    made: list[Appointed] = []
    for resident, own in company:
        if resident.mind and room.transcript:
            after = scope / "afterwards" / resident.name
            heard = await heed(
                resident, after, own, [(it.speaker, it.text) for it in room.transcript]
            )
            resident.noted = await _take_away(after, resident, own, room.transcript, heard)
            made += heard
            for said in room.transcript:
                resident.mind.notice(said.speaker, said.text)
    return Talk(room.transcript, made)


def _whom(resident: Resident, names: Sequence[str]) -> list[str]:
    others = [name for name in names if name != resident.name]
    lines = [_PROMPTS["sees"].format(name=resident.name, others=" and ".join(others))]
    for other in others:
        opinion, how = resident.opinions.get(other), resident.acquaintances.get(other)
        forms = ["knows_how" if how else "knows"] * (how is not None) + ["opinion"] * bool(opinion)
        words = {"name": resident.name, "other": other, "opinion": opinion, "how": how}
        lines += (_PROMPTS[form].format(**words) for form in forms or ["stranger"])
    return lines


async def _take_away(
    scope: Scope, resident: Resident, view: View, lines: Sequence[Said], made: Sequence[Appointed]
) -> dict[str, float]:
    """Have them note each other's news, and what they think of them. Give both, to be remembered.

    They are shown only each one's first line. With more, a small model mixes up who said what.
    """
    name = resident.name
    firsts = {it.speaker: it.text for it in reversed(lines) if it.speaker != name}
    if not (others := [*reversed(firsts)]):
        return {}
    fields: Any = {f"part{at}": (_Note, Field(alias=it)) for at, it in enumerate(others)}
    shape = json.dumps(
        {it: {"news": f"{it} ...", "kind": "...", "opinion": "..."} for it in others},
        ensure_ascii=False,
    )
    heard = (_PROMPTS["line"].format(speaker=it, text=firsts[it]) for it in others)
    cue = _PROMPTS["after"].format(name=name, lines="\n".join(heard), shape=shape)
    facts = {}
    with resident.excused(scope, "opinion"):
        form = create_model("Notes", **fields)
        notes = await resident.actor().answer_as(scope, cue, form, 120 * len(others), 0)
        for other, (_, note) in zip(others, notes, strict=True):
            if news := shortened(note.news, 300):
                facts[_timed(news, resident, view, made)] = _IMPORTANCE[note.kind]
            if opinion := shortened(note.opinion, 300):
                resident.opinions[other] = opinion
                scope.emit(Regarded(person=name, other=other, time=view.time, opinion=opinion))
                facts[_PROMPTS["opinion"].format(name=name, other=other, opinion=opinion)] = (
                    _OPINION
                )
    return facts


def _timed(news: str, resident: Resident, view: View, made: Sequence[Appointed]) -> str:
    """A small model often leaves the time out of its note, and then makes one up to pass on."""
    for it in made:
        is_about_it = resident.layout.named_in(news, it.place) == it.place
        if is_about_it and not any(times_in(news, view.time, resident.hours)):
            return _PROMPTS["timed"].format(news=news.rstrip("."), time=spoken(it.at))
    return news
