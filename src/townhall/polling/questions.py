"""A questionnaire as it is written, and the items that it comes down to."""

import difflib
import functools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    field_serializer,
    model_validator,
)

from townhall.core.data import Data, Filled, Line, Names, Paragraphs, mistake, wrap_string
from townhall.core.keywords import OneOrMore, TextInput
from townhall.core.prompts import load_prompts
from townhall.core.text import name_key, suggest_spelling
from townhall.people.conditions import ValueFilter, matches
from townhall.people.values import JOINER
from townhall.polling.events import Asked, Form
from townhall.polling.legends import find_top_number
from townhall.polling.opt_outs import find_opt_outs, find_strays, looks_off_scale
from townhall.polling.orders import Order, orders_of
from townhall.polling.scales import find_top

_PROMPTS = load_prompts(__package__, "survey")
_MOST_POINTS = 101
FormAlias = Literal[
    "scale",
    "grid",
    "choice",
    "multi_select",
    "multiselect",
    "multiple",
    "ranking",
    "numeric",
    "text",
]
"""Other words that a question's `type` may be given in."""
_FORMS: dict[str, str] = {
    **dict.fromkeys(("scale", "grid", "choice"), "single"),
    **dict.fromkeys(("multi_select", "multiselect", "multiple"), "multi"),
    "ranking": "rank",
    "numeric": "number",
    "text": "open",
}
_POINT_LABEL = re.compile(r"(?<=\d) ?[-–:=] ?")
_PIPE = re.compile(r"\{([^{}\n]+)\}")

_Listed = Annotated[tuple[Annotated[Line, Filled], ...], Field(max_length=250)]


def _read_form(value: Any) -> Any:
    return _FORMS.get(name_key(value), name_key(value)) if isinstance(value, str) else value


def _read_ends(value: Any) -> Any:
    """Read a range such as `1-5` or `0 to 10`. A single number counts from 1."""
    if not isinstance(value, str | int):
        return value
    if match := re.fullmatch(r"(?:(-?\d+) *(?:-|–|to|\.\.) *)?\+?(\d+)", str(value).strip()):
        return match[1] or 1, match[2]
    raise ValueError("write its ends, like 1-5")


Ends = Annotated[tuple[int, int], BeforeValidator(_read_ends)]


