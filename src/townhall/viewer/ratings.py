"""A person's ratings of replies, kept beside the journal as a table that `learn` reads."""

import threading
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from townhall.core.data import Data, Paragraphs
from townhall.core.errors import InputError
from townhall.core.events.talk import Said
from townhall.core.events.teams import Began, Posed
from townhall.core.files import read_text, write_atomically
from townhall.journal.reader import UNIT, EventReader
from townhall.reporting.spreadsheet import to_jsonl
from townhall.reporting.view import Json
from townhall.viewer.library import RATINGS, Shown
from townhall.viewer.transcript import line_at

_MEGABYTES = 100
_ROW = TypeAdapter(Json)
_WRITING = threading.Lock()


class Rating(Data):
    place: Annotated[int, Field(ge=0, lt=2**53)]
    rating: Annotated[int, Field(ge=1, le=5)]
    feedback: Paragraphs = ""


def ratings(run: Shown) -> Json:
    """A rating is of the line that has both its place and its words."""
    file = run.folder / RATINGS
    lines = read_text(file, _MEGABYTES).split("\n") if file.exists() else []
    try:
        return {"ratings": [_ROW.validate_json(it) for it in lines if it.strip()]}
    except ValidationError:
        raise InputError(f"{file} has a line that is not a JSON object. Mend that line.") from None


def rate(run: Shown, given: Rating) -> Json:
    with run.tape() as tape:
        line = line_at(run, tape, given.place)
        question = line.get("lead") or _prompt(tape, given.place)
    row = {"place": given.place, "speaker": line.get("who", ""), "question": question}
    row |= {"answer": line.get("text", ""), "rating": given.rating, "feedback": given.feedback}
    with _WRITING:
        same = row["place"], row["answer"]
        others = (
            it for it in ratings(run)["ratings"] if (it.get("place"), it.get("answer")) != same
        )
        text = to_jsonl((*others, row))
        write_atomically(run.folder / RATINGS, text.encode())
    return ratings(run)


def _prompt(tape: EventReader, place: int) -> str:
    """Give the task that a line answers, or else the moderator's last words, or the line before."""
    start = place - place % UNIT
    for _, began in tape.events([Began], start, place, backwards=True):
        assert isinstance(began, Began)
        return tape.find(Posed, "task", [began.task])[began.task].text
    last = ""
    for _, said in tape.events([Said], start, place, backwards=True):
        assert isinstance(said, Said)
        if said.role == "moderator":
            return said.text
        last = last or said.text
    return last or "(nothing)"
