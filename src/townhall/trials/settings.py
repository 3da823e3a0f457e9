"""An experiment's settings, as they are written."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from townhall.core.data import Data, Filled, Line, Names, Paragraphs, mistake
from townhall.core.inputs import InputFile
from townhall.core.prompts import load_prompts
from townhall.core.text import name_key
from townhall.people import Panel, SettingError
from townhall.polling.questions import Item, Question
from townhall.polling.readback import best_lines, quote
from townhall.trials.events import Design, Offered
from townhall.trials.trial import Trial

_QUESTIONS = load_prompts(__package__, "questions")
_SCALE = tuple(load_prompts(__package__, "scale").values())
_BUYING = tuple(load_prompts(__package__, "buying").values())
MOST_STIMULI, MOST_PAIRED = 200, 12


def _read_design(name: Any) -> Any:
    key = name_key(str(name)).replace("_", "")
    return {"bestworst": "maxdiff", "pricing": "price", "pairs": "paired"}.get(key, key)


class Stimulus(Data):
    """One thing that people are shown, such as an ad, a name or a concept."""

    id: Annotated[Line, Filled]
    """Its name in the results. In a list, the default is A, B, C and so on."""
    text: Paragraphs = ""
    """The words that people are shown."""
    image: InputFile | None = None
    """An image file that people are shown, which needs a model that sees images."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.text or self.image):
            raise mistake(f"the stimulus {self.id!r} is empty. Give it a `text` or an `image`.")
        return self


def _add_ids(stimuli: Any) -> Any:
    """Take a mapping from ids, or a list, in which those with no id are A, B, C and so on."""
    if isinstance(stimuli, Mapping):
        pairs = list(stimuli.items())
    elif isinstance(stimuli, list | tuple):
        pairs = [
            (chr(65 + index) if index < 26 else str(index + 1), stimulus)
            for index, stimulus in enumerate(stimuli)
        ]
    else:
        return stimuli
    return [
        stimulus
        if isinstance(stimulus, Stimulus)
        else {"id": id_, **(stimulus if isinstance(stimulus, Mapping) else {"text": stimulus})}
        for id_, stimulus in pairs
    ]


def _check_distinct(entries: Any) -> Any:
    names = [entry.id if isinstance(entry, Stimulus) else entry for entry in entries]
    keys = list(map(name_key, names))
    if twice := [index for index, key in enumerate(keys) if key in keys[:index]]:
        raise mistake(f"{names[twice[0]]!r} is given twice. Keep one.", twice[0])
    return entries


Stimuli = Annotated[
    tuple[Stimulus, ...],
    BeforeValidator(_add_ids),
    Field(max_length=MOST_STIMULI),
    AfterValidator(_check_distinct),
]
Levels = Annotated[Names, Field(max_length=30), AfterValidator(_check_distinct)]


def rating_item(options: Sequence[str], best: str | None, question: str = "") -> Item:
    """Read an experiment's scale as a survey would.

    An experiment has no `pinned`, so `best` also confirms that every other option is a step.
    """
    settings = {"id": "q", "text": question or "?", "options": options, "ordinal": True}
    item = next(Question.model_validate(settings | {"best": best}).to_items())
    if not (best and item.strays):
        return item
    pinned = [options[index] for index in item.pinned]
    return next(Question.model_validate(settings | {"best": best, "pinned": pinned}).to_items())


