"""Check what a program passes to a public method, so that a wrong type is never used as it is."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from townhall.core.errors import InputError
from townhall.core.text import shortened

T = TypeVar("T")


def wrong_type(parameter: str, wanted: str, given: object) -> InputError:
    shown = f" ({shortened(repr(given), 60)})" if isinstance(given, str | int | float) else ""
    return InputError(f"`{parameter}` must be {wanted}, not {type(given).__name__}{shown}.")


def check_text(given: object, parameter: str) -> str:
    if not isinstance(given, str):
        raise wrong_type(parameter, "a string", given)
    return given


def check_list(given: Iterable[T], parameter: str, items: str) -> tuple[T, ...]:
    """Refuse a string, which would be read letter by letter, and a dict, which would lose half."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise wrong_type(parameter, f"a list of {items}", given)
    return tuple(given)


def name_of(given: Any, parameter: str) -> str:
    """Take an agent or a person wherever their name is asked for."""
    name = given if isinstance(given, str) else getattr(given, "name", None)
    if not isinstance(name, str):
        raise wrong_type(parameter, "a name or an agent", given)
    return name
