"""Rebuild a resident as they were at a moment, so that they can be interviewed."""

from townhall.agents import Actor
from townhall.core.events.common import Tick
from townhall.engine.restoring import interventions_on, restore_memory
from townhall.journal import Revision
from townhall.people import Person
from townhall.society.events import NewsSeeded
from townhall.studies.town.events import DayPlanned, Moved
from townhall.studies.town.world.questioning import describe_interview_scene


def restore_resident(person: Person, past: Revision) -> Actor:
    """Return an actor with the resident's memories, news, plan for the day and whereabouts."""
    actor = Actor(person).equip((), restore_memory(person, past))
    for intervention in interventions_on(person, past):
        if intervention.traits:
            actor.listen(intervention)
    plans = [plan.stays for plan in past.all(DayPlanned) if plan.person == person.name]
    stays = [move.stay for move in past.all(Moved) if move.person == person.name]
    now = max((tick.time for tick in past.all(Tick)), default=0)
    news = [seeded.text for seeded in past.all(NewsSeeded) if person.name in seeded.known_by]
    scene = describe_interview_scene(person.name, news, now, stays[-1:], plans[-1] if plans else ())
    return actor.set_scene(scene)
