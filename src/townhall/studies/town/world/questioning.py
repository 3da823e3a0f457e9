"""Putting questions to a resident, from outside the town."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import create_model

from townhall.core.clock import spoken
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.society.events import Quizzed
from townhall.studies.town.events import Stay
from townhall.studies.town.world.resident import PROMPTS, Resident, listed, scene_of

_PROMPTS = load_prompts(__package__, "quiz")
_YES_OR_NO: Any = Literal["yes", "no"]
_DENIAL = re.compile(r"\W*(no|nope|not|nothing|(i )?(haven|don|didn)\Wt|i (have|do) not)\b", re.I)
"""A small model sometimes marks such an answer as a yes."""


async def quiz(resident: Resident, scope: Scope, news: str, question: str, time: int) -> None:
    """Ask what they know. They do not remember being asked."""
    known = listed(resident.name, await resident.on_mind(scope / "recall", time, question))
    actor = resident.actor(
        known, _PROMPTS["that_is_all" if known else "blank"].format(name=resident.name)
    )
    cue = _PROMPTS["ask"].format(name=resident.name, question=question)
    with resident.excused(scope, "interview"):
        form = create_model("Answer", answer=(str, ...), heard=(_YES_OR_NO, ...))
        it: Any = await actor.answer_as(scope, cue, form, 100, temperature=0)
        answer = shortened(it.answer, 400)
        claims = it.heard == "yes" and not _DENIAL.match(answer)
        scope.emit(Quizzed(person=resident.name, news=news, claims=claims, answer=answer))


def interviewed(
    name: str, knows: Sequence[str], time: int, here: Sequence[Stay], plan: Sequence[Stay]
) -> str:
    """Set the scene for a user's questions. Before the day begins there is no `here` or `plan`."""
    parts = "; ".join(f"{spoken(it.start)}, {it.place}: {it.doing}" for it in plan)
    planned = parts and PROMPTS["planned"].format(name=name, parts=parts)
    lines = listed(name, knows), planned, *(scene_of(name, time, it) for it in here)
    return "\n".join(filter(None, lines))
