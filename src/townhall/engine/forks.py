"""A fork plays its parent's study again over a copy of its journal, with a change from a moment on.

Until that moment every request is the one that the parent made, so the journal answers it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from townhall.core.data import Data, Filled, Line, Paragraphs, wrap_item
from townhall.core.direction import Cue, Director, Edit
from townhall.core.errors import InputError
from townhall.core.events.common import Called
from townhall.core.events.talk import Said
from townhall.core.inputs import NAMES_ONLY
from townhall.core.keywords import OneOrMore, SettingsInput
from townhall.core.model import Path
from townhall.core.text import count, digest, shortened
from townhall.engine.interventions import Directed, Interventions
from townhall.engine.moments import Moment, find_moment
from townhall.engine.study import Study
from townhall.journal import Revision
from townhall.people import Panel


class Fork(Data):
    """Where a run is forked, and what changes from there on."""

    revision: int
    """The number of the parent's revision that is forked. The fork's journal has a copy of it."""
    at: Annotated[Line, Filled]
    """Where the fork leaves its parent: a step's number, or a simulated time."""
    say: Annotated[Paragraphs, Filled] | None = None
    """Words that replace the message at that step."""
    interventions: Interventions = ()
    """Announcements and other changes to make from the fork on, written as in a study."""
    without: Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(wrap_item)] = ()
    """The numbers, counted from 1, of the study's own interventions that are not to happen."""
    model: str = ""
    """The name of the model from the fork on. It is empty if the model does not change."""
    seed: int | None = None
    """The seed from the fork on. It is None if the seed does not change."""

    if TYPE_CHECKING:  # The constructor takes looser values than the fields hold.

        def __init__(
            self,
            *,
            revision: int,
            at: str | int,
            say: str | None = None,
            interventions: OneOrMore[SettingsInput] | None = None,
            without: OneOrMore[int] | None = None,
            model: str | None = None,
            seed: int | None = None,
        ) -> None: ...


@dataclass(frozen=True)
class Branch:
    """A fork that has been checked against its parent, and located in the parent's events."""

    fork: Fork
    moment: Moment
    cues: list[Cue]
    """The fork's own interventions."""
    edit: Edit | None
    """The message that is replaced, if one is."""
    identity: str
    """A hash of the fork's settings, which enters the key of each unit that it changes."""
    settled: frozenset[Path]
    """The calls of the past that no change can reach, and that the journal must therefore hold."""

    @classmethod
    def of(cls, fork: Fork, parent: Revision, study: Study, panel: Panel) -> "Branch":
        """Locate a fork in its parent's events. Raise `InputError` if it cannot be made there."""
        moment, cues, edit = find_moment(parent, fork.at), [], None
        if fork.interventions and moment.time is None:
            raise InputError(f"Nothing happens after {moment.label}. Fork at an earlier step.")
        for intervention in fork.interventions:
            if not isinstance(study, Directed):
                raise InputError(
                    f"A {study.kind} takes no intervention. A fork can change its model."
                )
            try:
                cue = study.make_cue(intervention, panel)
            except ValueError as error:
                raise InputError(f"The intervention cannot be made: {error}") from None
            if cue.time and cue.time < (moment.time or 0):
                raise InputError(
                    f"An intervention at {intervention.at} is before the fork. Fork earlier."
                )
            cues.append(replace(cue, time=max(cue.time, moment.time or 0)))
        planned = len(study.interventions) if isinstance(study, Directed) else 0
        if max(fork.without, default=0) > planned:
            raise InputError(f"The study has {count(planned, 'intervention')}. They count from 1.")
        if fork.say:
            if not isinstance(said := moment.step, Said):
                raise InputError(
                    "--say replaces a message, so --at must be the number of one: its line in "
                    "transcript.jsonl. To tell people something, use --announce."
                )
            lines = [
                (event.speaker, event.time, event.room)
                for event in (*moment.before, said)
                if isinstance(event, Said)
            ]
            edit = Edit(lines[-1], lines.count(lines[-1]) - 1, fork.say)
        identity = digest(fork.model_dump(mode="json", context=NAMES_ONLY)).hex()
        return cls(fork, moment, cues, edit, identity, _find_settled_calls(parent, moment))

    def changes(self) -> Iterator[str]:
        """Yield a sentence for each thing that the fork changes."""
        fork, step = self.fork, self.moment.step
        if fork.say and isinstance(step, Said):
            yield f'{step.speaker} says "{fork.say}" in place of "{shortened(step.text, 200)}"'
        yield from (intervention.describe() for intervention in fork.interventions)
        yield from (f"The study's intervention {number} does not fire." for number in fork.without)
        if fork.model:
            yield f"The model is {fork.model}."
        if fork.seed is not None:
            yield f"The seed is {fork.seed}."

    def past(self) -> frozenset[Path]:
        """Return the paths of the calls before the fork, and of those behind a replaced message."""
        events = (*self.moment.past, *(self.moment.before if self.edit else ()))
        return frozenset(event.path for event in events if isinstance(event, Called))

    def direct(self, director: Director, position: int) -> None:
        """Add the change to a unit's director. With no change, a finished unit stays finished."""
        moment, fork = self.moment, self.fork
        if position < moment.unit or not any(self.changes()):
            return
        steps = moment.steps if position == moment.unit else 0
        director.identity = [director.identity, self.identity]
        shared = steps + 1 if self.edit and position == moment.unit else steps
        if director.shared_steps is None or shared < director.shared_steps:
            director.shared_steps = shared
        director.cues = [
            replace(cue, ends=(moment.time, steps))
            if number in fork.without and moment.time is not None
            else cue
            for number, cue in enumerate(director.cues, 1)
        ] + [replace(cue, steps=steps) for cue in self.cues]
        if self.edit and position == moment.unit:
            director.edits.append(self.edit)
        if fork.seed is not None and moment.time is not None:
            director.seeds = [*director.seeds, (moment.time, fork.seed)]

    def summary(self) -> dict[str, Any]:
        """Return what a report says about this fork."""
        return {
            "at": self.moment.label,
            "interventions": [cue.action.describe() for cue in self.cues],
            "changes": list(self.changes()),
            "model": self.fork.model,
        }


def _find_settled_calls(parent: Revision, moment: Moment) -> frozenset[Path]:
    """Return the paths of the calls that no change at this moment can reach."""
    # A later unit's past may build on this one's future, and a path may be used again.
    in_first_units = {id(event) for events in parent.units()[: moment.unit + 1] for event in events}
    past = in_first_units & set(map(id, moment.past))
    calls = parent.all(Called)
    past_paths = {call.path for call in calls if id(call) in past}
    future_paths = {call.path for call in calls if id(call) not in past}
    return frozenset(past_paths - future_paths)
