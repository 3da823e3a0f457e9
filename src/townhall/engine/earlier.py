"""Keep a stored run's people as they were, though the rules for reading a table have changed."""

from townhall.core.events.common import Joined
from townhall.core.text import digest
from townhall.engine.study import Study, stored
from townhall.journal import Revision
from townhall.people import Panel, Population
from townhall.people.population import EarlierRun


def gather_as_before(study: Study, seed: int, run: Revision | None, *, is_forked: bool) -> Panel:
    """Gather a study's people, with the columns that `run` told if it is this very study's run.

    A study with no `columns` tells less than it once did. Without this, an older run of it would be
    paid for again, and could not be forked.
    """
    people = getattr(study, "people", None)
    if not (run and isinstance(people, Population) and people.file):
        return study.prepare_and_check(seed)
    if is_forked or (people.columns is None and _is_run_of(study, seed, run)):
        told = frozenset(trait for person in run.each(Joined) for trait in person.told)
        people = people.model_copy()
        people._earlier = EarlierRun(told, run.complete, is_forked)
        panel = study.model_copy(update={"people": people}).prepare_and_check(seed)
        if digest(run.study, panel.identity(), run.seed, run.model) == run.fingerprint:
            return panel
    return study.prepare_and_check(seed)


def _is_run_of(study: Study, seed: int, run: Revision) -> bool:
    settings = stored(study).items()
    return seed == run.seed and all(run.study.get(name, now) == now for name, now in settings)
