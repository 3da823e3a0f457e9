"""Interviews with a run's people. Each is stored as a run in a subfolder of that run."""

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
from townhall.reporting.view import Json, make_url_key
from townhall.viewer.library import INTERVIEWS, RunHandle
from townhall.viewer.people import find_person


class InterviewRequest(Data):
    """A question for one of a run's people."""

    person: Line
    """The person's key."""
    at: Line = ""
    """The step or the time at which they are asked. The default is the run's end."""
    text: Annotated[Line, Filled]
    """The question."""


def exchanges(run: RunHandle, key: str, at: str = "") -> Json:
    """Return the questions and answers so far of an interview with the person who has a key."""
    return _exchanges(_folder(run, key, at))


def _exchanges(folder: Path) -> Json:
    """Return the exchanges of the interview's longest revision, since a failed one is cut short."""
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


def ask(run: RunHandle, request: InterviewRequest, options: Options) -> Json:
    """Add a question to an interview, and return all its exchanges."""
    folder = _folder(run, request.person, request.at)
    earlier = [question for question, _ in _exchanges(folder)["exchanges"]]
    interview_options: Options = {**options, "out": folder}
    who = find_person(run, request.person).person
    questions = [*earlier, request.text]
    answers = interview(run.folder, who, questions, at=request.at or None, **interview_options)
    if not answers[-1]:
        raise InputError("They gave no usable answer. Try other words.")
    return _exchanges(folder)


def _folder(run: RunHandle, key: str, at: str) -> Path:
    """Return the folder of an interview.

    An interview at a run's end gets a new folder once the run has moved on, so that its earlier
    questions are not all asked again.
    """
    with run.open_reader() as reader:
        moment = at or reader.count(all_types())
        folder = run.folder / INTERVIEWS / make_url_key(repr((reader.head.number, key, moment)))
    if folder.is_symlink() or (folder / FILE).is_symlink():
        raise InputError(f"{folder} is a link, or holds one. Delete it.")
    return folder
