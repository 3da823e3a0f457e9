"""Carry out interventions among agents who listen."""

from collections.abc import Sequence

from townhall.core.agent import Agent
from townhall.core.direction import met
from townhall.core.events import Intervened, Said
from townhall.core.scope import Scope
from townhall.core.text import name_key

NARRATOR = "Narrator"


def addresses(event: Intervened, agent: object) -> bool:
    """Tell whether it is for this agent, who may be named by their person's id."""
    own = (getattr(agent, "name", ""), getattr(getattr(agent, "person", None), "id", ""))
    return not event.to or any(name_key(it) in map(name_key, own) for it in event.to)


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
