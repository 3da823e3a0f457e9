"""Find a moment in a run, given a step's number or a simulated time."""

from collections.abc import Sequence
from dataclasses import dataclass

from townhall.core.clock import Clock
from townhall.core.errors import InputError
from townhall.core.events.base import Event
from townhall.core.events.common import Tick
from townhall.core.text import count
from townhall.engine.kinds import clock_of
from townhall.journal import Revision

_Units = Sequence[Sequence[Event]]
"""The events of each unit of a run, in order."""


@dataclass(frozen=True, kw_only=True)
class Moment:
    """A point in a run, which divides its events into a past and a future."""

    label: str
    """How the moment is written for the user, such as `step 12` or `17:30`."""
    past: Sequence[Event]
    """The events before it, in all units."""
    unit: int
    """The position of the first unit that has a future."""
    steps: int = 0
    """How many of that unit's steps are past, where there is no clock to go by."""
    time: int | None = 0
    """The time from which a change can take effect, or None if the clock never moves again."""
    step: Event | None = None
    """The event that the user named by its number, if they named one."""
    before: Sequence[Event] = ()
    """The events that precede `step` in its unit."""


def find_moment(revision: Revision, at: str | int) -> Moment:
    """Find the moment that a user named. A bare number is a step's, and all else is a time."""
    text = str(at).strip()
    if text.isdecimal() and len(text) < 15:
        return _moment_at_step(revision.units(), int(text))
    return _moment_at_time(revision.units(), text, clock_of(revision))


def _moment_at_time(units: _Units, text: str, clock: Clock) -> Moment:
    time = clock.parse(text)
    times_by_unit = [_times_of(events, clock) for events in units]
    times = [when for unit_times in times_by_unit for when in unit_times.values()]
    if time is None or not times or not min(times) <= time <= max(times):
        span = ""
        if times:
            span = f", or a time from {clock.format(max(min(times), 1))} to "
            span += clock.format(max(times))
        raise InputError(f"This run has no moment {text!r}. Give a step's number{span}.")
    past: list[Event] = []
    first_with_future = None
    for position, (events, unit_times) in enumerate(zip(units, times_by_unit, strict=True)):
        cut = next((index for index, when in unit_times.items() if when >= time), None)
        if cut is None:
            # A unit that has no steps, such as finding themes, builds on those before it.
            if unit_times or first_with_future is None:
                past += events
            continue
        if first_with_future is None:
            first_with_future = position
        if not isinstance(events[cut], Tick):  # The calls that led up to a step belong to it.
            cut = max((index + 1 for index in unit_times if index < cut), default=0)
        past += events[:cut]
    return Moment(label=clock.format(time), past=past, unit=first_with_future or 0, time=time)


def _times_of(events: Sequence[Event], clock: Clock) -> dict[int, int]:
    """Return the time of each event that has one, by the event's index."""
    times = enumerate(map(clock.time_of, events))
    return {index: time for index, time in times if time is not None}


def _moment_at_step(units: _Units, number: int) -> Moment:
    total = 0
    for position, events in enumerate(units):
        step_indexes = [index for index, event in enumerate(events) if event.is_step]
        steps_before = number - 1 - total
        total += len(step_indexes)
        if not 0 <= steps_before < len(step_indexes):
            continue
        step = step_indexes[steps_before]
        ticks = {index: event.time for index, event in enumerate(events) if isinstance(event, Tick)}
        end = step_indexes[steps_before - 1] + 1 if steps_before else 0
        end = max([end, *(index for index in ticks if index < step)])
        next_tick = next((time for index, time in ticks.items() if index > step), None)
        return Moment(
            label=f"step {number}",
            past=[event for earlier in (*units[:position], events[:end]) for event in earlier],
            unit=position,
            steps=0 if ticks else steps_before,
            time=next_tick if ticks else 0,
            step=events[step],
            before=events[:step],
        )
    if total:
        raise InputError(
            f"This run has {count(total, 'step')}. Give one from 1 to {total}, or a time."
        )
    if number != 1:
        raise InputError(
            "This run has no steps: nothing was said or answered in it. Give 1, for its start."
        )
    return Moment(label="the start", past=[], unit=0)
