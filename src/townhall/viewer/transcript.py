"""A transcript, a page at a time from any place."""

import itertools
from collections.abc import Iterator

from townhall.core.events.base import line_types
from townhall.engine.kinds import find_kind
from townhall.journal.reader import EventReader
from townhall.reporting.view import Json, NotFound
from townhall.viewer.library import RunHandle
from townhall.viewer.lines import JournalLegend, searchable_text

PAGE = 100


def place_in(text: str) -> int:
    """Read the place of a line from a part of an address."""
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise NotFound("This run has no such line.")
    return int(text)


def legend_of(run: RunHandle, reader: EventReader) -> JournalLegend:
    """Return a run's legend, which is kept until its journal changes."""
    kind = find_kind(reader.head.study["kind"])
    return run.cached("legend", lambda: JournalLegend(kind.report.view, kind.clock))


def lines_from(run: RunHandle, reader: EventReader, start: int, words: str = "") -> Iterator[Json]:
    """Yield the lines from a place onwards. With `words`, yield only those that hold them."""
    legend = legend_of(run, reader)
    events = reader.events(line_types(), start, holding=words)
    if words:
        legend.load_everyone(reader)
    while batch := list(itertools.islice(events, PAGE + 1)):
        for line in legend.render(reader, batch):
            if words.casefold() in searchable_text(line).casefold():
                yield line


def page(run: RunHandle, start: str, words: str = "") -> Json:
    """Return one page of lines, and the place at which the next page starts."""
    with run.open_reader() as reader:
        lines = list(itertools.islice(lines_from(run, reader, place_in(start), words), PAGE + 1))
    return {"lines": lines[:PAGE], "next": lines[PAGE]["place"] if lines[PAGE:] else None}


def marks(run: RunHandle) -> Json:
    """Return places about a page apart, to jump to."""
    return {"marks": run.read_cached(_marks)}


def _marks(reader: EventReader) -> list[int]:
    return [0, *itertools.islice(reader.places(line_types()), PAGE, None, PAGE)]


def line_at(run: RunHandle, reader: EventReader, place: int) -> Json:
    """Return the line at a place."""
    legend = legend_of(run, reader)
    lines = legend.render(reader, list(reader.events(line_types(), place, place + 1)))
    if not lines:
        raise NotFound("This run has no such line.")
    return lines[0]