class TrialSettings(Data):
    """How things are put to people. An experiment has these settings, and so has a team's test."""

    design: Annotated[Design, BeforeValidator(_read_design)] | None = None
    """How things are compared: `monadic`, `paired`, `maxdiff`, `conjoint` or `price`.

    The default is `price` with prices, `conjoint` with attributes, and otherwise `monadic`.
    """
    question: Paragraphs = ""
    """What people are asked. Each design has a default."""
    reworded: Paragraphs = ""
    """The same question in other words. Without it, the model writes one."""
    options: Annotated[Levels, Field(max_length=16)] = ()
    """The steps of the scale on which each thing is rated, in a monadic design."""
    best: Line | None = None
    """The option at the top of that scale, if its words do not make that plain."""
    tasks: Annotated[int, Field(ge=1, le=200)] | None = None
    """For MaxDiff and conjoint, how many tasks each person gets.

    The default is 8 for conjoint. For MaxDiff, it is enough to show everything twice.
    """
    shown: Annotated[int, Field(ge=2, le=8)] | None = None
    """How many options each task shows. The default is 4 for MaxDiff, and 3 for conjoint."""
    reasons: Annotated[int, Field(ge=0)] = 6
    """How many people are asked why."""

    def check_asking(self, design: Design, things: int, *place: str) -> None:
        """Raise a `mistake` if these settings do not suit the design.

        `things` is the number of stimuli, and `place` is where the settings are in the study.
        """
        belongs = {
            **dict.fromkeys(("options", "best"), ("monadic",)),
            **dict.fromkeys(("tasks", "shown"), ("maxdiff", "conjoint")),
        }
        for name, designs in belongs.items():
            if getattr(self, name) and design not in designs:
                message = f"{name} is for the design {' or '.join(designs)}, and this is {design}."
                raise mistake(f"{message} Change `design`, or remove it.", *place, name)
        if self.best and not self.options:
            raise mistake("give the `options` of which this is the best.", *place, "best")
        if self.reworded and not self.question:
            raise mistake("give the `question` that this rewords.", *place, "reworded")
        if design == "paired" and things > MOST_PAIRED:
            message = f"paired takes at most {MOST_PAIRED} stimuli. Use `design: maxdiff`."
            raise mistake(message, *place, "design")
        if design == "maxdiff" and not 3 <= (self.shown or 3) <= things:
            message = "MaxDiff shows 3 or more at a time, and no more than there are."
            raise mistake(f"{message} For two, use `design: paired`.", *place, "design")
        if self.options:
            self._check_options(*place)

    def _check_options(self, *place: str) -> None:
        if len(self.options) < 2:
            raise mistake("one option is no scale. Give two or more.", *place, "options")
        if self.best and not rating_item(self.options, None).question.find_options([self.best]):
            raise mistake(f"{self.best!r} is not among the options.", *place, "best")
        rating = rating_item(self.options, self.best, self.question)
        if not rating.asked.scale:
            message = 'a scale needs two steps besides those like "Don\'t know".'
            raise mistake(message, *place, "options")
        if self.best and not rating.has_top:
            raise mistake(f"{self.best!r} must be at one end of the scale.", *place, "best")

    def read_scale(self, panel: Panel, *place: str) -> list[str]:
        """Return notes on how the scale was read. Refuse one that cannot give a winner."""
        if not self.options:
            return []
        rating = rating_item(self.options, self.best, self.question)
        scale = rating.asked.scale
        if not rating.has_top:
            message = f"it is not plain which end of the scale is good. Add {best_lines(scale)}."
            if rating.strays:
                strays = quote(rating.strays)
                message = f"if {strays} is no step of the scale, remove it. Otherwise {message}"
            raise SettingError(message, *place, "options")
        if set(rating.piped_in_options) & set(map(name_key, panel.traits())):
            message = "everyone rates on the same scale, so nothing can be piped into it."
            raise SettingError(f"{message} Remove the braces.", *place, "options")
        note = f"The scale, from the best down: {quote(scale)}."
        if left_out := [option for option in self.options if option not in scale]:
            note += f" Not on the scale, and not offered: {quote(left_out)}."
        return [note]

    def _scale(self) -> tuple[str, ...]:
        return (
            rating_item(self.options, self.best, self.question).asked.scale
            if self.options
            else _SCALE
        )

    def make_trial(self, design: Design, offered: Sequence[Offered], **more: Any) -> Trial:
        """Build the trial that these settings describe. `more` holds its other fields."""
        usual: str = "choice" if design in ("paired", "maxdiff") else design
        usual = "stated" if more.get("stated") else usual
        wordings: tuple[str, ...] = _QUESTIONS[usual], _QUESTIONS[f"{usual}_again"]
        if self.question:
            wordings = tuple(filter(None, (self.question, self.reworded)))
        tasks = shown = 0
        if design == "maxdiff":
            shown = self.shown or min(4, len(offered))
            tasks = self.tasks or math.ceil(2 * len(offered) / shown)  # Each is seen twice.
        elif design == "conjoint":
            tasks, shown = self.tasks or 8, self.shown or 3
        return Trial(
            design=design,
            offered=offered,
            wordings=wordings,
            scale=self._scale() if design == "monadic" else _BUYING if design == "price" else (),
            tasks=tasks,
            shown=shown,
            reasons=self.reasons,
            **more,
        )
