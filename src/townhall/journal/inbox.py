"""Answers that people leave for a run. They are files, so leaving one needs no lock."""

from pathlib import Path

from townhall.core.text import printable

_FOLDER = "inbox"


def leave_answer(run: Path, question: str, answer: str) -> None:
    (run / _FOLDER).mkdir(exist_ok=True)
    draft = run / _FOLDER / f".{question}.part"
    draft.write_text(printable(answer), "utf-8")
    draft.replace(run / _FOLDER / question)


def read_answer(run: Path, question: str) -> str | None:
    file = run / _FOLDER / question
    return file.read_text("utf-8") if file.is_file() else None
