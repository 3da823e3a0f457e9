"""Question someone from a run, as they were at a moment of it. The run is left as it is."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Unpack

from townhall.agents import Actor
from townhall.api.blocking import block_on
from townhall.api.chatting import converse, talk_with
from townhall.api.folders import FolderChoice, Source
from townhall.api.settings import Options, Settings, folder_name
from townhall.core.errors import InputError
from townhall.core.events.common import Joined
from townhall.core.files import folder_of
from townhall.core.text import name_key, suggest_spelling
from townhall.engine.kinds import all_kinds, find_kind
from townhall.engine.moments import find_moment
from townhall.journal import Revision, read_revision
from townhall.models.resolve import is_known
from townhall.people import Person


def interview(
    run: str | Path,
    who: str,
    questions: str | Sequence[str],
    *,
    at: str | int | None = None,
    **options: Unpack[Options],
) -> list[str]:
    """Put questions to one of a run's people, and return their answers.

    `who` is a name or an id. They answer as they were at the step or time `at`, or else at the
    run's end. The questions form one conversation, which is journaled in `out`, and the run itself
    is left as it is. A refusal gives an empty text.
    """
    asked = [questions] if isinstance(questions, str) else list(questions)
    with _restore_person(Path(run), who, at, options) as (actor, settings):
        return block_on(converse(actor, [], asked, settings))


def chat_in(run: Path, who: str, at: str | None, lines: Iterable[str], options: Options) -> None:
    """Chat with one of a run's people, as they were at a moment of it."""
    with _restore_person(run, who, at, options) as (actor, settings):
        talk_with(actor, settings, lines)


@contextlib.contextmanager
def _restore_person(
    run: Path, who: str, at: str | int | None, options: Options
) -> Iterator[tuple[Actor, Settings]]:
    """Yield the person as they were, and the settings of the run that records the interview."""
    revision = read_revision(run := folder_of(run))
    restore_actor = find_kind(revision.study["kind"]).restore_actor
    if not restore_actor:
        *kinds, last = (kind.name for kind in all_kinds() if kind.restore_actor)
        raise InputError(
            f"{run} is no {', '.join(kinds)} or {last}, so it has nobody to interview."
        )
    joined = _find_participant(revision, who, run)
    moment = None if at is None else find_moment(revision, at)
    person = Person.model_validate({**joined.told, "id": joined.person})
    actor = restore_actor(person, replace(revision, events=[*moment.past]) if moment else revision)
    name = folder_name(
        f"chat {run.resolve().name} {person.name or person.id} {moment.label if moment else ''}"
    )
    defaults: Options = {"model": revision.asked_for}
    if "model" not in options and not (options.get("base_url") or is_known(revision.asked_for)):
        raise InputError(f"The run's model was {revision.model}. Give --model, or its --base-url.")
    with FolderChoice(options.get("out"), name, Source.named(run, joined.person)).reserve() as out:
        if out.resolve() == run.resolve():
            raise InputError(f"An interview leaves {run} as it is, so it needs another --out.")
        yield actor, Settings.of(defaults | options, out)


def _find_participant(revision: Revision, who: str, run: Path) -> Joined:
    """Find one of a run's people by name, or else by id, or else by the id that reports show."""
    people = [joined for joined in revision.all(Joined) if not joined.tester]
    for read_label in map(attrgetter, ("name", "person", "public_id")):
        for joined in people:
            if name_key(read_label(joined)) == name_key(who):
                return joined
    problem = f"Nobody in {run} is called {who!r}" if who else "Say whom to ask"
    known = (joined.name or joined.public_id for joined in people)
    raise InputError(f"{problem}. {suggest_spelling(who, known)}")
