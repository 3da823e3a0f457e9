"""Anchor a panel: hear how its people lean before any answer is drawn, and tilt them.

The interviews then make the same calls, which return from the journal.
"""

import contextlib
import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from townhall.analysis.shares import Array
from townhall.core.errors import Unanswered
from townhall.core.scope import Scope
from townhall.core.text import digest
from townhall.journal import Run, Unit
from townhall.people import Person
from townhall.polling.elicitation import tilts_for
from townhall.polling.events import Primed, Probed, Way
from townhall.polling.interview import hear
from townhall.polling.orders import Order
from townhall.polling.questions import Item

_HEARD = 200
"""So many fix the tilt to about two points, and a larger panel need not wait for the rest."""


async def tilts(
    run: Run,
    way: Way,
    items: Sequence[Item],
    primed: Mapping[str, Primed],
    shown: Iterable[tuple[Person, Sequence[Order]]],
) -> dict[str, dict[Order, Array]]:
    """If the run stops short, the tilts rest on those heard so far, for a partial report."""
    anchored = {id_ for id_, it in primed.items() if it.shares}
    if not (way.pull and anchored):
        return {}
    heard = heapq.nsmallest(_HEARD, shown, key=lambda it: digest(run.seed, "sample", it[0].id))
    units = []
    for person, orders in heard:
        asked = [pair for pair in zip(items, orders, strict=True) if pair[0].asked.id in anchored]
        inputs = "leaning", person.describe(), [(it.identity(), order) for it, order in asked]
        units.append(
            Unit(
                ("person", person.id),
                inputs,
                partial(_hear, person, asked),
                len(asked),
                portable=True,
            )
        )
    run.expect(len(heard) * len(anchored))
    run.is_ahead = True
    await run.play(units)
    run.is_ahead, run.foreseen = False, {it.path for it in units}

    weights = {person.id: person.weight for person, _ in heard}
    found: dict[str, list[Probed]] = {}
    for it in run.events(Probed):
        found.setdefault(it.question, []).append(it)
    return {
        id_: tilts_for(way, own, [weights[it.person] for it in own], primed[id_])
        for id_, own in found.items()
    }


async def _hear(person: Person, asked: Sequence[tuple[Item, Order]], scope: Scope) -> None:
    unseen = replace(scope, emit=lambda event: None)  # The interview accounts for these calls.
    for item, order in asked:
        with contextlib.suppress(Unanswered):
            at = unseen / item.asked.id
            scope.emit(await hear("probabilities", person, at, item, item.text, order))
