"""A run's people as columns, so that a report of a million people fits in memory."""

import functools
from array import array
from collections.abc import Iterable

from townhall.core.events.common import Joined, alias_at
from townhall.core.lazy import LazyList


class Roster(LazyList[Joined]):
    def __init__(self, joined: Iterable[Joined]) -> None:
        self.ids: list[str] = []
        self.weights = array("d")
        self.columns: dict[str, list[str]] = {}
        """What each was told, by trait."""
        self._names: list[str] = []
        self._has_aliases = False
        self._forms: list[tuple[bool, tuple[str, ...]]] = []
        shared: dict[object, tuple[bool, tuple[str, ...]]] = {}
        for it in joined:
            form = it.tester, tuple(it.told)
            if form not in shared:
                shared[form] = form
                self.columns |= {k: [""] * len(self.ids) for k in it.told if k not in self.columns}
            for trait, cells in self.columns.items():
                cells.append(it.told.get(trait, ""))  # The parser shares short texts that repeat.
            self.ids.append(it.person)
            self.weights.append(it.weight)
            self._names.append(it.name)
            self._forms.append(shared[form])
            self._has_aliases = bool(it.alias)
        super().__init__(self._joined, range(len(self.ids)))

    def _joined(self, row: int) -> Joined:
        tester, traits = self._forms[row]
        return Joined(
            person=self.ids[row],
            name=self._names[row],
            told={trait: self.columns[trait][row] for trait in traits},
            weight=self.weights[row],
            tester=tester,
            alias=alias_at(row) if self._has_aliases else "",
        )

    @functools.cached_property
    def aliases(self) -> dict[str, str]:
        """By id, what is shown in its place. It is empty if the ids are only positions."""
        return {id_: alias_at(row) for row, id_ in enumerate(self.ids) if self._has_aliases}

    def public_id(self, id_: str) -> str:
        return self.aliases.get(id_, id_)
