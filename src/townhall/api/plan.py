"""All that decides what a run does: its study, its people, and the forks that led to it."""

from dataclasses import dataclass
from typing import Any

from townhall.core.model import Profile
from townhall.engine.forks import Branch
from townhall.engine.study import stored
from townhall.journal import Run
from townhall.people import Panel
from townhall.studies import Study


@dataclass(frozen=True)
class RunPlan:
    study: Study
    panel: Panel
    forks: tuple[tuple[Branch, Profile, dict[str, Any]], ...] = ()
    """Oldest first, each with its parent's model and what the report is to say of it."""

    def stored(self) -> dict[str, Any]:
        lineage = [summary for _, _, summary in self.forks]
        return stored(self.study) | ({"forks": lineage} if lineage else {})

    async def play(self, run: Run) -> None:
        await self.study.play(run, self.panel, [branch.direct for branch, _, _ in self.forks])
