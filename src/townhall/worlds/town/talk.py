"""Residents meet: they talk or do not, and afterwards each makes of it what they will."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import Field, create_model

from townhall.core.clock import spoken
from townhall.core.events import Appointed, Met, Regarded, Said
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.worlds.conversation import Conversation
from townhall.worlds.town.layout import times_in
from townhall.worlds.town.resident import Resident, View

_PROMPTS = load_prompts(__package__, "talk")


@dataclass(frozen=True)
class Talk:
    lines: Sequence[Said] = ()
    appointments: Sequence[Appointed] = ()


async def meet(company: Sequence[tuple[Resident, View]], scope: Scope) -> Talk:
    """The first of the company decides whether to talk. Then each speaks twice."""
    (first, view), names = company[0], [it.name for it, _ in company]
    others = {name: " and ".join(it for it in names if it != name) for name in names}
    talked = False
    with first.excused(scope, "greeting"):
        actor = first.actor(first.scene(view), *_whom(first, names))
        wording = (_PROMPTS[key] for key in ("approach", "yes", "no"))
        talked = await first.decides(scope / "whether", actor, *wording, others=others[first.name])
    scope.emit(Met(time=view.time, place=view.stay.place, people=tuple(names), talked=talked))
    if not talked:
        return Talk()

    known = {it.name: await it.on_mind(scope / "recall" / it.name) for it, _ in company}
    actors = [it.actor(it.scene(own), *_whom(it, names), known[it.name]) for it, own in company]
    room = Conversation(scope, actors, room=view.stay.place)
    for number, actor in enumerate(actors * 2):
        room.time, last = view.time + number, room.transcript[-1].speaker if room.transcript else ""
        kind = "reply" if number >= len(actors) else "own" if last else "open"
        kind += "_with_news" * (kind != "reply" and bool(known[actor.name]))
        if kind != "reply" or last not in ("", actor.name):
            cue = _PROMPTS[kind].format(name=actor.name, others=others[actor.name], last=last)
            await room.turn(actor, cue)

    made: list[Appointed] = []
    for resident, own in company:
        if resident.mind and room.transcript:
            at = scope / "afterwards" / resident.name
            heard = await resident.heed(at, own, [(it.speaker, it.text) for it in room.transcript])
            made += heard
            facts = await _take_away(at, resident, own, room.transcript, heard)
            for said in room.transcript:
                resident.mind.notice(said.speaker, said.text)
            await resident.mind.note(at / "memory", facts)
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
) -> list[str]:
    """Have them note the news and what they think of the others. Give both, to be remembered."""
    name = resident.name
    if not (others := list(dict.fromkeys(it.speaker for it in lines if it.speaker != name))):
        return []
    keys = ["news", *(f"opinion of {it}" for it in others)]
    fields: Any = {f"part{at}": (str, Field(alias=key)) for at, key in enumerate(keys)}
    shape = json.dumps(dict.fromkeys(keys, "..."), ensure_ascii=False)
    # With their own lines before it too, a small model notes those.
    heard = (
        _PROMPTS["line"].format(speaker=it.speaker, text=it.text)
        for it in lines
        if it.speaker != name
    )
    cue = _PROMPTS["after"].format(name=name, lines="\n".join(heard), shape=shape)
    actor, facts = resident.actor(), []
    with resident.excused(scope, "opinion"):
        notes = await actor.fill(scope, cue, create_model("Notes", **fields), 70 * len(keys), 0.3)
        news, *opinions = (shortened(text, 300) for _, text in notes)
        for it in made:  # A small model often drops the time, and then makes one up to pass on.
            is_about_it = resident.layout.named_in(news, it.place) == it.place
            if is_about_it and not any(times_in(news, view.time, resident.hours)):
                news = _PROMPTS["timed"].format(news=news.rstrip("."), time=spoken(it.at))
        facts += [news] * bool(news)
        for other, opinion in zip(others, opinions, strict=True):
            if opinion:
                resident.opinions[other] = opinion
                scope.emit(Regarded(person=name, other=other, time=view.time, opinion=opinion))
                facts.append(_PROMPTS["opinion"].format(name=name, other=other, opinion=opinion))
    return facts
