"""Secret ballots."""

from collections.abc import Sequence
from typing import Literal

from townhall.agents import Actor
from townhall.core.errors import Unanswered
from townhall.core.events import Asked, Missed, Voted
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.models.asking import both_ways

_PROMPTS = load_prompts(__package__, "room")


async def _ballot(
    scope: Scope, actor: Actor, text: str, options: Sequence[str]
) -> dict[str, float]:
    cue = _PROMPTS["vote"].format(name=actor.name, text=text)
    choice = await both_ways(scope, options, lambda at, shown: actor.choose(at, cue, shown))
    return dict(zip(options, choice.probabilities, strict=True))


async def vote(
    scope: Scope, actors: Sequence[Actor], votes: Sequence[Asked], when: Literal["before", "after"]
) -> None:
    """Nobody hears a vote or remembers their own, so only the talk differs between the two."""
    for actor in actors:
        for asked in votes:
            try:
                at = scope / f"vote {when}" / actor.name / asked.id
                chances = await _ballot(at, actor, asked.text, asked.options)
                scope.emit(
                    Voted(voter=actor.name, question=asked.id, when=when, probabilities=chances)
                )
            except Unanswered as silence:
                scope.emit(Missed(who=actor.name, what=f"vote {when}", reason=str(silence)))
