"""A town's places as a user writes them, and those that are made up for any population."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from townhall.core.data import Data, Name, Names, mistake
from townhall.core.text import name_key
from townhall.engine.ties import Roll
from townhall.people import Person, SettingError
from townhall.studies.town.events import Mapped

Objects = Annotated[dict[Name, Name], Field(max_length=20)]
_Minutes = Annotated[float, Field(ge=-1000, le=1000)]

_DISTRICT, _APART = 25, 40
"""The people who share a set of made-up places, and the minutes between two such sets."""
_USUAL = {
    "Café": {"": {"coffee machine": "on"}, "kitchen": {"oven": "off"}},
    "Market": {"": {"stalls": "stocked"}},
    "Park": {"": {"bandstand": "empty"}},
    "Library": {"": {"noticeboard": "bare"}},
    "Offices": {"": {"printer": "working"}},
    "Pub": {"": {"piano": "closed"}},
}


class Place(Data):
    name: Name
    position: tuple[_Minutes, _Minutes] | None = None
    """Where it is on the map, in minutes of walking."""
    objects: Objects = Field(default_factory=dict)
    rooms: Annotated[dict[Name, Objects | None], Field(max_length=20)] = Field(default_factory=dict)
    lives: Names = ()
    works: Names = ()

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and isinstance(given.get("rooms"), list | tuple):
            return {**given, "rooms": dict.fromkeys(map(str, given["rooms"]))}
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        things = [name_key(it) for own in (self.objects, *self.rooms.values()) for it in own or ()]
        if twice := next((it for it in things if things.count(it) > 1), None):
            raise mistake(f"{self.name} has two objects called {twice!r}. Rename one.", "rooms")
        return self


def mapped(places: Sequence[Place], people: Sequence[Person]) -> list[Mapped]:
    """Give all the places, with a home for whoever has none. Raises `SettingError`."""
    roll, seen = Roll(people), dict[str, set[str]]()
    own = []
    for at, it in enumerate(places):
        who = {key: roll.names(getattr(it, key), "places", at, key) for key in ("lives", "works")}
        for key, given in {"name": (it.name,), **who}.items():
            for one in given:
                if name_key(one) in seen.setdefault(key, set()):
                    message = f"{one!r} is under `{key}` for an earlier place too. Keep one."
                    raise SettingError(message, "places", at, key)
                seen[key].add(name_key(one))
        rooms = {"": it.objects} | {room: things or {} for room, things in it.rooms.items()}
        where = it.position or _round((0, 0), at, 3 * math.sqrt(at + 1))
        own.append(
            Mapped(name=it.name, at=where, rooms=rooms, lives=who["lives"], works=who["works"])
        )
    districts = 1 if own else math.ceil(len(people) / _DISTRICT)
    side = math.ceil(math.sqrt(districts))
    centres = [(_APART * float(at % side), _APART * float(at // side)) for at in range(districts)]
    if own:
        centres = [(sum(it.at[0] for it in own) / len(own), sum(it.at[1] for it in own) / len(own))]
    else:
        own = [
            Mapped(
                name=f"{name}{f' {number}' * (districts > 1)}",
                at=_round(centre, at, 6),
                rooms=rooms,
            )
            for number, centre in enumerate(centres, 1)
            for at, (name, rooms) in enumerate(_USUAL.items())
        ]
    housed, found = {name for it in own for name in it.lives}, {name_key(it.name): it for it in own}
    for at, person in enumerate(it for it in people if it.name not in housed):
        where = _round(centres[at % districts], at // districts, 13)
        home = Mapped(name=f"{person.name}'s home", at=where, rooms={"": {}})
        home = found.get(name_key(home.name), home)
        found[name_key(home.name)] = replace(home, lives=(*home.lives, person.name))
    return list(found.values())


def _round(centre: tuple[float, float], number: int, radius: float) -> tuple[float, float]:
    angle = number * math.pi * (3 - math.sqrt(5))  # However many there are, they lie apart.
    return (
        round(centre[0] + radius * math.cos(angle), 1),
        round(centre[1] + radius * math.sin(angle), 1),
    )
