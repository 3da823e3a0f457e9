"""The registry of kinds of study. Shared code finds here all that differs from kind to kind."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from townhall.agents import Actor
from townhall.core.clock import Clock
from townhall.core.errors import InputError
from townhall.core.plugins import load_kinds
from townhall.core.text import name_key
from townhall.engine.study import Study
from townhall.journal import Revision, Run
from townhall.people import Person
from townhall.reporting.report import Report
from townhall.reporting.transcript import TranscriptReport


@dataclass(frozen=True)
class Kind:
    """A kind of study, such as a survey. Pass it to `register` to make it known."""

    name: str
    """What a study file gives as its `kind`, and what the journal stores."""
    study: type[Study] | None = None
    """The class of its settings. It is None for a run that no study describes, such as a chat."""
    report: type[Report] = TranscriptReport
    """The class that turns its events into files, a page and what the viewer shows."""
    clock: Clock = field(default_factory=Clock)
    """The clock that reads and writes its times. By default it counts rounds."""
    restore_actor: Callable[[Person, Revision], Actor] | None = None
    """A function that rebuilds a person from the events up to a moment, for an interview."""
    templates: Path | None = None
    """A folder with one subfolder for each ready-made study, which holds a `study.yaml`."""
    after_run: Callable[[Any, Run], None] | None = None
    """A function that is called with the report and the run, when a run that is no fork completes.
    """

    @property
    def is_built_in(self) -> bool:
        """Whether its study and its report are both Townhall's own."""
        parts = self.study or Study, self.report
        return all(part.__module__.startswith("townhall.") for part in parts)


_KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> Kind:
    """Make a kind of study known to study files, forks, reports and the viewer, and return it.

    A plug-in may register its name again, as when a notebook's cell is run twice.
    """
    if not kind.name or kind.name != name_key(kind.name):
        raise InputError(
            f"A kind cannot be called {kind.name!r}. Use lower-case words joined by underscores."
        )
    if kind.study and kind.study.model_fields["kind"].default != kind.name:
        raise InputError(
            f"{kind.study.__name__} does not say that it is of the kind {kind.name!r}. Give it "
            f'the field `kind: str = "{kind.name}"`.'
        )
    if not kind.is_built_in:
        load_kinds()
        if kind.name in _KINDS and _KINDS[kind.name].is_built_in:
            raise InputError(f"Townhall has a kind called {kind.name!r}. Choose another name.")
    _KINDS[kind.name] = kind
    return kind


def find_kind(name: str) -> Kind:
    """Return the kind with this name.

    One that is not registered gets the defaults, so a run opens without its plug-in.
    """
    load_kinds()
    return _KINDS.get(name) or Kind(name)


def all_kinds() -> list[Kind]:
    """Return every registered kind, in the order of their names."""
    load_kinds()
    return [_KINDS[name] for name in sorted(_KINDS)]


def study_classes() -> dict[str, type[Study]]:
    """Return the class of each kind that a study file can describe, by the kind's name."""
    return {kind.name: kind.study for kind in all_kinds() if kind.study}


def clock_of(revision: Revision) -> Clock:
    """Return the clock by which a stored run counts time."""
    return find_kind(revision.study["kind"]).clock.for_run(revision)
