"""What an event is, and the registry that turns a stored name back into its class."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, TypeVar, dataclass_transform

from pydantic_core import to_jsonable_python

from townhall.core.errors import InputError
from townhall.core.events.lines import Folded, Legend, TranscriptLine
from townhall.core.plugins import load_kinds
from townhall.core.text import shortened

PLUG_IN = "plug-in:"
"""Starts the stored name of an event that is defined outside Townhall."""

TerminalStyle = Literal["plain", "heading", "detail", "outcome", "note"]
"""A `detail` is left out when many tasks run, and a `note` goes to standard error."""


class Event:
    """A fact that a run records, such as that someone spoke. Reports read only events.

    To define one, subclass this and decorate the class with `@event()`. It is shown by its fields,
    unless you override `line`.
    """

    __slots__ = ()
    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    stored_as: ClassVar[str]
    """The event's name in the journal. Like its fields, it must never change."""
    is_step: ClassVar[bool] = False
    """Whether it counts when a run's steps are numbered, as for `fork --at 5`."""
    is_progress: ClassVar[bool] = False
    """Whether it moves the progress bar on by one."""
    follows_calls: ClassVar[bool] = True
    """Whether calls to a model led to this event, so that the viewer offers to show them."""
    is_interim: ClassVar[bool] = False
    """Whether its line may come between another line and the calls that led to that one."""
    terminal_style: ClassVar[TerminalStyle] = "plain"
    """How its `terminal_line` is printed."""

    @classmethod
    def is_from_plug_in(cls) -> bool:
        """Return whether this type of event is defined outside Townhall."""
        return cls.stored_as.startswith(PLUG_IN)

    def line(self, legend: Legend) -> TranscriptLine | None:
        """Return this event's line in a transcript, or None to leave it out."""
        if not self.is_from_plug_in():
            return None
        return _show_fields(type(self).__name__, to_jsonable_python(self, fallback=str), legend)

    def terminal_line(self, legend: Legend) -> str | None:
        """Return what is printed as this happens. A plug-in's event prints its `line`."""
        line = self.line(legend) if self.is_from_plug_in() else None
        return str(line) if line else None

    def chances(self, legend: Legend) -> Sequence[tuple[str, float]]:
        """Return the options and probabilities that a report counts in place of the words."""
        return ()


@dataclasses.dataclass(frozen=True, slots=True)
class OpaqueEvent(Event):
    """A stored event of a plug-in that is not loaded."""

    name: str
    """The name under which the plug-in stored the event."""
    fields: dict[str, Any]
    """The fields as they were stored. One that had its default value is absent."""

    stored_as = PLUG_IN

    def line(self, legend: Legend) -> TranscriptLine:
        return _show_fields(self.name, self.fields, legend)


def _show_fields(name: str, fields: dict[str, Any], legend: Legend) -> Folded:
    if isinstance(person := fields.get("person"), str):  # The id may be a real customer's.
        fields = fields | {"person": legend.person(person).name}
    summary = " · ".join(f"{field} {value}" for field, value in fields.items())
    return Folded(f"{name}: {shortened(summary, 120)}" if fields else name, [*fields.items()])


E = TypeVar("E", bound=Event)
EVENT_TYPES: dict[str, type[Event]] = {}
"""Every type of event that has been defined, by its stored name."""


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
        event_type = dataclasses.dataclass(frozen=True, slots=True, kw_only=True)(declared)
        prefix = "" if event_type.__module__.startswith("townhall.") else PLUG_IN
        event_type.stored_as = prefix + (stored_as or event_type.__name__)
        event_type.is_step, event_type.is_progress = step, progress
        earlier = EVENT_TYPES.get(event_type.stored_as)
        if earlier and not _is_redefinition(event_type, earlier):
            raise InputError(
                f"{event_type.__module__}.{event_type.__name__} and "
                f"{earlier.__module__}.{earlier.__name__} would both be stored as "
                f"{event_type.stored_as.removeprefix(PLUG_IN)!r}. Give one of them another name, "
                'with @event("OtherName").'
            )
        EVENT_TYPES[event_type.stored_as] = event_type
        return event_type

    return register


def _is_redefinition(new: type, old: type) -> bool:
    """Return whether the same class was defined again, as when a notebook's cell is run twice."""

    def source(defined: type) -> str:
        module = sys.modules.get(defined.__module__)
        return (module and vars(module).get("__file__")) or defined.__module__

    return new.__name__ == old.__name__ and source(new) == source(old)


def is_opaque(stored_name: str) -> bool:
    """Return whether a stored name is that of a plug-in's event whose class is not loaded.

    A name that is not yet known makes Townhall's own kinds and installed plug-ins load first.
    """
    if stored_name not in EVENT_TYPES:
        load_kinds()
    return stored_name.startswith(PLUG_IN) and stored_name not in EVENT_TYPES


def all_types() -> tuple[type[Event], ...]:
    """Return every type of event that a journal can be read as."""
    load_kinds()
    return (*EVENT_TYPES.values(), OpaqueEvent)


def step_types() -> tuple[type[Event], ...]:
    """Return the types of event that count as a run's steps."""
    return tuple(event_type for event_type in all_types() if event_type.is_step)


def line_types() -> tuple[type[Event], ...]:
    """Return the types of event that may have a line in a transcript."""
    return tuple(
        event_type
        for event_type in all_types()
        if event_type.is_from_plug_in() or event_type.line is not Event.line
    )
