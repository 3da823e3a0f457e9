"""Deliver a study's interventions, such as announcements, to the agents that they are for."""

from collections.abc import Sequence
from typing import Protocol

from townhall.core.agent import Agent
from townhall.core.capabilities import PlaysPerson, supports
from townhall.core.direction import find_met_cues
from townhall.core.events.common import Intervened
from townhall.core.events.talk import Said
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import name_key
from townhall.people import Person

_PROMPTS = load_prompts(__package__, "alone")
NARRATOR = "Narrator"


class Recipient(Protocol):
    """A person, or something that stands for one in a world, that an intervention can name."""

    @property
    def name(self) -> str:
        """The name by which an intervention's `to` refers to it."""


def addresses(event: Intervened, recipient: Recipient) -> bool:
    """Return whether an intervention is for this recipient, by name or by its person's id."""
    if not event.to:
        return True
    person = recipient.person if supports(recipient, PlaysPerson) else recipient
    person_id = person.id if isinstance(person, Person) else ""
    keys = {name_key(recipient.name), name_key(person_id)}
    return any(name_key(name) in keys for name in event.to)


async def fire_interventions(
    scope: Scope, time: int, said: Sequence[Said] = (), new_lines: int = 0
) -> list[Intervened]:
    """Return the interventions that are due at `time`, or whose condition has just been met.

    `said` holds the messages so far. The last `new_lines` of them have not been checked yet.
    """
    director = scope.play.director
    if not director.cues:
        return []
    return director.fire(time, await find_met_cues(scope, director.watching(time), said, new_lines))


def deliver(event: Intervened, agents: Sequence[Agent]) -> bool:
    """Deliver an intervention to the agents that it is for, and return whether there were any.

    An agent that plays no person hears it as a message from the narrator.
    """
    recipients = [agent for agent in agents if addresses(event, agent)]
    traits = "; ".join(f"{trait}: {value}" for trait, value in event.traits.items())
    for agent in recipients:
        text = event.announce or event.whisper or f"From now on, for {agent.name}: {traits}"
        narrated = Said(speaker=NARRATOR, text=text, role="agent", time=event.time)
        plays_person = supports(agent, PlaysPerson)
        agent.listen(event if plays_person else narrated)
    return bool(recipients)


async def apply_interventions(
    scope: Scope, person: Person, time: int = 1, said: Sequence[Said] = ()
) -> Person:
    """Return the person as changed by the interventions that are now due.

    This is for someone who answers alone, outside any world. What they hear is added to their
    background.
    """
    for event in await fire_interventions(scope, time, said, min(len(said), 1)):
        if addresses(event, person):
            scope.emit(event)
            texts = {"announce": event.announce, "whisper": event.whisper}
            heard = [_PROMPTS[kind].format(text=text) for kind, text in texts.items() if text]
            background = "\n".join(filter(None, [person.background, *heard]))
            person = person.with_traits({"background": background} | event.traits)
    return person
