"""The plain report that any kind of study gets: who took part, and what was said and done."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from townhall.core.events.base import Event, line_types
from townhall.core.events.common import Missed, RunLegend
from townhall.core.events.lines import TranscriptLine
from townhall.core.events.talk import Said
from townhall.journal import Revision
from townhall.reporting.report import File, Report, ResultTable
from townhall.reporting.spreadsheet import to_jsonl
from townhall.reporting.view import ViewSettings

T = TypeVar("T")


def as_line(said: Said) -> dict[str, Any]:
    """Return a message as a row of `transcript.jsonl`."""
    line = {"speaker": said.speaker, "text": said.text, "role": said.role, "round": said.time}
    optional = {"to": said.to, "aside": said.aside, "room": said.room}
    return line | {key: value for key, value in optional.items() if value}


def transcript_table(transcript: Iterable[Said]) -> ResultTable:
    """Return a table with a row for each message."""
    rows = [as_line(said) for said in transcript]
    optional = [key for key in ("to", "aside", "room") if any(key in row for row in rows)]
    return ResultTable(["speaker", "text", "role", "round", *optional], rows)


class _RevisionLegend(RunLegend):
    """A legend for a revision whose events have all been read."""

    def __init__(self, revision: Revision) -> None:
        self._revision = revision
        self._indexes: dict[tuple[type, str], dict[str, Any]] = {}

    def find(self, event_type: type[T], field: str, value: str) -> T | None:
        if (event_type, field) not in self._indexes:
            assert issubclass(event_type, Event)
            events = reversed(self._revision.all(event_type))
            self._indexes[event_type, field] = {getattr(event, field): event for event in events}
        return self._indexes[event_type, field].get(value)


class TranscriptReport(Report):
    """Shows a run's people, and a line for each of its events.

    A kind of study gets this unless it has a report of its own. To add to it, subclass it and
    override `findings`, `measures` or `details`, or set `page` to the `Path` of a Jinja template.
    """

    page: ClassVar[str | Path] = "reporting/pages/transcript.html"
    file_names: ClassVar[tuple[str, ...]] = ("transcript.jsonl",)
    view = ViewSettings(
        first_tab="transcript", shows_times=True, moments_by_step=True, may_wait=True
    )

    @functools.cached_property
    def transcript(self) -> list[Said]:
        """Everything that was said, in order."""
        return self.revision.all(Said)

    def shown_lines(self) -> Iterator[TranscriptLine]:
        """Yield the line of each event that has one."""
        legend = _RevisionLegend(self.revision)
        for event in self.revision.of(*line_types()):
            if line := event.line(legend):
                yield line

    @property
    def title(self) -> str:
        return str(self.study.get("title") or self.study["kind"].capitalize())

    @property
    def missing(self) -> int:
        return len(self.revision.all(Missed))

    def findings(self) -> list[tuple[str, str]]:
        return []

    def measures(self) -> dict[str, float]:
        return {"words": sum(len(said.text.split()) for said in self.transcript)}

    def details(self) -> dict[str, Any]:
        return {"messages": len(self.transcript)}

    def files(self) -> Iterator[File]:
        yield to_jsonl(map(as_line, self.transcript))

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        return {"transcript": lambda: transcript_table(self.transcript)}
