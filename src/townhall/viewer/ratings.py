"""A person's ratings of replies, kept beside the journal as a table that `learn` reads."""

import threading
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from townhall.core.data import Data, Paragraphs
from townhall.core.errors import InputError
from townhall.core.events.talk import Said
from townhall.core.events.teams import TaskDefined, TaskStarted
from townhall.core.files import read_text, write_atomically
from townhall.journal.reader import UNIT, EventReader
from townhall.reporting.spreadsheet import to_jsonl
from townhall.reporting.view import Json
from townhall.viewer.library import RATINGS, RunHandle
from townhall.viewer.transcript import line_at

_MEGABYTES = 100
_ROW = TypeAdapter(Json)
_WRITING = threading.Lock()


class Rating(Data):
    """A person's rating of one line of a transcript."""

    place: Annotated[int, Field(ge=0, lt=2**53)]
    """The place of the line in the journal."""
    rating: Annotated[int, Field(ge=1, le=5)]
    """How good it is, from 1 to 5."""
    feedback: Paragraphs = ""
    """The person's comment on it."""


def ratings(run: RunHandle) -> Json:
    """Return a run's ratings. Each belongs to the line that has both its place and its text."""
    file = run.folder / RATINGS
    lines = read_text(file, _MEGABYTES).split("\n") if file.exists() else []
    try:
        return {"ratings": [_ROW.validate_json(line) for line in lines if line.strip()]}
    except ValidationError:
        raise InputError(f"{file} has a line that is not a JSON object. Mend that line.") from None


def rate(run: RunHandle, request: Rating) -> Json:
    """Save a rating in place of any earlier one of that line, and return all the run's ratings."""
    with run.open_reader() as reader:
        line = line_at(run, reader, request.place)
        question = line.get("lead") or _prompt(reader, request.place)
    row = {"place": request.place, "speaker": line.get("who", ""), "question": question}
    row |= {"answer": line.get("text", ""), "rating": request.rating, "feedback": request.feedback}
    with _WRITING:
        identity = row["place"], row["answer"]
        earlier = ratings(run)["ratings"]
        others = [old for old in earlier if (old.get("place"), old.get("answer")) != identity]
        text = to_jsonl((*others, row))
        write_atomically(run.folder / RATINGS, text.encode())
    return ratings(run)


def _prompt(reader: EventReader, place: int) -> str:
    """Return the task that a line answers, or the moderator's last words, or the line before."""
    start = place - place % UNIT
    for _, began in reader.events([TaskStarted], start, place, backwards=True):
        assert isinstance(began, TaskStarted)
        return reader.find(TaskDefined, "task", [began.task])[began.task].text
    last = ""
    for _, said in reader.events([Said], start, place, backwards=True):
        assert isinstance(said, Said)
        if said.role == "moderator":
            return said.text
        last = last or said.text
    return last or "(nothing)"
