"""Keep in the journal what it takes to build a run's study again, which a fork needs.

Files are not copied, for they may hold columns that the model was never told. Each is named from
the run's folder, or from its template's. A fork checks that it read the same as its parent.
"""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError

from townhall.core.data import explain
from townhall.core.errors import InputError
from townhall.core.inputs import Permissions, SavingContext
from townhall.engine.forks import Fork
from townhall.engine.kinds import all_kinds, find_kind
from townhall.engine.study import Study
from townhall.engine.templates import write_template
from townhall.journal import Revision

REMEDY = "Give the study that it was run from, with --study FILE, or `study=` in Python."


class UnreadableStudy(InputError):
    """A run's files are no longer what it read. The message may quote them."""


def origin_of(study: Study, forks: Sequence[Fork], run: Path) -> dict[str, Any]:
    """Return a study and its forks as JSON-like data. Any that cannot be stored is None."""
    name, home = study.provenance.template or ("", None)
    context = SavingContext(run.resolve(), (), template=home)

    def dump(settings: BaseModel) -> Any:
        try:
            return settings.model_dump(mode="json", exclude_unset=True, context=context)
        except PydanticSerializationError:  # It holds a notebook's function, or perhaps a key.
            return None

    return {"study": dump(study), "template": name, "forks": [*map(dump, forks)]}


@dataclass(frozen=True)
class Origin:
    """A run's study and the forks that led to it, read back from its journal."""

    study: Study
    forks: Sequence[Fork]


@contextlib.contextmanager
def restore_origin(
    revision: Revision, run: Path, study: Study | None, allow: Iterable[str], remedy: str = REMEDY
) -> Iterator[Origin]:
    """Yield a run's study and forks. The files of its template last until the block ends.

    A journal may come from someone else, so what it names needs the same grants as in a study file.
    """
    stored = json.loads(revision.origin)
    kind = find_kind(revision.study["kind"])
    if kind not in all_kinds():
        raise InputError(
            f"{run} is of the kind {kind.name!r}, which is not registered here. Install its "
            "plug-in, or import the module that registers it."
        )
    if not kind.study:
        raise InputError(f"{run} is not the run of a study, so it cannot be forked.")
    if None in stored.get("forks", ()):
        raise InputError(f"{run} is a fork with a function in it. Fork its parent instead.")
    if not (study or stored.get("study")):
        raise InputError(
            f"The study of {run} holds Python objects, which are not kept. To continue it, run "
            f"its script again. {remedy}"
        )
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        if name := stored.get("template", ""):
            write_template(name, home)
        stored = json.loads(
            SavingContext(run.resolve(), (), template=home).placed(json.dumps(stored))
        )
        # It may read anywhere, since nothing is used unless it is what the parent read.
        permissions = Permissions(
            home, (Path(run.resolve().anchor), home), Permissions.of(home, allow).grants
        )
        try:
            forks = [
                Fork.model_validate(fork, context=permissions) for fork in stored.get("forks", ())
            ]
            if not study:
                settings = kind.study.upgrade_settings(stored["study"])
                study = kind.study.model_validate(settings, context=permissions)
                study = study.with_provenance(template=(name, home) if name else None)
        except ValidationError as invalid:
            (_, cause), *_ = explain(invalid)
            message = f"The study of {run} cannot be read again: {cause}"
            if "--allow" in cause:
                raise InputError(message) from None
            raise UnreadableStudy(f"{message} {remedy}") from None
        yield Origin(study, forks)
