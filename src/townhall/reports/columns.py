"""People and their answers as columns, so that a report of a million fits in memory."""

import functools
from array import array
from collections.abc import Iterable

import numpy as np

from townhall.core.events import Answered, Asked, Joined
from townhall.core.events.common import alias_at
from townhall.core.lazy import Lazy


class Roster(Lazy[Joined]):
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


class Answers:
    """Those to one question, with a row for each person."""

    def __init__(self, asked: Asked, ids: list[str]) -> None:
        self.asked = asked
        self._ids = ids
        self.texts: list[str | None] = [None] * len(ids)
        self.values = np.full((len(ids), len(asked.options) or 1), np.nan)
        """Probabilities for the options, or one column of numbers."""
        self.picked: dict[int, tuple[str, ...]] = {}
        self._hows = np.zeros(len(ids), np.int32)
        self._kinds: dict[tuple[str | None, tuple[str, ...]], int] = {}
        """A number for each method, with what was seen."""

    def add(self, row: int, answer: Answered) -> None:
        self.texts[row] = answer.text
        is_number = self.asked.form == "number"
        self.values[row] = answer.probabilities or float(is_number and answer.text)
        self._hows[row] = self._kinds.setdefault((answer.method, answer.saw), len(self._kinds))
        if answer.picked:
            self.picked[row] = answer.picked

    def rows(self) -> list[int]:
        """Give those of the people who answered."""
        return [row for row, text in enumerate(self.texts) if text is not None]

    def methods(self) -> dict[str | None, int]:
        found: dict[str | None, int] = {}
        counts = np.bincount(self._hows[self.rows()], minlength=len(self._kinds)).tolist()
        for (method, _), times in zip(self._kinds, counts, strict=True):
            found[method] = found.get(method, 0) + times
        return found

    def at(self, row: int) -> Answered:
        method, saw = list(self._kinds)[self._hows[row]]
        return Answered(
            person=self._ids[row],
            question=self.asked.id,
            text=self.texts[row] or "",
            probabilities=tuple(self.values[row].tolist()) if self.asked.options else (),
            picked=self.picked.get(row, ()),
            method=method,
            saw=saw,
        )
