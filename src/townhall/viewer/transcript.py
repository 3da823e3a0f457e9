"""A transcript, a page at a time from any place."""

import itertools
from collections.abc import Iterator

from townhall.journal.reader import EventReader
from townhall.viewer.library import Json, NotFound, Shown
from townhall.viewer.lines import KINDS, Legend, line, words_in

PAGE = 100


def place_in(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise NotFound("This run has no such line.")
    return int(text)


def legend_of(run: Shown, tape: EventReader) -> Legend:
    return run.kept("legend", lambda: Legend(tape.head.study["kind"]))


def lines_from(run: Shown, tape: EventReader, start: int, words: str = "") -> Iterator[Json]:
    legend, events = legend_of(run, tape), tape.events(KINDS, start, holding=words)
    if words:
        legend.cover_everyone(tape)
    while some := list(itertools.islice(events, PAGE + 1)):
        legend.cover(tape, [it for _, it in some])
        for found in filter(None, (line(*it, legend) for it in some)):
            if words.casefold() in words_in(found).casefold():
                yield found


def page(run: Shown, start: str, words: str = "") -> Json:
    with run.tape() as tape:
        found = list(itertools.islice(lines_from(run, tape, place_in(start), words), PAGE + 1))
    return {"lines": found[:PAGE], "next": found[PAGE]["place"] if found[PAGE:] else None}


def marks(run: Shown) -> Json:
    """Give places about a page apart, to jump to."""
    return {"marks": run.read(_marks)}


def _marks(tape: EventReader) -> list[int]:
    return [0, *itertools.islice(tape.places(KINDS), PAGE, None, PAGE)]


def line_at(run: Shown, tape: EventReader, place: int) -> Json:
    legend = legend_of(run, tape)
    for _, event in tape.events(KINDS, place, place + 1):
        legend.cover(tape, [event])
        if found := line(place, event, legend):
            return found
    raise NotFound("This run has no such line.")
