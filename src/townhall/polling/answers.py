"""One question's answers as columns, so that a report of a million people fits in memory."""

import numpy as np

from townhall.polling.events import Answered, Asked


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
