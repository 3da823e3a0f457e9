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
from townhall.core.model import Path
from townhall.core.text import count, digest, shortened
from townhall.engine.interventions import Directed, Interventions
from townhall.engine.moments import Moment, moment_in
from townhall.engine.study import Study
from townhall.journal import Revision
from townhall.people import Panel


class Fork(Data):
    revision: int
    """The parent's, of which the fork's journal has a copy."""
    at: Annotated[Line, Filled]
    say: Annotated[Paragraphs, Filled] | None = None
    interventions: Interventions = ()
    without: Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(wrap_item)] = ()
    """The numbers of the study's interventions that are not to fire."""
    model: str = ""
    seed: int | None = None
    """These two are set only if they change."""

    if TYPE_CHECKING:  # The constructor takes looser values than the fields hold.

        def __init__(self, **fields: Any) -> None: ...


@dataclass(frozen=True)
class Branch:
    """A fork, placed in its parent's events."""

    fork: Fork
    moment: Moment
    cues: list[Cue]
    edit: Edit | None
    identity: str
    settled: frozenset[Path]
    """The calls of the past that no change can reach, and that the journal must therefore hold."""

    @classmethod
    def of(cls, fork: Fork, parent: Revision, study: Study, panel: Panel) -> "Branch":
        moment, cues, edit = moment_in(parent, fork.at), [], None
        if fork.interventions and moment.time is None:
            raise InputError(f"Nothing happens after {moment.label}. Fork at an earlier step.")
        for it in fork.interventions:
            if not isinstance(study, Directed):
                raise InputError(
                    f"A {study.kind} takes no intervention. A fork can change its model."
                )
            try:
                cue = study.make_cue(it, panel)
            except ValueError as error:
                raise InputError(f"The intervention cannot be made: {error}") from None
            if cue.time and cue.time < (moment.time or 0):
                raise InputError(f"An intervention at {it.at} is before the fork. Fork earlier.")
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
                (it.speaker, it.time, it.room)
                for it in (*moment.before, said)
                if isinstance(it, Said)
            ]
            edit = Edit(lines[-1], lines.count(lines[-1]) - 1, fork.say)
        identity = digest(fork.model_dump(mode="json", context=NAMES_ONLY)).hex()
        # A later unit's past may build on this one's future, and a path may be used again.
        first = {id(it) for events in parent.units()[: moment.unit + 1] for it in events}
        past = first & set(map(id, moment.past))
        calls = parent.all(Called)
        settled = {it.path for it in calls if id(it) in past}
        settled -= {it.path for it in calls if id(it) not in past}
        return cls(fork, moment, cues, edit, identity, frozenset(settled))

    def changes(self) -> Iterator[str]:
        fork, step = self.fork, self.moment.step
        if fork.say and isinstance(step, Said):
            yield f'{step.speaker} says "{fork.say}" in place of "{shortened(step.text, 200)}"'
        yield from (it.describe() for it in fork.interventions)
        yield from (f"The study's intervention {it} does not fire." for it in fork.without)
        yield from [f"The model is {fork.model}."] * bool(fork.model)
        yield from [f"The seed is {fork.seed}."] * (fork.seed is not None)

    def past(self) -> frozenset[Path]:
        """Give the paths of the calls before the fork. What led to a replaced message is past."""
        events = (*self.moment.past, *(self.moment.before if self.edit else ()))
        return frozenset(it.path for it in events if isinstance(it, Called))

    def direct(self, director: Director, position: int) -> None:
        """Add the change to a unit's director. With no change, a finished unit stays finished."""
        moment, fork = self.moment, self.fork
        if position < moment.unit or not any(self.changes()):
            return
        steps = moment.steps * (position == moment.unit)
        director.identity = [director.identity, self.identity]
        shared = steps + 1 if self.edit and position == moment.unit else steps
        if director.shared_steps is None or shared < director.shared_steps:
            director.shared_steps = shared
        director.cues = [
            replace(it, ends=(moment.time, steps))
            if number in fork.without and moment.time is not None
            else it
            for number, it in enumerate(director.cues, 1)
        ] + [replace(it, steps=steps) for it in self.cues]
        director.edits += [self.edit] if self.edit and position == moment.unit else []
        if fork.seed is not None and moment.time is not None:
            director.seeds = [*director.seeds, (moment.time, fork.seed)]

    def summary(self) -> dict[str, Any]:
        return {
            "at": self.moment.label,
            "interventions": [it.action.describe() for it in self.cues],
            "changes": list(self.changes()),
            "model": self.fork.model,
        }
