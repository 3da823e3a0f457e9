"""Keep a stored run's people as they were, though the rules for reading a table have changed."""

import contextlib
from dataclasses import replace
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.events.common import Joined
from townhall.core.text import digest
from townhall.engine.study import P, Study, stored
from townhall.journal import Revision
from townhall.journal.reader import EventReader
from townhall.journal.schema import FILE, report_unreadable_records
from townhall.people import Population
from townhall.people.population import EarlierRun


def read_earlier_roster(study: Study, seed: int, folder: Path) -> Revision | None:
    """Return the folder's latest run with only its `Joined` events, if the study needs them.

    Only a study that reads a table with no `columns` does, and only from a run of itself.
    """
    people = _table_population(study)
    if people is None or people.columns is not None:
        return None
    with (
        contextlib.suppress(InputError),
        EventReader.open(folder) as reader,
        report_unreadable_records(folder / FILE),
    ):
        if _is_run_of(study, seed, reader.head):
            return replace(reader.head, events=[event for _, event in reader.events([Joined])])
    return None


def prepare_as_before(study: Study[P], seed: int, run: Revision | None, *, is_forked: bool) -> P:
    """Prepare a study, telling the model the same columns as `run` did if that is its own run.

    A study with no `columns` tells less than it once did. Without this, an older run of it would be
    paid for again, and could not be forked.
    """
    people = _table_population(study)
    if not (run and people):
        return study.prepare_and_check(seed)
    if is_forked or (people.columns is None and _is_run_of(study, seed, run)):
        told = frozenset(trait for person in run.each(Joined) for trait in person.told)
        people = people.continuing(EarlierRun(told, run.complete, is_forked))
        prepared = study.model_copy(update={"people": people}).prepare_and_check(seed)
        if digest(run.study, prepared.identity(), run.seed, run.model) == run.fingerprint:
            return prepared
    return study.prepare_and_check(seed)


def _table_population(study: Study) -> Population | None:
    """Return the study's setting `people`, if it has one that reads a file."""
    people = dict(study).get("people")
    return people if isinstance(people, Population) and people.file else None


def _is_run_of(study: Study, seed: int, run: Revision) -> bool:
    settings = stored(study).items()
    return seed == run.seed and all(run.study.get(name, value) == value for name, value in settings)
