"""The first stage of a study whose people are described in words: a model gives them colour.

Everyone is written side by side and apart from the others. Those who come out too like someone
before them are then written again in other words, so the result does not depend on timing.
"""

from functools import partial

from townhall.core.errors import Unanswered
from townhall.core.events.common import Invented, Missed
from townhall.core.scope import Scope, seeded
from townhall.journal import Run, Unit, record
from townhall.people import Panel, Person, Population
from townhall.people.backstory import find_repeated_backstories, invent
from townhall.people.names import with_names

TAKES = 3
_STRIDE = 5
"""Moves a second take to another initial, temper and angle."""


async def cast(run: Run, panel: Panel, wanted: Population) -> Panel:
    """Give the panel with names and lives. If calls failed, `run.problem` says so."""
    keep_names = "name" in map(str.lower, wanted.traits)
    written: dict[str, Invented] = {}
    wanting = {person.id for person in panel.people}
    for take in range(TAKES):
        run.expect(len(wanting))
        await run.play(
            Unit(
                ("casting", person.id, f"take {take + 1}"),
                [person.describe(), place],
                partial(_write, person, place + _STRIDE * take, keep_names),
                steps=1,
                portable=True,
            )
            for place, person in enumerate(panel.people)
            if person.id in wanting
        )
        if run.problem:
            return panel
        written = {event.person: event for event in run.events(Invented)}
        in_order = [written[person.id] for person in panel.people if person.id in written]
        if not (wanting := set(find_repeated_backstories(in_order, names=not keep_names))):
            break
    else:
        run.expect(len(wanting))
        reason = f"A life was too like another's in {TAKES} tries, so that person has traits only."
        missed = [Missed(who=id_, what="background", reason=reason) for id_ in sorted(wanting)]
        await run.play([record("repeats", missed)])
    people = [_with(p, None if p.id in wanting else written.get(p.id)) for p in panel.people]
    return panel.recast(with_names(people, seeded(run.seed, "names"), taken=["Moderator"]))


async def _write(person: Person, variant: int, keep_name: bool, scope: Scope) -> None:
    try:
        scope.emit(await invent(scope, person, variant, keep_name=keep_name))
    except Unanswered as silence:
        reason = f"A life was not written, so that person has traits only. {silence}"
        scope.emit(Missed(who=person.id, what="background", reason=reason))


def _with(person: Person, colour: Invented | None) -> Person:
    if colour is None:
        return person
    background = " ".join(filter(None, [person.background, colour.background]))
    return person.model_copy(update={"name": colour.name or person.name, "background": background})
