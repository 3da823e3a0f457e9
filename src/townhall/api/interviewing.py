"""Question someone from a run, as they were at a moment of it. The run is left as it is."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from townhall.agents import Actor
from townhall.api.blocking import block_on
from townhall.api.chatting import converse, talk_with
from townhall.api.folders import FolderChoice, Source
from townhall.api.settings import Options, Settings, folder_name
from townhall.core.errors import InputError
from townhall.core.events.common import Intervened, Joined, Tick
from townhall.core.events.talk import Said
from townhall.core.files import folder_of
from townhall.core.text import name_key, nearest
from townhall.engine.moments import moment_in
from townhall.journal import Revision, read_revision
from townhall.memory.long_term import LongTermMemory
from townhall.memory.saved import MemorySeed, stores_in
from townhall.memory.settings import MemorySettings
from townhall.models.resolve import is_known
from townhall.people import Person
from townhall.polling.events import Answered, Asked
from townhall.society.events import Seeded
from townhall.studies.feed.events import Browsed, Post
from townhall.studies.feed.world import Member, worded
from townhall.studies.survey.report import heading
from townhall.studies.town.events import Intended, Moved
from townhall.studies.town.world.questioning import interviewed
from townhall.trials.events import Explained, Offered
from townhall.worlds.directing import addresses

INTERVIEWED = ("town", "feed", "discussion", "survey", "experiment")
_WHAT_OF = "What do you think of this? {}"


def interview(
    run: str | Path,
    who: str,
    questions: str | Sequence[str],
    *,
    at: str | int | None = None,
    **options: Unpack[Options],
) -> list[str]:
    """Give the answers of one of a run's people, as they were at a step or a time, or at its end.

    They are asked in one conversation, which is journaled in `out`. A refusal gives an empty text.
    """
    asked = [questions] if isinstance(questions, str) else list(questions)
    with _summon(Path(run), who, at, options) as (actor, settings):
        return block_on(converse(actor, [], asked, settings))


def chat_in(run: Path, who: str, at: str | None, lines: Iterable[str], options: Options) -> None:
    with _summon(run, who, at, options) as (actor, settings):
        talk_with(actor, settings, lines)


@contextlib.contextmanager
def _summon(
    run: Path, who: str, at: str | int | None, options: Options
) -> Iterator[tuple[Actor, Settings]]:
    """Provide the person as they were, and the settings of the run that records the interview."""
    revision = read_revision(run := folder_of(run))
    if revision.study["kind"] not in INTERVIEWED:
        raise InputError(
            f"{run} is no town, feed, discussion, survey or experiment, so it has nobody to "
            "interview."
        )
    people = [it for it in revision.all(Joined) if not it.tester]
    found = next(
        (
            it
            for key in ("name", "person", "public_id")
            for it in people
            if name_key(getattr(it, key)) == name_key(who)
        ),
        None,
    )
    if not found:
        hint = nearest(who, (it.name for it in people))
        raise InputError(
            f"{f'Nobody in {run} is called {who!r}' if who else 'Say whom to ask'}. {hint}"
        )
    moment = None if at is None else moment_in(revision, at)
    person = Person.model_validate({**found.told, "id": found.person})
    actor = _as_they_were(person, replace(revision, events=[*moment.past]) if moment else revision)
    name = folder_name(
        f"chat {run.resolve().name} {person.name or person.id} {moment.label if moment else ''}"
    )
    own: Options = {"model": revision.asked_for}
    if "model" not in options and not (options.get("base_url") or is_known(revision.asked_for)):
        raise InputError(f"The run's model was {revision.model}. Give --model, or its --base-url.")
    with FolderChoice(options.get("out"), name, Source.named(run, found.person)).reserve() as out:
        if out.resolve() == run.resolve():
            raise InputError(f"An interview leaves {run} as it is, so it needs another --out.")
        yield actor, Settings.of(own | options, out)


def _as_they_were(person: Person, past: Revision) -> Actor:
    member, kind = Member(person, {}), past.study["kind"]
    member.told = [it for it in past.all(Intervened) if addresses(it, member)]
    if kind == "feed":
        posts = {it.id: it for it in past.all(Post)}
        for it in past.events:
            if isinstance(it, Browsed) and it.person == person.name:
                member.lately += (worded(posts[key], via, posts) for key, via in reversed(it.posts))
            elif isinstance(it, Post) and it.author == person.name:
                member.lately.append(worded(it, "", posts))
        return member.actor()
    store = stores_in(past).get(person.id)
    unchanging = MemorySeed.of(MemorySettings(consolidate_every=0, reflect_every=0))
    actor = Actor(person).equip(
        (), LongTermMemory(unchanging, person.id, person.name, store) if store else None
    )
    for event in member.told:
        if event.traits or not (store or kind == "town"):
            actor.listen(event)
    if kind == "town":
        plans = [it.stays for it in past.all(Intended) if it.person == person.name]
        stays = [it.stay for it in past.all(Moved) if it.person == person.name]
        now = max((it.time for it in past.all(Tick)), default=0)
        knows = [it.text for it in past.all(Seeded) if person.name in it.known_by]
        return actor.set_scene(
            interviewed(person.name, knows, now, stays[-1:], plans[-1] if plans else ())
        )
    asked, offered = {it.id: it for it in past.all(Asked)}, {it.id: it for it in past.all(Offered)}
    for it in () if store else past.events:
        if isinstance(it, Answered) and it.person == person.id:
            actor.remember_exchange(heading(asked[it.question]), it.text)
        elif isinstance(it, Explained) and it.person == person.id:
            actor.remember_exchange(
                _WHAT_OF.format(", ".join(offered[k].text for k in it.thing)), it.text
            )
    for said in () if store else past.all(Said):
        if said.room in ("", person.name) and (
            not said.aside or person.name in (said.speaker, said.to)
        ):
            if said.speaker == person.name:
                actor.remember_exchange(actor.cue_for(""), said.text)
            else:
                actor.listen(said)
    return actor
