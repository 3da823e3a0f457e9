"""Questions to one of a run's people. Each interview is a run of its own, inside that one's."""

import itertools
from pathlib import Path
from typing import Annotated

from townhall.api.interviewing import interview
from townhall.api.settings import Options
from townhall.core.data import Data, Filled, Line
from townhall.core.errors import InputError
from townhall.core.events.base import all_types
from townhall.core.events.talk import Said
from townhall.journal import read_revision
from townhall.journal.schema import FILE
from townhall.reporting.view import Json, key_of
from townhall.viewer.library import INTERVIEWS, Shown
from townhall.viewer.people import someone


class InterviewRequest(Data):
    person: Line
    at: Line = ""
    text: Annotated[Line, Filled]


def exchanges(run: Shown, key: str, at: str = "") -> Json:
    return _exchanges(_folder(run, key, at))


def _exchanges(folder: Path) -> Json:
    """Give those of the longest revision, for one that failed is short."""
    latest = read_revision(folder).number if (folder / FILE).is_file() else 0
    talks = (
        [
            (asked.text, answer.text)
            for asked, answer in itertools.pairwise(read_revision(folder, number).all(Said))
            if asked.role == "moderator" and answer.role != "moderator"
        ]
        for number in range(latest, 0, -1)
    )
    return {"exchanges": max(talks, key=len, default=[])}


def ask(run: Shown, given: InterviewRequest, options: Options) -> Json:
    folder = _folder(run, given.person, given.at)
    earlier = [it for it, _ in _exchanges(folder)["exchanges"]]
    own: Options = {**options, "out": folder}
    who = someone(run, given.person).person
    if not interview(run.folder, who, [*earlier, given.text], at=given.at or None, **own)[-1]:
        raise InputError("They gave no usable answer. Try other words.")
    return _exchanges(folder)


def _folder(run: Shown, key: str, at: str) -> Path:
    """A run's end may move on. Whoever is there is then asked afresh, and not all over again."""
    with run.tape() as tape:
        moment = at or tape.count(all_types())
        folder = run.folder / INTERVIEWS / key_of(repr((tape.head.number, key, moment)))
    if folder.is_symlink() or (folder / FILE).is_symlink():
        raise InputError(f"{folder} is a link, or holds one. Delete it.")
    return folder
