"""Who knows whom, and finding the people that a setting names."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, model_validator

from townhall.core.data import Data, Line
from townhall.core.text import name_key, nearest
from townhall.people import Person, SettingError
from townhall.studies.questions import Names


class Relationship(Data):
    between: Annotated[Names, Field(min_length=2, max_length=50)]
    """By name or id."""
    how: Line = ""

    @model_validator(mode="before")
    @classmethod
    def _bare(cls, given: Any) -> Any:
        return {"between": given} if isinstance(given, list | tuple) else given


def ids_of(named: Sequence[str], people: Sequence[Person], *place: str | int) -> tuple[str, ...]:
    if not named:
        return ()
    known = {
        name_key(key): p.id
        for field in ("id", "name")
        for p in people
        for key in [getattr(p, field)]
    }
    for name in named:
        if name_key(name) not in known:
            hint = nearest(name, [person.name or person.id for person in people])
            raise SettingError(f"nobody here is called {name!r}. {hint}", *place)
    return tuple(dict.fromkeys(known[name_key(name)] for name in named))
