"""Ask people for the most that they would pay, instead of offering each price.

A small model says yes to any price for someone well off, but names a sensible amount.
"""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field

from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.people import Person
from townhall.polling.interview import respondent
from townhall.trials.events import Offered, Rated
from townhall.trials.prices import blanked

_PROMPTS = load_prompts(__package__, "stating")


class _Amount(BaseModel):
    amount: Annotated[float, Field(ge=0, le=1e15)]


async def state(
    scope: Scope, person: Person, asked: str, prices: Sequence[Offered], order: int, wording: int
) -> tuple[str, list[Rated]]:
    """Give their words, and whether they would buy at each price. They are shown none of them."""
    actor, form = respondent(person), blanked(prices[-1].text)
    said = await actor.act(scope, _PROMPTS["most"].format(asked=asked, form=form))
    most = (await actor.answer_as(scope / "amount", _PROMPTS["amount"], _Amount, 30, 0)).amount
    return said, [
        Rated(
            person=person.id,
            shown=((it.id,),),
            values=(float(most >= (it.price or 0)),),
            order=order,
            wording=wording,
            method="stated",
        )
        for it in prices
    ]
