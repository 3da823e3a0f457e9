"""What a study does to its own course, at a time or on a condition."""

import difflib
from collections.abc import Sequence
from string import digits
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from townhall.core.clock import format_time, read_time
from townhall.core.data import Data, Filled, Line, Names, mistake, several
from townhall.core.direction import Cue, Director
from townhall.core.events.common import Intervened
from townhall.core.inputs import NAMES_ONLY
from townhall.core.text import name_key, nearest
from townhall.engine.conditions import Condition
from townhall.engine.moments import read_round
from townhall.engine.study import Study
from townhall.people import Panel, SettingError
from townhall.people.values import as_text

_Text = Annotated[Line, Field(max_length=2000)]
_States = dict[Annotated[Line, Filled], Annotated[_Text, BeforeValidator(as_text)]]
_ACTIONS = ("announce", "whisper", "traits", "objects")


class Intervention(Data):
    at: Line = ""
    """A time in a town, and a round or a question elsewhere. Without it, the start."""
    when: Condition | None = None
    to: Names = ()
    """Names or ids. Without it, everyone."""
    announce: _Text = ""
    whisper: _Text = ""
    traits: _States = Field(default_factory=dict)
    objects: _States = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(bool(getattr(self, it)) for it in _ACTIONS) != 1:
            raise mistake(f"an intervention does one thing. Give one of: {', '.join(_ACTIONS)}.")
        if {"name", "id", "weight"} & set(map(name_key, self.traits)):
            raise mistake(
                "a name, an id or a weight cannot change in the course of a run.", "traits"
            )
        return self

    def describe(self) -> str:
        when = self.when and (self.when.holds or self.when.says or self.when.function.name)  # type: ignore[union-attr]
        times = [f"From {self.at}."] * bool(self.at) + [f"On the condition {when!r}."] * bool(when)
        return self._action.describe() + f" ({' '.join(times)})" * bool(times)

    @property
    def _action(self) -> Intervened:
        return Intervened(to=self.to, **{it: getattr(self, it) for it in _ACTIONS})


Interventions = Annotated[tuple[Intervention, ...], BeforeValidator(several), Field(max_length=100)]


class Directed(Study):
    """A study that takes interventions. Its time is in rounds, unless it says otherwise."""

    interventions: Interventions = ()

    _has_words: ClassVar[bool] = True

    def _times(self) -> Sequence[range]:
        """List the times at which something can happen."""
        return [range(1, 2)]

    def _addressees(self, panel: Panel) -> list[str]:
        return [*filter(None, (it.name for it in panel.people)), *(it.id for it in panel.people)]

    def _questions(self) -> list[str]:
        """Give the ids that stand for its times, if it counts questions."""
        return []

    def _time(self, at: str) -> int:
        """Raise `ValueError` if the study never gets there."""
        spans, questions = self._times(), self._questions()
        first, last, is_clock = spans[0][0], spans[-1][-1], spans[0].step > 1
        time = read_time(at) if is_clock else read_round(at, questions)
        if time is None or not first <= time <= last:
            spell = format_time if is_clock else ("question {}" if questions else "round {}").format
            hint = f"Give one from {spell(first)} to {spell(last)}"
            raise ValueError(
                f"{at!r} is no time in this study. {hint if last > 1 else 'Remove it'}."
            )
        return time

    def _fault(self, action: Intervened, panel: Panel) -> str:
        """Say why it could not be carried out, if it could not."""
        if action.objects:
            return "only a town has objects. Announce the change instead."
        known = self._addressees(panel) if action.to else []
        keys = set(map(name_key, known))
        for name in (it for it in action.to if name_key(it) not in keys):
            hint = "Give each name apart." if "," in name else nearest(name, known)
            return f"nobody here is called {name!r}. {hint}"
        traits = [*map(name_key, panel.traits())] if action.traits else []
        for new in (it for it in map(name_key, action.traits) if it not in traits):
            others = [it for it in traits if it.rstrip(digits) != new.rstrip(digits)]
            for old in difflib.get_close_matches(new, others, n=1, cutoff=0.9):
                return f"{new!r} would be a new trait, beside {old!r}. Did you mean that?"
        return ""

    def _cue(self, it: Intervention, panel: Panel) -> Cue:
        if it.when and not self._has_words:
            raise ValueError(f"nothing is said in this {self.kind} that `when` could wait for.")
        if fault := self._fault(it._action, panel):
            raise ValueError(fault)
        return Cue(
            action=it._action,
            time=self._time(it.at) if it.at else 0,
            holds=it.when.built() if it.when else None,
            reads=0 if not it.when or it.when.function else 2 if it.when.holds else 1,
        )

    def _director(self, panel: Panel) -> Director:
        cues = []
        for at, it in enumerate(self.interventions):
            try:
                cues.append(self._cue(it, panel))
            except ValueError as error:
                raise SettingError(str(error), "interventions", at) from None
        own = [it.model_dump(mode="json", context=NAMES_ONLY) for it in self.interventions]
        return Director(cues, identity=own or None)
