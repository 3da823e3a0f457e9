"""What an event is, and the registry that turns a stored name back into its class."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, dataclass_transform

_PLUG_IN = "plug-in:"
"""Starts the stored name of an event that is defined outside Townhall."""


class Event:
    """A fact that a run records, such as that someone spoke. Reports read only events.

    To define one, subclass this and decorate the class with `@event()`.
    """

    __slots__ = ()
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    stored_as: ClassVar[str]
    """Its name in the journal. With its fields, this is part of the format and never changes."""
    is_step: ClassVar[bool] = False
    """Whether it counts when a run's steps are numbered, as for `fork --at 5`."""
    is_progress: ClassVar[bool] = False
    """Whether it moves the progress bar on by one."""


E = TypeVar("E", bound=Event)
EVENT_TYPES: dict[str, type[Event]] = {}
"""Every kind of event that has been defined, by its stored name."""


@dataclass_transform(
    kw_only_default=True, frozen_default=True, field_specifiers=(dataclasses.field,)
)
def event(
    stored_as: str = "", *, step: bool = False, progress: bool = False
) -> Callable[[type[E]], type[E]]:
    """Make a subclass of `Event` a frozen dataclass that the journal can store.

    `stored_as` is its name in the journal, which is the class's own name unless it is given. A
    field that is added later needs a default, so that earlier runs still open.
    """

    def register(declared: type[E]) -> type[E]:
        made = dataclasses.dataclass(frozen=True, slots=True, kw_only=True)(declared)
        prefix = "" if made.__module__.startswith("townhall.") else _PLUG_IN
        made.stored_as = prefix + (stored_as or made.__name__)
        made.is_step, made.is_progress = step, progress
        EVENT_TYPES[made.stored_as] = made
        return made

    return register


def step_types() -> tuple[type[Event], ...]:
    """Return the kinds of event that count as a run's steps."""
    return tuple(kind for kind in EVENT_TYPES.values() if kind.is_step)
