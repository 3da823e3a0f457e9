"""Secret ballots."""

from collections.abc import Sequence
from typing import Literal

from townhall.agents import Actor
from townhall.core.errors import Unanswered
from townhall.core.events import Asked, Missed, Voted
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope

_PROMPTS = load_prompts(__package__, "room")


async def ballot(scope: Scope, actor: Actor, text: str, options: Sequence[str]) -> dict[str, float]:
    """Average two opposite orders, since each vote counts for much in a small group."""
    cue, chances = _PROMPTS["vote"].format(name=actor.name, text=text), dict.fromkeys(options, 0.0)
    for number, order in enumerate((options, options[::-1]), 1):
        choice = await actor.choose(scope / f"order {number}", cue, order)
        for option, chance in zip(order, choice.probabilities, strict=True):
            chances[option] += chance / 2
    return {option: round(chance, 6) for option, chance in chances.items()}


async def vote(
    scope: Scope, actors: Sequence[Actor], votes: Sequence[Asked], when: Literal["before", "after"]
) -> None:
    """Nobody hears a vote or remembers their own, so only the talk differs between the two."""
    for actor in actors:
        for asked in votes:
            try:
                at = scope / f"vote {when}" / actor.name / asked.id
                chances = await ballot(at, actor, asked.text, asked.options)
                scope.emit(
                    Voted(voter=actor.name, question=asked.id, when=when, probabilities=chances)
                )
            except Unanswered as silence:
                scope.emit(Missed(who=actor.name, what=f"vote {when}", reason=str(silence)))
