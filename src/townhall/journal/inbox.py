"""The files through which people answer a run or ask it to stop. They need no lock."""

import json
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from townhall.core.approvals import Decision
from townhall.core.events.teams import Waiting
from townhall.core.files import write_atomically
from townhall.core.text import printable

FOLDER, _STOP = "inbox", "stop"


def leave_answer(run: Path, question: str, answer: str) -> None:
    """Leave a person's answer to the question with this id."""
    (run / FOLDER).mkdir(exist_ok=True)
    write_atomically(_file(run, question), printable(answer).encode())


def leave_decision(run: Path, question: str, decision: Decision) -> None:
    """Leave a person's decision on the approval with this id."""
    leave_answer(run, f"{question}.decision", json.dumps(asdict(decision)))


def read_answer(run: Path, question: Waiting) -> str | Decision | None:
    """Return what was left for a question, or None.

    Decisions have files of their own, so words that were left for a call never approve it.
    """
    is_approval = question.form == "approval"
    file = _file(run, f"{question.id}.decision" if is_approval else question.id)
    if not file.is_file() or file.is_symlink():
        return None
    text = file.read_text("utf-8")
    return Decision(**json.loads(text)) if is_approval else text


def ask_to_stop(run: Path) -> None:
    """Ask the process that is writing a run to stop."""
    leave_answer(run, _STOP, "")


def is_asked_to_stop(run: Path) -> bool:
    """Return whether someone has asked the run to stop."""
    return _file(run, _STOP).exists()


def forget_stop(run: Path) -> None:
    """Clear any request to stop."""
    _file(run, _STOP).unlink(missing_ok=True)


def _file(run: Path, name: str) -> Path:
    """Return an inbox file's path. The name is quoted, as it may be from another's journal."""
    return run / FOLDER / quote(name, safe="")
