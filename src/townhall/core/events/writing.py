"""Events of writing records: a dataset's, or a meeting's proposals and drafts."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class Written:
    """A record of a stated shape was written: a draft, an idea or a row of data."""

    id: str
    fields: dict[str, Any]
    author: str = ""
    take: int = 1
    """Counts the tries at this record. The last one stands, unless it is discarded."""
    vector: tuple[float, ...] = ()
    """The embedding of its text."""
    doubted: tuple[str, ...] = ()
    """The labels that its text did not seem to bear out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Discarded:
    """A written record was thrown out."""

    id: str
    take: int
    reason: Literal["duplicate", "label"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Listed:
    """The model listed subjects for records to be about."""

    label: str
    subjects: tuple[str, ...]
