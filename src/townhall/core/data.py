"""`Data`, the base class of every setting that a user writes, and its validation errors."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Never

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from townhall.core.errors import InputError
from townhall.core.text import name_key, one_line, suggest_spelling

LONGEST_TEXT = 100_000

Place = Sequence[str | int]
"""A path of keys and list positions, such as `("questions", 2, "text")`."""

_PLAIN_MESSAGES = {
    "missing": "it is missing. Add it",
    "string_type": "text is expected. If it holds a colon or brackets, put it in quotes",
    "tuple_type": "a list is expected, like [first, second]",
    "too_short": "the list is too short. It needs at least {min_length}",
    "too_long": "the list is over the limit of {max_length}",
    "model_type": "settings are expected, each a name, a colon and a value",
    "int_parsing": "a whole number is expected, like 200",
    "bool_parsing": "true or false is expected",
    "path_type": "a file's name is expected",
}


def _tidy_paragraphs(text: str) -> str:
    return "\n".join(one_line(line) for line in text.strip().splitlines())


def _refuse_empty(text: str) -> str:
    if not text:
        raise ValueError("it is empty. Write something there")
    return text


Line = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(one_line)]
"""Text that is joined into one line."""
Paragraphs = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(_tidy_paragraphs)]
"""Text that keeps its line breaks."""
Filled = AfterValidator(_refuse_empty)
"""Refuses empty text."""
word = BeforeValidator(lambda value: name_key(value) if isinstance(value, str) else value)
"""Lets a keyword be written in any letter case, with spaces, hyphens or underscores."""


def wrap_string(value: Any) -> Any:
    """Wrap a lone string in a list, so that a user may write one item without brackets."""
    return [value] if isinstance(value, str) else value


def wrap_item(value: Any) -> Any:
    """Wrap anything but a list or a tuple in a list."""
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[Line, Filled, Field(max_length=100)]
Names = Annotated[tuple[Annotated[Line, Filled], ...], BeforeValidator(wrap_string)]


def mistake(message: str, *place: str | int) -> PydanticCustomError:
    """Return an error for a validator to raise, whose message is shown as it is.

    `place` is the path from the object being validated to the faulty value, so that the error can
    name the right line of a study file.
    """
    return PydanticCustomError("mistake", "{message}", {"message": message, "place": place})


class Data(BaseModel):
    """Settings that are validated when they are made, and cannot be changed afterwards.

    Keys may be in any letter case, and a value of None counts as not set.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )

    _ELSEWHERE: ClassVar[Mapping[str, str]] = {}
    """Maps other frameworks' names for settings to ours, so that an error can suggest ours."""

    def __init__(self, /, *unnamed: Never, **fields: Any) -> None:
        """Validate the settings, and raise `InputError` with the messages a study file gets."""
        if unnamed:
            kind = type(self).__name__
            raise InputError(f"{kind} takes its settings by name, as in {kind}(setting=value).")
        try:
            super().__init__(**fields)
        except ValidationError as invalid:
            raise InputError("\n".join(message for _, message in explain(invalid))) from None

    # Keeps pydantic from calling the above for nested data, where the error needs its place.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, settings: Any) -> Any:
        if not isinstance(settings, Mapping):
            return settings
        for key, value in settings.items():
            if name_key(str(key)) not in cls.model_fields:
                ours = cls._ELSEWHERE.get(name_key(str(key)), "")
                hint = suggest_spelling(
                    ours if ours in cls.model_fields else str(key), cls.model_fields
                )
                if value is None and not hint.startswith("Did"):
                    hint = "Inside { } a comma ends a text, so put text with commas in quotes."
                raise mistake(f"{key!r} is not a setting here. {hint}", str(key))
        return {name_key(key): value for key, value in settings.items() if value is not None}


def explain(invalid: ValidationError) -> list[tuple[Place, str]]:
    """Return the place of each mistake, and its cause and remedy in plain words."""
    errors = [error for error in invalid.errors() if error["type"] != "default_factory_not_called"]
    # A list whose items are wrong is also reported as too short.
    parents = {error["loc"][:end] for error in errors for end in range(len(error["loc"]))}
    return [
        _explain_error(error) for error in errors if error["loc"] not in parents or not error["loc"]
    ]


def _explain_error(error: ErrorDetails) -> tuple[Place, str]:
    context = error.get("ctx", {})
    place = [step for step in error["loc"] if not str(step).startswith("<")]
    if error["type"] == "mistake":
        return [*place, *context["place"]], error["msg"]
    name = next((step for step in reversed(place) if isinstance(step, str)), "study")
    if place and isinstance(place[-1], int):
        name = f"{name}, item {place[-1] + 1}"
    cause = error["msg"]
    if error["type"] in _PLAIN_MESSAGES:
        cause = _PLAIN_MESSAGES[error["type"]].format(**context)
    if error["type"] == "string_type" and isinstance(error["input"], BaseModel):
        cause = "its name is expected, as text"
    cause = cause.removeprefix("Value error, ").replace("Input should", "it should")
    return place, f"{name}: {cause}."
