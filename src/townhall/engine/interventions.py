"""Interventions: changes that a study makes to its own run, at a time or on a condition."""

import difflib
from collections.abc import Sequence
from string import digits
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from townhall.core.clock import Clock
from townhall.core.data import Data, Filled, Line, Names, mistake, wrap_item
from townhall.core.direction import Cue, Director
from townhall.core.events.common import Intervened
from townhall.core.inputs import NAMES_ONLY
from townhall.core.text import name_key, suggest_spelling
from townhall.engine.conditions import Condition
from townhall.engine.kinds import find_kind
from townhall.engine.study import P, Study
from townhall.people import Panel, SettingError
from townhall.people.values import as_text

_Text = Annotated[Line, Field(max_length=2000)]
_States = dict[Annotated[Line, Filled], Annotated[_Text, BeforeValidator(as_text)]]
_ACTIONS = ("announce", "whisper", "traits", "objects")


class Intervention(Data):
    """A change that is made in the course of a run, such as an announcement.

    Give exactly one of `announce`, `whisper`, `traits` and `objects`. It happens once.
    """

    at: Line = ""
    """When it happens: a time of day in a town, and a round or a question elsewhere. The default is
    the start.
    """
    when: Condition | None = None
    """A condition on what people say. The intervention waits until the condition holds."""
    to: Names = ()
    """The names or ids of the people whom it is for. The default is everyone."""
    announce: _Text = ""
    """An announcement that is made openly."""
    whisper: _Text = ""
    """A private message, which only the people in `to` hear."""
    traits: _States = Field(default_factory=dict)
    """New values for the traits of the people in `to`, such as `{job: unemployed}`."""
    objects: _States = Field(default_factory=dict)
    """New states for a town's objects, by each object's name."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(bool(value) for name, value in self if name in _ACTIONS) != 1:
            raise mistake(f"an intervention does one thing. Give one of: {', '.join(_ACTIONS)}.")
        if {"name", "id", "weight"} & set(map(name_key, self.traits)):
            raise mistake(
                "a name, an id or a weight cannot change in the course of a run.", "traits"
            )
        return self

    def describe(self) -> str:
        """Say what it does and when, in a sentence or two."""
        timing = [f"From {self.at}."] if self.at else []
        if when := self.when:
            condition = when.function.name if when.function else when.holds or when.says
            timing.append(f"On the condition {condition!r}.")
        action = self._action.describe()
        return f"{action} ({' '.join(timing)})" if timing else action

    @property
    def _action(self) -> Intervened:
        return Intervened(to=self.to, **{name: value for name, value in self if name in _ACTIONS})


Interventions = Annotated[
    tuple[Intervention, ...], BeforeValidator(wrap_item), Field(max_length=100)
]


class Directed(Study[P]):
    """The base class of the studies that take interventions."""

    interventions: Interventions = ()
    """Announcements and other changes that are made in the course of the run, at most 100."""

    has_speech: ClassVar[bool] = True
    """Whether people say things in it, which an intervention's `when` can wait for."""

    def times(self) -> Sequence[range]:
        """List the times at which an intervention can happen."""
        return [range(1, 2)]

    def clock(self) -> Clock:
        """Return the clock that reads an intervention's `at`."""
        return find_kind(self.kind).clock

    def addressees(self, panel: Panel) -> list[str]:
        """List the names and ids that an intervention's `to` may use."""
        names = [person.name for person in panel.people if person.name]
        return [*names, *(person.id for person in panel.people)]

    def check_action(self, action: Intervened, panel: Panel) -> None:
        """Raise `ValueError`, with the cause, if the action could not be carried out."""
        if action.objects:
            raise ValueError("only a town has objects. Announce the change instead.")
        addressees = self.addressees(panel) if action.to else []
        keys = set(map(name_key, addressees))
        for name in action.to:
            if name_key(name) not in keys:
                hint = (
                    "Give each name apart." if "," in name else suggest_spelling(name, addressees)
                )
                raise ValueError(f"nobody here is called {name!r}. {hint}")
        traits = [*map(name_key, panel.traits())] if action.traits else []
        for new in map(name_key, action.traits):
            others = [trait for trait in traits if trait.rstrip(digits) != new.rstrip(digits)]
            similar = difflib.get_close_matches(new, others, n=1, cutoff=0.9)
            if similar and new not in traits:
                raise ValueError(
                    f"{new!r} would be a new trait, beside {similar[0]!r}. Did you mean that?"
                )

    def make_cue(self, intervention: Intervention, panel: Panel) -> Cue:
        """Check an intervention, and return it as a director holds it. Raises `ValueError`."""
        when = intervention.when
        if when and not self.has_speech:
            raise ValueError(f"nothing is said in this {self.kind} that `when` could wait for.")
        self.check_action(intervention._action, panel)
        return Cue(
            action=intervention._action,
            time=self._read_time(intervention.at) if intervention.at else 0,
            holds=when.build() if when else None,
            reads=0 if not when or when.function else 2 if when.holds else 1,
        )

    def make_director(self, prepared: P) -> Director:
        """Check the study's interventions, and return the director that holds them."""
        cues = []
        for index, intervention in enumerate(self.interventions):
            try:
                cues.append(self.make_cue(intervention, prepared.panel))
            except ValueError as error:
                raise SettingError(str(error), "interventions", index) from None
        settings = [
            intervention.model_dump(mode="json", context=NAMES_ONLY)
            for intervention in self.interventions
        ]
        return Director(cues, identity=settings or None)

    def _read_time(self, text: str) -> int:
        """Parse a time. Raise `ValueError` if the study never gets to it."""
        spans, clock = self.times(), self.clock()
        first, last, time = spans[0][0], spans[-1][-1], clock.parse(text)
        if time is None or not first <= time <= last:
            hint = f"Give one from {clock.format(first)} to {clock.format(last)}"
            raise ValueError(
                f"{text!r} is no time in this study. {hint if last > 1 else 'Remove it'}."
            )
        return time
