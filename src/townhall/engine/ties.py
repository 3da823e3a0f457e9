"""Who knows whom, and finding the people that a setting names."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import Field, model_validator

from townhall.core.data import Data, Line, Names, Place
from townhall.core.text import name_key, suggest_spelling
from townhall.people import Person, SettingError

_REFERRING = ("between", "lives", "works", "known_by", "readers", "to")
"""The settings that list people by name or id."""


class Relationship(Data):
    """Two or more people who know each other when the study starts."""

    between: Annotated[Names, Field(min_length=2, max_length=50)]
    """The people who know each other, by name or id."""
    how: Line = ""
    """How they know each other, such as `sisters` or `colleagues`."""

    @model_validator(mode="before")
    @classmethod
    def _expand_list(cls, value: Any) -> Any:
        return {"between": value} if isinstance(value, list | tuple) else value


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


class PeopleIndex:
    """An index of a study's people by name and by id."""

    def __init__(self, people: Sequence[Person]) -> None:
        self._people = people
        self._known = {name_key(person.id): person for person in people}
        self._known |= {name_key(person.name): person for person in people}

    def find(self, named: Sequence[str], *place: str | int) -> list[Person]:
        """Return the people named, each once. An unknown one is an error at `place`."""
        for name in named:
            if name_key(name) not in self._known:
                hint = suggest_spelling(name, [person.name or person.id for person in self._people])
                raise SettingError(f"nobody here is called {name!r}. {hint}", *place)
        people = (self._known[name_key(name)] for name in named)
        return list({person.id: person for person in people}.values())

    def ids(self, named: Sequence[str], *place: str | int) -> tuple[str, ...]:
        """Return the ids of the people named."""
        return tuple(person.id for person in self.find(named, *place))

    def names(self, named: Sequence[str], *place: str | int) -> tuple[str, ...]:
        """Return the names of the people named, of whom some may be named by id."""
        return tuple(person.name for person in self.find(named, *place))
