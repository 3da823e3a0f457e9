"""A town's places: those that the user lists, and the default ones for any population."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from townhall.core.data import Data, Name, Names, mistake
from townhall.core.text import name_key
from townhall.engine.ties import PeopleIndex
from townhall.people import Person, SettingError
from townhall.studies.town.events import PlaceDefined

Objects = Annotated[dict[Name, Name], Field(max_length=20)]
_Minutes = Annotated[float, Field(ge=-1000, le=1000)]

_PEOPLE_PER_DISTRICT = 25
"""How many people share one set of the default places."""
_MINUTES_BETWEEN_DISTRICTS = 40
_DEFAULT_PLACES = {
    "Café": {"": {"coffee machine": "on"}, "kitchen": {"oven": "off"}},
    "Market": {"": {"stalls": "stocked"}},
    "Park": {"": {"bandstand": "empty"}},
    "Library": {"": {"noticeboard": "bare"}},
    "Offices": {"": {"printer": "working"}},
    "Pub": {"": {"piano": "closed"}},
}


class Place(Data):
    """A place in a town, such as a café or a home. A name alone is enough."""

    name: Name
    """What residents call it."""
    position: tuple[_Minutes, _Minutes] | None = None
    """Where it is on the map, as two coordinates in minutes of walking."""
    objects: Objects = Field(default_factory=dict)
    """The objects in its main room, each with its state, such as `oven: off`."""
    rooms: Annotated[dict[Name, Objects | None], Field(max_length=20)] = Field(default_factory=dict)
    """Its other rooms: a list of names, or each name with that room's objects."""
    lives: Names = ()
    """The people who live here, by name or id."""
    works: Names = ()
    """The people who work here, by name or id."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, setting: Any) -> Any:
        if isinstance(setting, Mapping) and isinstance(setting.get("rooms"), list | tuple):
            return {**setting, "rooms": dict.fromkeys(map(str, setting["rooms"]))}
        return {"name": setting} if isinstance(setting, str) else setting

    @model_validator(mode="after")
    def _check(self) -> Self:
        things = [
            name_key(name)
            for objects in (self.objects, *self.rooms.values())
            for name in objects or ()
        ]
        if twice := next((name for name in things if things.count(name) > 1), None):
            raise mistake(f"{self.name} has two objects called {twice!r}. Rename one.", "rooms")
        return self


def map_places(places: Sequence[Place], people: Sequence[Person]) -> list[PlaceDefined]:
    """Return every place on the map, adding a home for each person who has none.

    Without any `places`, the town gets the default ones. Raises `SettingError` if a name is
    unknown or is listed twice.
    """
    if located := _locate_places(places, people):
        x = sum(place.at[0] for place in located) / len(located)
        y = sum(place.at[1] for place in located) / len(located)
        return _add_homes(located, people, [(x, y)])
    districts = math.ceil(len(people) / _PEOPLE_PER_DISTRICT)
    side, apart = math.ceil(math.sqrt(districts)), float(_MINUTES_BETWEEN_DISTRICTS)
    centres = [(apart * (index % side), apart * (index // side)) for index in range(districts)]
    defaults = [
        PlaceDefined(
            name=f"{name} {number}" if districts > 1 else name,
            at=_place_around(centre, index, 6),
            rooms=rooms,
        )
        for number, centre in enumerate(centres, 1)
        for index, (name, rooms) in enumerate(_DEFAULT_PLACES.items())
    ]
    return _add_homes(defaults, people, centres)


def _locate_places(places: Sequence[Place], people: Sequence[Person]) -> list[PlaceDefined]:
    """Check the user's places, and give each a position."""
    roll = PeopleIndex(people)
    seen: dict[str, set[str]] = {"name": set(), "lives": set(), "works": set()}
    located = []
    for index, place in enumerate(places):
        lives = roll.names(place.lives, "places", index, "lives")
        works = roll.names(place.works, "places", index, "works")
        for setting, names in {"name": (place.name,), "lives": lives, "works": works}.items():
            for name in names:
                if name_key(name) in seen[setting]:
                    message = f"{name!r} is under `{setting}` for an earlier place too. Keep one."
                    raise SettingError(message, "places", index, setting)
                seen[setting].add(name_key(name))
        rooms = {"": place.objects} | {room: things or {} for room, things in place.rooms.items()}
        position = place.position or _place_around((0, 0), index, 3 * math.sqrt(index + 1))
        located.append(
            PlaceDefined(name=place.name, at=position, rooms=rooms, lives=lives, works=works)
        )
    return located


def _add_homes(
    places: Sequence[PlaceDefined], people: Sequence[Person], centres: Sequence[tuple[float, float]]
) -> list[PlaceDefined]:
    """Return the places with a home, around one of the centres, for each person who has none."""
    housed = {name for place in places for name in place.lives}
    by_name = {name_key(place.name): place for place in places}
    for index, person in enumerate(person for person in people if person.name not in housed):
        position = _place_around(centres[index % len(centres)], index // len(centres), 13)
        home = PlaceDefined(name=f"{person.name}'s home", at=position, rooms={"": {}})
        home = by_name.get(name_key(home.name), home)
        by_name[name_key(home.name)] = replace(home, lives=(*home.lives, person.name))
    return list(by_name.values())


def _place_around(centre: tuple[float, float], number: int, radius: float) -> tuple[float, float]:
    angle = number * math.pi * (3 - math.sqrt(5))  # The golden angle keeps them all apart.
    return (
        round(centre[0] + radius * math.cos(angle), 1),
        round(centre[1] + radius * math.sin(angle), 1),
    )
