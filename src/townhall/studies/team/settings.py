"""The kinds of value that a team's settings take."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from townhall.agents import conditions
from townhall.core.data import LONGEST_TEXT, Data, Line, mistake, several
from townhall.core.errors import InputError
from townhall.core.events import Reason
from townhall.core.inputs import InputFile, Reach, need_grant
from townhall.core.references import Code, Reference, as_given, is_reference, referred
from townhall.core.text import name_key, nearest, printable
from townhall.models.embedded.catalogue import CATALOGUE
from townhall.studies.shapes import Shape

Text = Annotated[
    str, Field(max_length=LONGEST_TEXT), AfterValidator(lambda it: printable(it).strip())
]
"""Keeps its indentation, for it may hold code."""

_SHAPE: TypeAdapter[Any] = TypeAdapter(Shape)


Files = Annotated[tuple[InputFile, ...], BeforeValidator(several)]


def word_or_code(*words: str) -> Any:
    """Validate a setting that is one of these words, or a function."""

    def validate(given: Any, info: ValidationInfo) -> str | Reference:
        if not isinstance(given, str) or is_reference(given):
            return referred(given, info)
        if name_key(given) not in words:
            hint = f"{nearest(given, words)} A function is written like team.py:choose."
            raise mistake(f"{given!r} is not known. {hint}")
        return name_key(given)

    return PlainValidator(validate)


Speaker = Annotated[
    str | Code, word_or_code("turn", "random", "model", "person", "handoff"), as_given
]


class Condition(Data):
    """Written as a sentence for the model to judge, as `{says: WORDS}`, or as a function."""

    holds: Line = ""
    says: Line = ""
    function: Code | None = None

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        if callable(given) or is_reference(given):
            return {"function": given}
        if isinstance(given, str):  # One word in capitals, such as TERMINATE, is no sentence.
            return {"says" if given.isupper() and " " not in given else "holds": given}
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.holds, self.says, self.function))) != 1:
            raise mistake("a condition is a sentence, {says: WORDS} or a function.")
        return self

    def built(self) -> conditions.Condition:
        if self.function:
            return conditions.predicate(self.function.target)
        return conditions.says(self.says) if self.says else conditions.judged(self.holds)

    def as_ending(self) -> tuple[Reason, str, conditions.Condition]:
        if self.function:
            return "predicate", f"{self.function.name} held.", self.built()
        if self.says:
            return "condition", f'Someone said "{self.says}".', self.built()
        return "condition", f"The model judged: {self.holds.rstrip('.')}.", self.built()


class Takeover(Data):
    function: Code
    when: Condition | None = None

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping | Takeover) else {"function": given}


def _result(given: Any) -> Any:
    is_class = isinstance(given, type) and issubclass(given, BaseModel)
    return given if is_class else _SHAPE.validate_python(given)


def _dumped_result(given: Any, info: SerializationInfo) -> Any:
    if isinstance(given, type):
        return given.model_json_schema()  # type: ignore[attr-defined]
    return _SHAPE.dump_python(given, mode="json", exclude_defaults=True)


Result = Annotated[Any, PlainValidator(_result), PlainSerializer(_dumped_result)]
"""A pydantic class, or the fields of a record."""


def _model(given: Any, info: ValidationInfo) -> Any:
    if not isinstance(given, str) and not hasattr(given, "profile"):
        raise mistake("a model is a name, as --model takes.")
    if isinstance(given, str) and given not in CATALOGUE:
        need_grant(info, f"model:{given}", f"the study would use the model {given}")
    return given


def _dumped_model(given: Any, info: SerializationInfo) -> str:
    if not isinstance(given, str) and isinstance(info.context, Reach):
        raise InputError("A model that is an object cannot be saved. Give its name.")
    return given if isinstance(given, str) else str(given.profile.name)


ModelName = Annotated[Any, PlainValidator(_model), PlainSerializer(_dumped_model)]
