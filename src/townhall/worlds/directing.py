"""Carry out interventions among agents who listen."""

from collections.abc import Sequence

from townhall.core.agent import Agent
from townhall.core.direction import met
from townhall.core.events.common import Intervened
from townhall.core.events.talk import Said
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import name_key
from townhall.people import Person

_PROMPTS = load_prompts(__package__, "alone")
NARRATOR = "Narrator"


def addresses(event: Intervened, agent: object) -> bool:
    """Tell whether it is for this agent, who may be named by their person's id."""
    if not event.to:
        return True
    own = (getattr(agent, "name", ""), getattr(getattr(agent, "person", agent), "id", ""))
    return any(name_key(it) in map(name_key, own) for it in event.to)


async def fired(
    scope: Scope, time: int, said: Sequence[Said] = (), new: int = 0
) -> list[Intervened]:
    """Give what fires now, given the messages so far, of which the last few are `new`."""
    director = scope.play.director
    if not director.cues:
        return []
    return director.fire(time, await met(scope, director.watching(time), said, new))


def deliver(event: Intervened, agents: Sequence[Agent]) -> bool:
    """Tell whether it reached anyone. An agent who plays no person is told it in words."""
    reached = [it for it in agents if addresses(event, it)]
    traits = "; ".join(f"{trait}: {value}" for trait, value in event.traits.items())
    for agent in reached:
        if hasattr(agent, "person"):
            agent.listen(event)
        else:
            text = event.announce or event.whisper or f"From now on, for {agent.name}: {traits}"
            agent.listen(Said(speaker=NARRATOR, text=text, role="agent", time=event.time))
    return bool(reached)


async def undergone(
    scope: Scope, person: Person, time: int = 1, said: Sequence[Said] = ()
) -> Person:
    """Give someone who answers alone as they are now. What they heard joins their background."""
    for event in await fired(scope, time, said, min(len(said), 1)):
        if addresses(event, person):
            scope.emit(event)
            told = [
                _PROMPTS[key].format(text=it)
                for key in ("announce", "whisper")
                if (it := getattr(event, key))
            ]
            background = "\n".join(filter(None, [person.background, *told]))
            person = person.with_traits({"background": background} | event.traits)
    return person