class Question(Data):
    """One question of a survey, a backtest or a poll. Plain text alone makes an open question."""

    id: Line = ""
    """The name of its column in the results. The default is `q` and its position, such as `q3`."""
    text: Annotated[Paragraphs, Filled]
    """What is asked. `{name}` stands for the person's answer to an earlier question, or a trait."""
    type: Annotated[Form, BeforeValidator(_read_form)] | None = None
    """The kind of answer: `single`, `multi`, `rank`, `number`, `nps` or `open`.

    The default is `single` with options or a scale, `number` with `min` or `max`, and otherwise
    `open`.
    """
    options: _Listed = ()
    """The answers to choose from. With a `scale`, extra answers such as "Don't know"."""
    ordinal: bool = False
    """Whether the options form a scale, which may be reversed but never rotated."""
    scale: Ends | None = None
    """The ends of a numbered scale, such as `1-5`, in place of options."""
    labels: Names = ()
    """Words for a numbered scale: for its two ends, or for every point."""
    best: Line | None = None
    """The option at the top of a scale, where its words do not make that plain."""
    rows: _Listed = ()
    """The rows of a grid. The question is asked once for each row."""
    pinned: Names | None = None
    """Options that keep their place when the rest are reordered, and are no steps of a scale.

    The default is the opt-outs that are recognised, such as "Other" and "Don't know".
    """
    exclusive: Names | None = None
    """In a multi-select, options that go with no other. Those who pick nothing get the first."""
    top: Annotated[int, Field(ge=1)] | None = None
    """How many places of a ranking to fill. The default is all of them."""
    min: FiniteFloat | None = None
    """The lowest answer that a `number` question allows."""
    max: FiniteFloat | None = None
    """The highest answer that a `number` question allows."""
    only_if: dict[Line, ValueFilter] = Field(default_factory=dict)
    """Earlier answers and traits, all of which must fit for the question to be asked."""
    sees: Names | None = None
    """The earlier questions whose answers the person remembers: their ids, `all` or `none`.

    Without it, an open question sees the one before, so that "Why?" makes sense, and a closed
    question sees only those that lead to it, which keeps it cheap and free of order effects.
    """
    themes: bool | Annotated[Names, Field(max_length=15)] = True
    """For an open question: whether to group the answers, or the themes to group them under."""

    _ELSEWHERE: ClassVar = {"choices": "options", "answers": "options", "question": "text"}

    if TYPE_CHECKING:  # The keywords take looser values than the fields hold.

        def __init__(
            self,
            *,
            text: str,
            id: str | int | None = None,
            type: Form | FormAlias | None = None,
            options: Sequence[TextInput] | None = None,
            ordinal: bool | None = None,
            scale: str | int | Sequence[int] | None = None,
            labels: OneOrMore[str] | None = None,
            best: TextInput | None = None,
            rows: Sequence[TextInput] | None = None,
            pinned: OneOrMore[str] | None = None,
            exclusive: OneOrMore[str] | None = None,
            top: int | None = None,
            min: float | None = None,
            max: float | None = None,
            only_if: Mapping[str, OneOrMore[TextInput]] | None = None,
            sees: OneOrMore[str] | None = None,
            themes: bool | OneOrMore[str] | None = None,
        ) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_text(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value

    @field_serializer("exclusive")
    def _dump_exclusive(self, options: tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        """Write a single option as text, the form that the keys of stored runs hash."""
        return options[0] if options and len(options) == 1 else options

    @property
    def _kind(self) -> Form:
        ranged = self.min is not None or self.max is not None
        plain: Form = "single" if self.options or self.scale else "number" if ranged else "open"
        return self.type or plain

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        kind, choosing = self._kind, ("single", "multi", "rank")
        kinds_by_setting: dict[str, Collection[str]] = {
            **dict.fromkeys(("options", "pinned"), choosing),
            **dict.fromkeys(("scale", "ordinal", "best"), ("single",)),
            **dict.fromkeys(("min", "max"), ("number",)),
            "labels": ("single", "nps"),
            "exclusive": ("multi",),
            "top": ("rank",),
            "themes": ("open",),
        }
        for name, kinds in kinds_by_setting.items():
            is_set = getattr(self, name) != Question.model_fields[name].default
            if is_set and kind not in kinds:
                needs = " or ".join(kinds)
                advice = "Add options" if kind == "open" and "single" in kinds else "Change `type`"
                message = f"{name} is for a question of type {needs}, and this one is {kind}."
                raise mistake(f"{message} {advice}, or remove it.", name)
        if self.scale and not 0 < self.scale[1] - self.scale[0] < _MOST_POINTS:
            raise mistake(f"a scale goes upwards, and has 2 to {_MOST_POINTS} points.", "scale")
        if self.labels and len(self.labels) not in ({2, len(self._points)} if self._points else ()):
            raise mistake("give a `scale`, and a label for each end or for every point.", "labels")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise mistake("min must be below max.", "min")
        if kind in choosing and len(self._options) < 2:
            raise mistake("one option is no choice. Give two or more, or none.", "options")
        for name, entries in (("options", self._options), ("rows", self.rows)):
            keys = [name_key(entry) if name == "rows" else entry for entry in entries]
            if twice := [index for index, key in enumerate(keys) if key in keys[:index]]:
                message = f"the {name[:-1]} {entries[twice[0]]!r} is given twice. Keep one."
                raise mistake(message, name, twice[0])
        for name in ("pinned", "exclusive", "best"):
            for option in wrap_string(getattr(self, name)) or ():
                if not self.find_options([option]):
                    hint = suggest_spelling(option, self._options)
                    raise mistake(f"{option!r} is not among the options. {hint}", name)
        return self

    @property
    def _points(self) -> range:
        low, high = (0, 10) if self.type == "nps" else self.scale or (1, 0)
        return range(low, high + 1)

    @property
    def _options(self) -> tuple[str, ...]:
        """A numbered scale's points, followed by any options such as "Don't know"."""
        points, labels = self._points, self.labels
        if self.type == "nps":
            labels = labels or ("Not at all likely", "Extremely likely")
        labelled = points if len(labels) > 2 else (*points[:1], *points[-1:])
        words = dict(zip(labelled, labels, strict=False))
        return *(
            f"{point} - {words[point]}" if point in words else str(point) for point in points
        ), *self.options

    def find_options(self, names: Sequence[str]) -> list[int]:
        """Return the positions of options by name. `5 - Good` may also be named `5` or `Good`."""
        keys = [name_key(option) for option in self._options]
        positions: list[int] = []
        for name in map(name_key, names):
            positions += [index for index, key in enumerate(keys) if key == name] or [
                index
                for index, option in enumerate(self._options)
                if _step_numbers([option]) and name in map(name_key, _POINT_LABEL.split(option, 1))
            ]
        return positions

    def _find_pinned(self) -> list[int]:
        """Find the options that keep their place and are no steps of a scale."""
        named = self.find_options([*(self.pinned or ()), *(self.exclusive or ())])
        if self._points:
            return [*named, *range(len(self._points), len(self._options))]
        if self.pinned is not None:
            none, _ = self._find_exclusive()
            return named if none is None else [*named, none]
        multi = self._kind == "multi"
        return [*named, *find_opt_outs(self._options, scale=self.ordinal, multi=multi)]

    def _find_exclusive(self) -> tuple[int | None, list[int]]:
        """Return a multi-select's option for those who pick nothing, and all exclusive ones."""
        if self._kind != "multi" or self.exclusive == ():
            return None, []
        named = self.find_options(self.exclusive or ())
        opt_outs = find_opt_outs(self._options, scale=False, multi=True)
        nones = [index for index, kind in opt_outs.items() if kind == "none"]
        alone = [index for index, kind in opt_outs.items() if kind != "other"]
        return next(iter([*named, *nones]), None), sorted({*named, *alone})

    def _read_scale(self, pinned: Collection[int]) -> tuple[tuple[str, ...], bool]:
        """Return the steps, and whether their top is known. If it is, it comes first."""
        steps = tuple(option for index, option in enumerate(self._options) if index not in pinned)
        if not (self.ordinal or self._points) or len(steps) < 2:
            return (), False
        if self._kind == "nps":
            top: str | None = steps[-1]
        elif self.best:
            top = self._options[self.find_options([self.best])[0]]
        elif all(re.fullmatch(r"-?\d{1,9}", step) for step in steps) and find_top(steps):
            lowest, highest = sorted((int(steps[0]), int(steps[-1])))
            number = find_top_number(self.text, lowest, highest)
            top = next((step for step in steps if int(step) == number), None)
        else:
            top = find_top(steps)
        return steps[::-1] if top == steps[-1] else steps, top in (steps[0], steps[-1])

    def _find_strays(self, scale: Sequence[str]) -> list[str]:
        """Return the options that may be no steps of the scale, unless the settings say."""
        if self._points or self.pinned is not None:
            return []
        best = [self._options[index] for index in self.find_options(wrap_string(self.best) or ())]
        strays = [stray for stray in find_strays(scale) if stray not in best]
        return [stray for stray in strays if not best or looks_off_scale(stray, scale)]

    def to_items(self) -> Iterator["Item"]:
        """Yield what is asked: one item, or one for each row of a grid."""
        pinned = sorted(set(self._find_pinned()))
        scale, has_top = self._read_scale(pinned)
        strays = self._find_strays(scale)
        has_top = has_top and not strays
        has_mean = not any(looks_off_scale(stray, scale) for stray in strays)
        none, exclusive = self._find_exclusive()
        two_ways = bool(scale) or self._kind == "multi"
        orders = orders_of(len(self._options), ordinal=two_ways, pinned=pinned)
        base = " and ".join(f"{name} is {wanted}" for name, wanted in self.only_if.items())
        for row in self.rows or ("",):
            asked = Asked(
                id=f"{self.id}_{name_key(row)}" if row else self.id,
                text=self.text,
                form=self._kind,
                options=self._options,
                scale=scale,
                points=_step_numbers(scale) if has_mean else (),
                least=self.min,
                most=self.max,
                row=row,
                base=base,
            )
            yield Item(self, asked, orders, none, exclusive, pinned, has_top, strays)


def _step_numbers(scale: Sequence[str]) -> tuple[int, ...]:
    """Read the numbers of steps like `3` or `5 - Good`. Bands like `10 - 49` have none."""
    matches = [re.fullmatch(r"(-?\d{1,9})( ?[-–:=] ?[^\d$€£ ].*)?", step) for step in scale]
    return tuple(int(match[1]) for match in matches if match) if all(matches) else ()


@dataclass
class Item:
    """One thing that is asked, and one column of the results."""

    question: Question
    asked: Asked
    orders: list[Order]
    exclusive: int | None
    """In a multi-select, the option for those who pick no other."""
    never_offered: list[int]
    """In a multi-select, all the options that go with no other, which nobody is asked about."""
    pinned: list[int]
    has_top: bool
    """Whether it is known which end of the scale is its top. If not, the steps are as written."""
    strays: Sequence[str] = ()
    """Options at the ends of the scale that may be no steps of it. The user is asked about them."""
    sees: Sequence["Item"] = ()
    """The earlier items whose answers the person is reminded of."""
    gate_options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The options of the questions in `only_if`."""

    @functools.cached_property
    def text(self) -> str:
        """The wording that people see, which includes the row of a grid."""
        text, row = self.asked.text, self.asked.row
        return _PROMPTS["row"].format(text=text, row=row) if row else text

    @property
    def names(self) -> list[str]:
        """What a table may call its column of real answers to this, the surest first."""
        asked, stems = self.asked, (self.asked.text, self.question.id)
        if not asked.row:
            return list(stems)
        layouts = ("{} {}", "{}.{}", "{}: {}", "{} [{}]")
        return [layout.format(name, asked.row) for name in stems for layout in layouts]

    @functools.cached_property
    def piped(self) -> list[str]:
        """The names in braces in the text, as keys."""
        return [name_key(name) for name in _PIPE.findall(self.text)]

    @functools.cached_property
    def piped_in_options(self) -> list[str]:
        """The names in braces in the options, as keys."""
        return [name_key(name) for option in self.asked.options for name in _PIPE.findall(option)]

    @functools.cached_property
    def draws_on(self) -> list[str]:
        """The names of the earlier answers and traits that shape it, as keys."""
        return [*self.piped, *self.piped_in_options, *map(name_key, self.question.only_if)]

    def admits(self, known: Mapping[str, str]) -> bool:
        """Check `only_if` against someone's answers and traits, as far as they are given."""
        return all(
            matches(condition, known[key], self.gate_options.get(key, ()))
            for name, condition in self.question.only_if.items()
            if (key := name_key(name)) in known
        )

    def spelled(self, picks: Sequence[str]) -> str:
        """Return an answer as conditions and piping see it. Of a ranking, they see first place."""
        return JOINER.join(picks[:1] if self.asked.form == "rank" else picks)

    def worded(self, values: Mapping[str, str]) -> str:
        """Pipe values into the text. Braces around anything else are just text."""
        return _pipe(self.text, values) if self.piped else self.text

    def offer(self, values: Mapping[str, str], order: Order) -> "Offer | None":
        """Pipe one person's values into the options. None if that leaves no choice to make.

        An option is left out if its value is blank or an opt-out, or if it repeats another.
        """
        written = self.asked.options
        if not self.piped_in_options:
            return Offer(written, order)
        wordings = tuple(_pipe(option, values) for option in written)
        seen = {name_key(wording) for wording in wordings if wording in written}
        dropped = set()
        for index, option in enumerate(written):
            used = [values[key] for key in map(name_key, _PIPE.findall(option)) if key in values]
            if used:
                is_void = not all(used) or find_opt_outs(used, scale=False, multi=True)
                if is_void or name_key(wordings[index]) in seen:
                    dropped.add(index)
                seen.add(name_key(wordings[index]))
        left = tuple(index for index in order if index not in dropped)
        lacks_step = any(written[index] in self.asked.scale for index in dropped)
        if dropped and (lacks_step or len(left) < 2 or set(left) <= set(self.pinned)):
            return None
        return Offer(wordings, left)

    def identity(self) -> object:
        """Return all that shapes the answers. How the options were read is a part of that."""
        settings = self.question.model_dump(mode="json", exclude_defaults=True)
        if self.never_offered or self.piped_in_options:
            return self.asked.id, settings, self.exclusive, self.never_offered
        return self.asked.id, settings


@dataclass(frozen=True)
class Offer:
    """An item's options as one person gets them."""

    wordings: tuple[str, ...]
    """One for each option of the study file."""
    order: Order
    """The positions of those that are shown."""


def _pipe(text: str, values: Mapping[str, str]) -> str:
    return _PIPE.sub(lambda match: values.get(name_key(match[1]), match[0]), text)


def _with_ids(questions: tuple[Question, ...]) -> tuple[Question, ...]:
    return tuple(
        question if question.id else question.model_copy(update={"id": f"q{number}"})
        for number, question in enumerate(questions, 1)
    )


def _check_fit(questions: tuple[Question, ...]) -> tuple[Question, ...]:
    items_of(questions)
    return questions


QuestionInput: TypeAlias = Question | str | Mapping[str, Any]
"""All that may be given as a question. Text alone is an open question."""
Questions = Annotated[
    tuple[Question, ...],
    Field(min_length=1, max_length=1000),
    AfterValidator(_with_ids),
    AfterValidator(_check_fit),
]
_MOST_ITEMS = 2000
_RESERVED = ("id", "weight", "name", "background", "goals", "all", "none")
"""Columns of `answers.csv`, and the words that `sees` takes."""


def items_of(questions: Sequence[Question]) -> list[Item]:
    """Return the items of a questionnaire, with each grid's rows and what each item sees.

    Raise a `mistake` if an id is repeated, or a question refers to one that is not before it.
    """
    items: list[Item] = []
    earlier: dict[str, list[Item]] = {}
    ids = {name_key(question.id) for question in questions}
    for index, question in enumerate(questions):
        new_items = list(question.to_items())
        known = [*earlier, "all", "none"]
        for seen in question.sees or ():
            if name_key(seen) not in known:
                message = f"{seen!r} is not an earlier question. {suggest_spelling(seen, known)}"
                raise mistake(message, index, "sees")
        for name in new_items[0].draws_on:
            setting = "text" if name in new_items[0].piped else "options"
            setting = "only_if" if name in map(name_key, question.only_if) else setting
            if len(earlier.get(name, ())) > 1:
                rows = suggest_spelling("", (item.asked.id for item in earlier[name]))
                raise mistake(f"{name!r} is a grid. {rows}", index, setting)
            if name in ids and name not in earlier:
                message = f"{name!r} has not been asked yet. Move it before this question."
                raise mistake(message, index, setting)
        for id_ in dict.fromkeys([question.id, *(item.asked.id for item in new_items)]):
            if (key := name_key(id_)) in earlier or key in _RESERVED:
                taken = "is used twice" if key in earlier else "is reserved"
                raise mistake(f"the id {id_!r} {taken}. Choose another.", index, "id")
            earlier[key] = (
                new_items
                if id_ == question.id
                else [sibling for sibling in new_items if sibling.asked.id == id_]
            )

        names = list(map(name_key, question.sees or ()))
        if question.sees is None:
            names = list(map(name_key, question.only_if))
            if question._kind == "open" and index > 0:
                names.append(name_key(questions[index - 1].id))
        seen_ids = {item.asked.id for name in names for item in earlier.get(name, ())}
        gates = {
            name: earlier[name][0].asked.options
            for name in new_items[0].draws_on
            if name in earlier
        }
        for item in new_items:
            item.gate_options = gates
            item.sees = [other for other in items if "all" in names or other.asked.id in seen_ids]
        items += new_items
        if len(items) > _MOST_ITEMS:
            message = (
                f"with the rows of its grids, this exceeds the limit of {_MOST_ITEMS:,} items."
            )
            raise mistake(message, index)
    return items


def find_misspelt_pipe(text: str, known: Collection[str]) -> str | None:
    """Return a message if the text has braces around a near miss of a known name."""
    for name in _PIPE.findall(text):
        key = name_key(name)
        if key not in known and key.endswith("name") and "name" in known:
            return f"{{{name}}} is no earlier question or trait. Did you mean 'name'?"
        if key not in known and difflib.get_close_matches(key, known, cutoff=0.75):
            return f"{{{name}}} is no earlier question or trait. {suggest_spelling(name, known)}"
    return None
