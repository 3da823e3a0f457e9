"""Events of every kind of study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from townhall.core.model import Path, Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Joined:
    """Someone takes part."""

    person: str
    name: str
    told: dict[str, str]
    """Everything that the model is told about them."""
    weight: float = 1.0
    tester: bool = False
    """Whether they only test what a discussion's people made."""
    alias: str = ""
    """Such as `#3` for the third of them. It is shown in place of an id that may be a real one."""

    @property
    def public_id(self) -> str:
        return self.alias or self.person

    @property
    def label(self) -> str:
        """What to call them beside their words."""
        return self.name or f"Person {self.public_id}"


def alias_at(position: int) -> str:
    """Return the alias of the person at a position in a roster, counted from 0."""
    return f"#{position + 1}"


def public_path(steps: Iterable[str], aliases: Mapping[str, str]) -> str:
    """Spell a call's path with people's aliases, which are given by id, in place of their ids."""
    spelled = []
    for step in steps:
        id_ = step.removeprefix("memory of ")
        spelled.append(step.removesuffix(id_) + aliases.get(id_, id_))
    return " / ".join(spelled)


@dataclass(frozen=True, slots=True, kw_only=True)
class Invented:
    """A model wrote the colour of someone who is drawn from a description."""

    person: str
    name: str = ""
    background: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Missed:
    """The model refused, or never gave a readable reply. `retry_missing` asks again."""

    who: str
    what: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Called:
    """A model's result was used, whether paid for now or in an earlier invocation."""

    path: Path
    usage: Usage
    effect: str = ""
    """The start of its key in the journal, which has the prompt and the reply."""
