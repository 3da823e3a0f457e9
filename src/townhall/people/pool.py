"""People held as columns, which is how they are filtered, drawn and weighted."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from townhall.core.lazy import LazyList
from townhall.core.text import digest, name_key, suggest_spelling
from townhall.people.conditions import explain_misfit, select
from townhall.people.person import Person
from townhall.people.population import SettingError

OWN_FIELDS = ("name", "background", "goals")
_OTHER_NAME = {"sex": "gender", "gender": "sex"}


@dataclass(frozen=True)
class Pool:
    """People stored as one list for each trait, with a row for each person."""

    ids: Sequence[str]
    weights: Sequence[float]
    columns: Mapping[str, Sequence[str]]
    """What is told, and what else the settings refer to."""
    told: Sequence[str]
    """The names of the columns that the model is told."""
    known: Mapping[str, Sequence[str]]
    """Each column of the source, with the values that it has there if they were read."""
    withheld_names: Mapping[str, str] = field(default_factory=dict)
    """By id, the real names that the model is not told. A user may still use them."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Sequence[int]) -> "Pool":
        """Return a pool of only these rows, in this order."""
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            weights=[self.weights[row] for row in rows],
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
        )

    def followed_by(self, more: "Pool") -> "Pool":
        """Return a pool of these people and then those in `more`."""
        return replace(
            self,
            ids=[*self.ids, *more.ids],
            weights=[*self.weights, *more.weights],
            columns={name: [*cells, *more.columns[name]] for name, cells in self.columns.items()},
        )

    def telling(
        self, added: Mapping[str, Sequence[str]], possible: Mapping[str, Iterable[str]] = {}
    ) -> "Pool":
        """Add columns for the model to be told, in place of any with the same names.

        `possible` holds values that they can have, whether or not anybody does.
        """
        columns, known, told = dict(self.columns), dict(self.known), dict.fromkeys(self.told)
        names_by_key = {name_key(name): name for name in columns}
        for trait, cells in added.items():
            name = names_by_key.get(name_key(trait), trait.lower())
            columns[name], told[name] = cells, None
            known[name] = list(dict.fromkeys([*possible.get(trait, ()), *cells]))
        return replace(self, columns=columns, told=list(told), known=known)

    def find(self, trait: str) -> str | None:
        """Return the name of the column that a setting means by `trait`, if there is one."""
        names_by_key = {name_key(name): name for name in self.columns}
        return next((names_by_key[key] for key in spellings(trait) if key in names_by_key), None)

    def name_of(self, trait: str, *place: str | int) -> str:
        """Return the name of a trait's column, or raise `SettingError`.

        `place` is that of the setting under `people:` that names the trait.
        """
        if (name := self.find(trait)) is None:
            message = f"the people have no {trait!r}. {suggest_spelling(trait, self.known)}"
            raise SettingError(message, "people", *place, trait)
        return name

    def meeting(self, conditions: Mapping[str, str], *place: str | int) -> list[int]:
        """Return the rows that meet every condition."""
        rows: Iterable[int] = range(len(self))
        for trait, condition in conditions.items():
            name = self.name_of(trait, *place)
            cells, known = self.columns[name], self.known[name]
            if problem := explain_misfit(condition, known):
                raise SettingError(f"{trait}: {problem}", "people", *place, trait)
            wanted = select(condition, set(cells), known)
            rows = [row for row in rows if cells[row] in wanted]
        return list(rows)

    def people(self) -> "PersonRows":
        """Return the rows as a sequence of `Person`."""
        return PersonRows(self, range(len(self)))


class PersonRows(LazyList[Person]):
    """Some of a pool's rows as a sequence of `Person`, each made only when it is asked for."""

    def __init__(self, pool: Pool, rows: Sequence[int]) -> None:
        super().__init__(self._person, rows)
        self._ids, self._weights = pool.ids, pool.weights
        self.traits = {name: pool.columns[name] for name in pool.told}
        blank = [""] * len(pool)
        self._field_columns = [self.traits.pop(name, blank) for name in OWN_FIELDS]

    def _person(self, row: int) -> Person:
        names, backgrounds, goals = self._field_columns
        # The cells are clean already, and validating is ten times slower.
        return Person.model_construct(
            id=self._ids[row],
            name=names[row],
            traits={name: cells[row] for name, cells in self.traits.items()},
            background=backgrounds[row],
            goals=(goals[row],) if goals[row] else (),
            weight=self._weights[row],
        )

    @functools.cached_property
    def told(self) -> list[str]:
        """The names of all the traits that the model is told about any of them."""
        columns = zip(OWN_FIELDS, self._field_columns, strict=True)
        filled = [name for name, cells in columns if any(cells)]
        first = ["name"] if "name" in filled else []
        return list(dict.fromkeys([*first, *self.traits, *filled]))

    @functools.cached_property
    def identity(self) -> str:
        """A hash of their ids, weights and traits."""
        columns = self.rows, self._ids, self._weights, *self._field_columns, *self.traits.values()
        return digest([*self.traits], [digest([*cells]).hex() for cells in columns]).hex()


def make_numbered_pool(start: int, stop: int) -> Pool:
    """Return a pool of people with no traits yet, numbered from `start` + 1 to `stop`."""
    return Pool([str(n + 1) for n in range(start, stop)], [1.0] * (stop - start), {}, [], {})


def spellings(trait: str) -> list[str]:
    """List the keys that a setting may mean, the likeliest first: `age_group` may be `age`."""
    key = name_key(trait)
    return [key, re.sub(r"_(group|band|bracket|range)$", "", key), _OTHER_NAME.get(key, key)]
