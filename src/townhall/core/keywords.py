"""The types of the keywords that settings classes take, for editors and type checkers.

A field's own type is what it holds after validation, such as a tuple of `Question`. A constructor
takes looser values, such as a list of strings, so each public class declares its keywords in an
`__init__` that only type checkers see. `tests/test_typing.py` keeps those equal to the fields.
A keyword that is None counts as not set.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

from townhall.core.data import Data

T = TypeVar("T")


@runtime_checkable
class DataFrameLike(Protocol):
    """Recognises a data frame without importing pandas, which is slow."""

    def to_dict(self, *args: Any, **kwargs: Any) -> Any: ...


OneOrMore: TypeAlias = T | Sequence[T]
"""A list, or a single item without the brackets."""
PathInput: TypeAlias = str | PathLike[str]
"""The path of a file or a folder."""
TextInput: TypeAlias = str | float
"""Text, or a number that is read as text, such as an option or a price."""
CodeInput: TypeAlias = Callable[..., Any] | str
"""A function, or text: its name like `tools.py:search`, or a word that the setting knows."""
SettingsInput: TypeAlias = Mapping[str, Any] | Data
"""Nested settings, as a dict or as the object that another study holds."""
MemoryInput: TypeAlias = bool | SettingsInput
"""Whether there is a long-term memory, or its settings."""
StrategyInput: TypeAlias = OneOrMore[str | SettingsInput]
"""Strategies, each by its name or with its settings."""
