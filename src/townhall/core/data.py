"""The base of everything that a user writes, in YAML or in Python."""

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
from townhall.core.text import name_key, nearest, one_line

LONGEST_TEXT = 100_000

Place = Sequence[str | int]
"""A path of keys and list positions, such as `("questions", 2, "text")`."""

_PLAINLY = {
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


def _paragraphs(text: str) -> str:
    return "\n".join(one_line(line) for line in text.strip().splitlines())


def _filled(text: str) -> str:
    if not text:
        raise ValueError("it is empty. Write something there")
    return text


Line = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(one_line)]
Paragraphs = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(_paragraphs)]
Filled = AfterValidator(_filled)
word = BeforeValidator(lambda given: name_key(given) if isinstance(given, str) else given)


def listed(given: Any) -> Any:
    """Let one item stand for a list of one."""
    return [given] if isinstance(given, str) else given


def several(given: Any) -> Any:
    """Let one item of any kind stand for a list of one."""
    return given if isinstance(given, list | tuple) else [given]


Name = Annotated[Line, Filled, Field(max_length=100)]
Names = Annotated[tuple[Annotated[Line, Filled], ...], BeforeValidator(listed)]


def mistake(message: str, *place: str | int) -> PydanticCustomError:
    """Make an error that points below the object being validated, so that it gets its own line."""
    return PydanticCustomError("mistake", "{message}", {"message": message, "place": place})


class Data(BaseModel):
    """Frozen and validated. Keys may be in any letter case, and a blank value is left out."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )

    _ELSEWHERE: ClassVar[Mapping[str, str]] = {}
    """What other frameworks call its settings. A mistake's message then names ours."""

    def __init__(self, /, *unnamed: Never, **fields: Any) -> None:
        """Raise `InputError`, in the words that a study file's mistakes get."""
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
    def _tidy_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key, value in given.items():
            if name_key(str(key)) not in cls.model_fields:
                ours = cls._ELSEWHERE.get(name_key(str(key)), "")
                hint = nearest(ours if ours in cls.model_fields else str(key), cls.model_fields)
                if value is None and not hint.startswith("Did"):
                    hint = "Inside { } a comma ends a text, so put text with commas in quotes."
                raise mistake(f"{key!r} is not a setting here. {hint}", str(key))
        return {name_key(key): value for key, value in given.items() if value is not None}


def explain(invalid: ValidationError) -> list[tuple[Place, str]]:
    """Give each mistake's place, and its cause and remedy in plain words."""
    errors = [it for it in invalid.errors() if it["type"] != "default_factory_not_called"]
    # A list whose items are wrong is also reported as too short.
    inner = {error["loc"][:end] for error in errors for end in range(len(error["loc"]))}
    return [_plainly(error) for error in errors if error["loc"] not in inner or not error["loc"]]


def _plainly(error: ErrorDetails) -> tuple[Place, str]:
    context = error.get("ctx", {})
    place = [step for step in error["loc"] if not str(step).startswith("<")]
    if error["type"] == "mistake":
        return [*place, *context["place"]], error["msg"]
    name = next((step for step in reversed(place) if isinstance(step, str)), "study")
    if place and isinstance(place[-1], int):
        name = f"{name}, item {place[-1] + 1}"
    cause = _PLAINLY[error["type"]].format(**context) if error["type"] in _PLAINLY else error["msg"]
    if error["type"] == "string_type" and isinstance(error["input"], BaseModel):
        cause = "its name is expected, as text"
    cause = cause.removeprefix("Value error, ").replace("Input should", "it should")
    return place, f"{name}: {cause}."
