"""Keep columns from the model that would tell it the real answers by another route."""

from collections.abc import Collection, Sequence

import numpy as np

from townhall.analysis.leaks import LeakCandidate, is_filled
from townhall.core.text import name_key
from townhall.people import Panel, Person, SettingError
from townhall.polling.events import Asked, Leak, Observed
from townhall.polling.questions import Item

_FEWEST_FILLED = 3
_TIMES_AS_OFTEN = 4


def hide_leaks(
    panel: Panel, real: Sequence[Observed], questions: Sequence[Asked]
) -> tuple[Panel, list[Leak]]:
    """For a backtest: hide every trait that all but gives away the answers to a question."""
    told = {person.id: person.told() for person in panel.listing}
    answers = {
        asked.id: np.array([_option_of(observed, asked) for observed in real])
        for asked in questions
    }
    leaks = []
    for trait in panel.traits():
        column = LeakCandidate([told[observed.person].get(trait, "") for observed in real])
        if revealed := tuple(id_ for id_, choices in answers.items() if column.gives_away(choices)):
            leaks.append(Leak(trait=trait, questions=revealed))
    panel.notes.extend(leak.describe() for leak in leaks)
    return _without_traits(panel, [leak.trait for leak in leaks]), leaks


def hide_pilot_columns(
    panel: Panel, pilot: Collection[str], items: Sequence[Item], by: Sequence[str]
) -> Panel:
    """For a calibrated survey: hide every trait that only the pilot's people have.

    Such a column holds more of the pilot's answers. The model would do well on the pilot and
    badly on everyone else, while calibration takes it to do equally well on both. A column that
    everyone has may predict as well as it likes.
    """
    ids = set(pilot)
    inside = [person.told() for person in panel.listing if person.id in ids]
    outside = [person.told() for person in panel.listing if person.id not in ids]
    hidden = []
    for trait in panel.traits() if inside and outside else ():
        filled_inside, filled_outside = (
            sum(is_filled(told.get(trait, "")) for told in side) for side in (inside, outside)
        )
        rate = filled_inside / len(inside)
        is_telling = min(filled_inside, rate * len(outside)) >= _FEWEST_FILLED
        if is_telling and rate > _TIMES_AS_OFTEN * filled_outside / len(outside):
            hidden.append(trait)
    needed = {*map(name_key, by), *(name for item in items for name in item.draws_on)}
    needed -= {name_key(item.asked.id) for item in items}
    for trait in hidden:
        if name_key(trait) in needed:
            raise SettingError(
                f"few people outside the pilot have a value for {trait!r}, so telling it to the "
                "model would bias the corrected figures. Fill it in for everyone, or ask it as a "
                "question, or do not refer to it.",
                "observed",
            )
        panel.notes.append(
            f"The model is not told {trait!r}, since few outside the pilot have a value for it."
        )
    return _without_traits(panel, hidden)


def _option_of(observed: Observed, asked: Asked) -> int:
    """Return the position of the option that a real person picked, or -1 if they picked none."""
    picks = observed.answers.get(asked.id)
    return asked.options.index(picks[0]) if picks else -1


def _without_traits(panel: Panel, traits: Collection[str]) -> Panel:
    def stripped(person: Person) -> Person:
        kept = {trait: value for trait, value in person.traits.items() if trait not in traits}
        blanks = {"name": "", "background": "", "goals": ()}
        cleared = {field: blank for field, blank in blanks.items() if field in traits}
        return person.model_copy(update={"traits": kept, **cleared})

    return panel.recast([stripped(person) for person in panel.people]) if traits else panel
