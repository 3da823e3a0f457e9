"""Read a transcript: a run's, a table of speakers and texts, or lines like `Ana: Hello`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.events import Said
from townhall.core.text import name_key
from townhall.people import Table, read_table
from townhall.studies.documents import MOST_CHARACTERS, read_lines

_TABLES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".xls", ".ods")
_SPEAKER, _TEXT = ("speaker", "name", "author", "from", "role"), ("text", "message", "content")
_HOSTS = ("moderator", "interviewer", "facilitator")
_TIME = r"[\[(]?\d{1,2}(?::\d\d){1,2}(?:[.,]\d+)?(?: ?[AaPp][Mm])?[\])]?"
_NAME = r"[^\W\d_][\w.'’-]*(?: [\w.'’-]+){0,3}"
_TURN = re.compile(rf"(?:{_TIME} )?[*_]*({_NAME})[*_]*(?: {_TIME})?[*_]*[:：][*_]*(?: |\Z)(.*)")
_VOICE = re.compile(r"<v ([^>]+)>(.*?)(?:</v>)?")
_CUE = re.compile(r"WEBVTT.*|\d+|[\d:.,]+ --> .*|[0-9a-f-]{36}\S*")


def read_transcript(path: Path) -> list[Said]:
    if path.suffix.lower() in _TABLES:
        lines = list(_tabled(read_table(path, expected=[*_SPEAKER, *_TEXT])))
    elif path.suffix.lower() in (".vtt", ".srt"):
        lines = _typed([line for line in read_lines(path) if not _CUE.fullmatch(line)])
    else:
        lines = _typed(read_lines(path))
    if not lines:
        raise InputError(f"Nothing is said in {path}. Check that it is the transcript.")
    if sum(len(line.text) for line in lines) > MOST_CHARACTERS:
        raise InputError(f"{path} is over the limit of {MOST_CHARACTERS:,} characters. Split it.")
    spellings: dict[str, str] = {}
    return [
        Said(
            speaker=spellings.setdefault(name_key(line.speaker), line.speaker),
            text=line.text,
            role="moderator" if name_key(line.speaker) in _HOSTS else line.role,
            room=line.room,
        )
        for line in lines
    ]


def _tabled(table: Table) -> Iterator[Said]:
    def column(names: Sequence[str], *, needed: bool = False) -> list[str]:
        at = next((at for name in names if (at := table.find(name)) is not None), None)
        if at is None and needed:
            raise InputError(table.lacks(names[0]))
        return [""] * len(table.rows) if at is None else table.column(at)

    columns = column(_SPEAKER, needed=True), column(_TEXT, needed=True)
    for speaker, text, role, room in zip(*columns, column(["role"]), column(["room"]), strict=True):
        if text:
            host = name_key(role) in _HOSTS
            yield Said(
                speaker=speaker, text=text, role="moderator" if host else "participant", room=room
            )


def _typed(lines: Sequence[str]) -> list[Said]:
    """A line with no speaker goes on from the one before. With none before, it has none."""
    turns: list[tuple[str, list[str]]] = []
    for line in lines:
        if found := _VOICE.fullmatch(line) or _TURN.fullmatch(line):
            turns.append((found[1], [found[2]]))
        elif turns and turns[-1][0]:
            turns[-1][1].append(line)
        else:
            turns.append(("", [line]))
    said = (Said(speaker=speaker, text=" ".join(parts).strip()) for speaker, parts in turns)
    return [line for line in said if line.text]
