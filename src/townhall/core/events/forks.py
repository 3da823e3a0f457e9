"""Events of changing a run's course from outside."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True, kw_only=True)
class Intervened:
    """An intervention fired. It does one of these things."""

    time: int = 0
    to: tuple[str, ...] = ()
    """Names or ids. Empty for everyone."""
    announce: str = ""
    whisper: str = ""
    traits: dict[str, str] = field(default_factory=dict)
    objects: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Forked:
    """This run branched off another."""

    parent: str
    """The name of its folder."""
    at: str
    changes: tuple[str, ...]
    measures: dict[str, float]
    """The parent's. Empty if it was not complete."""
    model: str = ""
    """The one that played the past, if it is another."""
