"""Rebuild one of a run's people as an actor, from the run's events up to some moment."""

from collections.abc import Iterable

from townhall.agents import Actor
from townhall.core.events.common import Intervened
from townhall.core.events.talk import Said
from townhall.journal import Revision
from townhall.memory.long_term import LongTermMemory
from townhall.memory.saved import StartingMemories, stores_in
from townhall.memory.settings import MemorySettings
from townhall.people import Person
from townhall.worlds.directing import addresses


def interventions_on(person: Person, past: Revision) -> list[Intervened]:
    """Return the interventions that were addressed to a person."""
    actor = Actor(person)
    return [event for event in past.all(Intervened) if addresses(event, actor)]


def restore_memory(person: Person, past: Revision) -> LongTermMemory | None:
    """Return a person's long-term memory, if they had one. It no longer reflects or merges."""
    store = stores_in(past).get(person.id)
    unchanging = StartingMemories.of(MemorySettings(consolidate_every=0, reflect_every=0))
    return LongTermMemory(unchanging, person.id, person.name, store) if store else None


def restore_speaker(
    person: Person, past: Revision, exchanges: Iterable[tuple[str, str]] = ()
) -> Actor:
    """Return an actor who remembers what the person said and heard.

    `exchanges` are questions that they were asked in private, each with their answer. Someone who
    had a long-term memory gets that, in place of the exchanges and the transcript.
    """
    memory = restore_memory(person, past)
    actor = Actor(person).equip((), memory)
    for intervention in interventions_on(person, past):
        if intervention.traits or not memory:
            actor.listen(intervention)
    if memory:
        return actor
    for question, answer in exchanges:
        actor.remember_exchange(question, answer)
    for said in past.all(Said):
        is_in_room = said.room in ("", person.name)
        if not is_in_room or (said.aside and person.name not in (said.speaker, said.to)):
            continue
        if said.speaker == person.name:
            actor.remember_exchange(actor.cue_for(""), said.text)
        else:
            actor.listen(said)
    return actor
