"""Find a moment in a run, given a step's number or a simulated time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from townhall.core.clock import format_time, read_time
from townhall.core.errors import InputError
from townhall.core.events.base import Event
from townhall.core.events.common import Tick
from townhall.core.events.talk import Said
from townhall.core.text import count, name_key
from townhall.journal import Revision
from townhall.polling.events import Answered, Asked, Skipped


def read_round(text: str, questions: Sequence[str] = ()) -> int | None:
    """Read `round 2`, `question 2` or a question's id, with or without the word before it."""
    bare = re.sub(r"(?i)^(round|question|turn)(?: +|(?=\d))", "", text.strip())
    places = {name_key(it): at for at, it in enumerate(questions, 1)}
    if bare.isdecimal() and len(bare) < 10:
        return int(bare)
    return places.get(name_key(text), places.get(name_key(bare)))


@dataclass(frozen=True, kw_only=True)
class Moment:
    """A cut through a run's events. What lies before it is the past."""

    label: str
    past: Sequence[Event]
    unit: int
    """The position of the first unit that has a future."""
    steps: int = 0
    """How many of that unit's steps are past, where there is no clock to go by."""
    time: int | None = 0
    """From when a change can take effect. None if the clock never moves again."""
    step: Event | None = None
    """The one that was named by its number."""
    before: Sequence[Event] = ()
    """The events of its unit that precede it."""


def moment_in(revision: Revision, at: str | int) -> Moment:
    units, at = revision.units(), str(at).strip()
    if at.isdecimal() and len(at) < 15:
        return _by_number(units, int(at))
    is_town = revision.study["kind"] == "town"
    questions = [it.id for it in revision.all(Asked)] * (revision.study["kind"] == "survey")
    time = read_time(at) if is_town else read_round(at, questions)
    timed = [list(_times(it, revision.study["kind"], questions)) for it in units]
    times = [when for own in timed for _, when in own]
    if time is None or not times or not min(times) <= time <= max(times):
        spell = format_time if is_town else ("question {}" if questions else "round {}").format
        span = (
            f", or a time from {spell(max(min(times), 1))} to {spell(max(times))}" if times else ""
        )
        raise InputError(f"This run has no moment {at!r}. Give a step's number{span}.")
    first = next(n for n, own in enumerate(timed) if any(when >= time for _, when in own))
    past: list[Event] = []
    for position, (events, own) in enumerate(zip(units, timed, strict=True)):
        later = next((index for index, when in own if when >= time), None)
        if later is None:  # What has no steps, such as finding themes, builds on what precedes it.
            past += events if own or position < first else ()
        elif isinstance(events[later], Tick):
            past += events[:later]
        else:
            past += events[: max((index + 1 for index, _ in own if index < later), default=0)]
    label = format_time(time) if is_town else f"{'question' if questions else 'round'} {time}"
    return Moment(label=label, past=past, unit=first, time=time)


def _times(
    events: Sequence[Event], kind: str, questions: Sequence[str]
) -> Iterator[tuple[int, int]]:
    """Give the position and the time of each event that has one."""
    for index, it in enumerate(events):
        if isinstance(it, Tick):
            yield index, it.time
        elif isinstance(it, Answered | Skipped) and it.question in questions:
            yield index, questions.index(it.question) + 1
        elif isinstance(it, Said):
            # A team inside a team counts rounds of its own.
            if kind not in ("town", "feed") and not (kind == "team" and it.room):
                yield index, it.time
        elif it.is_step and kind != "team":
            yield index, 1


def _by_number(units: Sequence[Sequence[Event]], number: int) -> Moment:
    seen = 0
    for position, events in enumerate(units):
        own = [index for index, it in enumerate(events) if it.is_step]
        if 0 <= (steps := number - 1 - seen) < len(own):
            ticks = [(index, it.time) for index, it in enumerate(events) if isinstance(it, Tick)]
            end = own[steps - 1] + 1 if steps else 0
            end = max([end, *(index for index, _ in ticks if index < own[steps])])
            return Moment(
                label=f"step {number}",
                past=[it for earlier in (*units[:position], events[:end]) for it in earlier],
                unit=position,
                steps=0 if ticks else steps,
                time=next((time for index, time in ticks if index > own[steps]), None)
                if ticks
                else 0,
                step=events[own[steps]],
                before=events[: own[steps]],
            )
        seen += len(own)
    if not seen:
        if number == 1:
            return Moment(label="the start", past=[], unit=0)
        raise InputError(
            "This run has no steps: nothing was said or answered in it. Give 1, for its start."
        )
    raise InputError(f"This run has {count(seen, 'step')}. Give one from 1 to {seen}, or a time.")
