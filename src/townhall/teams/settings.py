"""The kinds of value that a team's settings take."""

from collections.abc import Mapping
from typing import Annotated, Any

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

from townhall.core.data import LONGEST_TEXT, Data, mistake, several
from townhall.core.errors import InputError
from townhall.core.inputs import InputFile, Keeping, Permissions, need_grant
from townhall.core.references import Code, as_given, word_or_code
from townhall.core.text import printable
from townhall.engine.conditions import Condition
from townhall.models.embedded.catalogue import CATALOGUE
from townhall.records.shapes import Shape

Text = Annotated[
    str, Field(max_length=LONGEST_TEXT), AfterValidator(lambda it: printable(it).strip())
]
"""Keeps its indentation, for it may hold code."""

_SHAPE: TypeAdapter[Any] = TypeAdapter(Shape)


Files = Annotated[tuple[InputFile, ...], BeforeValidator(several)]


Speaker = Annotated[
    str | Code, word_or_code("turn", "random", "model", "user", "handoff"), as_given
]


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
        if isinstance(info.context, Keeping):  # From its schema, a fork would build another class.
            raise InputError(f"{given.__name__} is a class, which cannot be kept.")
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
    if not isinstance(given, str) and isinstance(info.context, Permissions):
        raise InputError("A model that is an object cannot be saved. Give its name.")
    return given if isinstance(given, str) else str(given.profile.name)


ModelName = Annotated[Any, PlainValidator(_model), PlainSerializer(_dumped_model)]
