"""Questions that are put to a resident from outside the town."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import create_model

from townhall.core.clock import format_spoken_time
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.society.events import AskedAboutNews
from townhall.studies.town.events import Stay
from townhall.studies.town.world.resident import PROMPTS, Resident, describe_scene, format_knowledge

_PROMPTS = load_prompts("townhall.studies.town", "quiz")
_YES_OR_NO: Any = Literal["yes", "no"]
_DENIAL = re.compile(r"\W*(no|nope|not|nothing|(i )?(haven|don|didn)\Wt|i (have|do) not)\b", re.I)
"""Matches an answer that means no, which a small model sometimes marks as a yes."""


async def quiz(resident: Resident, scope: Scope, news: str, question: str, time: int) -> None:
    """Ask a resident whether they have heard some news. They do not remember being asked."""
    known = format_knowledge(resident.name, await resident.recall(scope / "recall", time, question))
    actor = resident.actor(
        known, _PROMPTS["that_is_all" if known else "blank"].format(name=resident.name)
    )
    cue = _PROMPTS["ask"].format(name=resident.name, question=question)
    with resident.skip_if_unanswered(scope, "interview"):
        reply_type = create_model("Answer", answer=(str, ...), heard=(_YES_OR_NO, ...))
        reply: Any = await actor.answer_as(scope, cue, reply_type, 100, temperature=0)
        answer = shortened(reply.answer, 400)
        claims = reply.heard == "yes" and not _DENIAL.match(answer)
        scope.emit(AskedAboutNews(person=resident.name, news=news, claims=claims, answer=answer))


def describe_interview_scene(
    name: str, knows: Sequence[str], time: int, here: Sequence[Stay], plan: Sequence[Stay]
) -> str:
    """Describe a resident's situation, for a user's interview with them.

    `here` holds their current stay. It and `plan` are empty before the day begins.
    """
    parts = "; ".join(
        f"{format_spoken_time(stay.start)}, {stay.place}: {stay.doing}" for stay in plan
    )
    planned = PROMPTS["planned"].format(name=name, parts=parts) if parts else ""
    lines = (
        format_knowledge(name, knows),
        planned,
        *(describe_scene(name, time, stay) for stay in here),
    )
    return "\n".join(filter(None, lines))
