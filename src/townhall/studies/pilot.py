"""Join a pilot's real answers to the people of a survey."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from townhall.analysis.powered import odds_of_draw_by_weight
from townhall.core.events import Observed, PilotDesign
from townhall.core.text import count, name_key
from townhall.people import Panel, SettingError, Table
from townhall.studies.interview import traits_of
from townhall.studies.questions import Item

Draw = Literal["evenly", "by_weight"]

_SURE = 4.0
"""Log odds of about fifty to one."""


def eligible(real: Sequence[Observed], panel: Panel, items: Sequence[Item]) -> list[Observed]:
    """Leave out real answers from people whom `only_if` rules out."""
    people, kept, dropped = {person.id: person for person in panel.people}, [], 0
    for it in real:
        known, answers = traits_of(people[it.person]), {}
        for item in items:
            if (picks := it.answers.get(item.asked.id)) and item.admits(known):
                answers[item.asked.id] = picks
                known[name_key(item.asked.id)] = item.spelled(picks)
        dropped += len(it.answers) - len(answers)
        kept += [replace(it, answers=answers)] if answers else []
    if dropped:
        panel.notes.append(f"Left out {count(dropped, 'real answer')} that only_if rules out.")
    return kept


def weigh_pilot(
    real: Sequence[Observed], panel: Panel, drawn: Draw | None, items: Sequence[Item] = ()
) -> tuple[list[Observed], list[PilotDesign]]:
    """Weight real answers so that they stand for the same population as the simulated people.

    Under quotas or raking, a person's weight in the panel undoes how the panel was drawn, which
    is not how the pilot was. The pilot then gets weights of its own, and so does everyone else,
    in the event that comes second.
    """
    design = panel.design
    if design:
        own = dict(zip(design.source.ids, design.source.weights, strict=True))
    else:
        own = {person.id: person.weight for person in panel.people}
    by_weight = (drawn or _likelier_draw(real, own, panel.notes)) == "by_weight"
    if not (real and design and design.reshapes):
        return [it if by_weight else replace(it, weight=own[it.person]) for it in real], []

    row_of = {id_: row for row, id_ in enumerate(design.source.ids)}
    rows = [row_of[observed.person] for observed in real]
    gated = {item.asked.id for item in items if item.question.only_if}
    filtered = all(observed.answers.keys() <= gated for observed in real)
    for trait, label, share in () if filtered else design.boosted_groups_missing_from(rows):
        raise SettingError(
            f"nobody in the pilot has {trait} {label}, and quotas or raking make that group "
            f"{share:.0%} of the people. Add the answers of a random few of them.",
            "observed",
        )
    weights = design.weights_for(rows, drawn_by_weight=by_weight, filtered=filtered)
    pilot = [replace(it, weight=weight) for it, weight in zip(real, weights, strict=True) if weight]
    if outside := len(real) - len(pilot):
        people = count(outside, "person", "people")
        panel.notes.append(f"Left out the real answers of {people} whom the quotas leave out.")
    observed = {it.person for it in pilot}
    others = [person.id for person in panel.people if person.id not in observed]
    weights = design.weights_for([row_of[id_] for id_ in others])
    return pilot, [
        PilotDesign(by_weight=by_weight, weights=dict(zip(others, weights, strict=True)))
    ]


def _likelier_draw(
    real: Sequence[Observed], weights: Mapping[str, float], notes: list[str]
) -> Draw:
    """`weights` are those in the table, of everyone who could be drawn."""
    odds = odds_of_draw_by_weight([weights[it.person] for it in real], [*weights.values()])
    drawn: Draw = "by_weight" if odds > 0 else "evenly"
    if abs(odds) < _SURE and len(set(weights.values())) > 1:
        notes.append(
            f"The pilot is taken as drawn {drawn.replace('_', ' ')}, but its weights leave "
            "that in doubt. Say which with `drawn: evenly` or `drawn: by weight`."
        )
    return drawn


def disagreements(table: Table, panel: Panel) -> Iterator[str]:
    """Compare the traits that both tables have, which shows up ids that mean other people."""
    people, ids = {person.id: person.traits for person in panel.people}, table.ids()
    for trait in panel.traits():
        if (index := table.find(trait)) is None:
            continue
        told = (people.get(id_, {}).get(trait, "") for id_ in ids)
        pairs = [(a, b) for a, b in zip(table.column(index), told, strict=True) if a and b]
        if (differing := sum(name_key(a) != name_key(b) for a, b in pairs)) > len(pairs) / 4:
            yield (
                f"{table.source}: {trait!r} differs from the people's own for {differing} of "
                f"{len(pairs)}. Check that the ids mean the same people."
            )
