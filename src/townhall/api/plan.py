"""All that decides what a run does: its study, its input, and the forks that led to it."""

from dataclasses import dataclass
from typing import Any

from townhall.core.model import Profile
from townhall.engine.forks import Branch
from townhall.engine.study import Prepared, Study, stored
from townhall.journal import Run


@dataclass(frozen=True)
class RunPlan:
    """A study whose input has been read and checked."""

    study: Study
    prepared: Prepared
    forks: tuple[tuple[Branch, Profile, dict[str, Any]], ...] = ()
    """The forks that led here, oldest first, each with its parent's model and its summary."""

    def stored(self) -> dict[str, Any]:
        """Return the settings and the lineage, as the journal keeps them for reports."""
        lineage = [summary for _, _, summary in self.forks]
        return stored(self.study) | ({"forks": lineage} if lineage else {})

    async def play(self, run: Run) -> None:
        """Play the study from the top, with the changes of its forks."""
        await self.study.play(run, self.prepared, [branch.direct for branch, _, _ in self.forks])
