"""Who knows whom, and finding the people that a setting names."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import Field, model_validator

from townhall.core.data import Data, Line, Names, Place
from townhall.core.text import name_key, nearest
from townhall.people import Person, SettingError

_REFERRING = ("between", "lives", "works", "known_by", "readers", "to")
"""The settings that list people by name or id."""


class Relationship(Data):
    between: Annotated[Names, Field(min_length=2, max_length=50)]
    """By name or id."""
    how: Line = ""

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        return {"between": given} if isinstance(given, list | tuple) else given


def people_called(study: Data) -> dict[str, Place]:
    """Return the names and ids by which a study's settings refer to people, with their places."""
    return dict(_references(study, ()))


def _references(data: object, place: Place) -> Iterator[tuple[str, Place]]:
    if isinstance(data, Data):
        for name in sorted(data.model_fields_set - {"people"}):
            yield from _references(getattr(data, name), (*place, name))
    elif isinstance(data, tuple) and place[-1] in _REFERRING:
        yield from ((name, place) for name in data if isinstance(name, str))
    elif isinstance(data, tuple):
        for position, item in enumerate(data):
            yield from _references(item, (*place, position))


class Roll:
    """Finds people by name or id."""

    def __init__(self, people: Sequence[Person]) -> None:
        self._people = people
        self._known = {name_key(getattr(it, key)): it for key in ("id", "name") for it in people}

    def find(self, named: Sequence[str], *place: str | int) -> list[Person]:
        for name in named:
            if name_key(name) not in self._known:
                hint = nearest(name, [person.name or person.id for person in self._people])
                raise SettingError(f"nobody here is called {name!r}. {hint}", *place)
        return list({(it := self._known[name_key(name)]).id: it for name in named}.values())

    def ids(self, named: Sequence[str], *place: str | int) -> tuple[str, ...]:
        return tuple(it.id for it in self.find(named, *place))

    def names(self, named: Sequence[str], *place: str | int) -> tuple[str, ...]:
        return tuple(it.name for it in self.find(named, *place))
