"""All that decides what a run does: its study, its people, and the forks that led to it."""

from dataclasses import dataclass
from typing import Any

from townhall.core.inputs import NAMES_ONLY
from townhall.core.model import Profile
from townhall.journal import Run
from townhall.people import Panel
from townhall.studies import Study
from townhall.studies.forks import Branch


@dataclass(frozen=True)
class Course:
    study: Study
    panel: Panel
    forks: tuple[tuple[Branch, Profile, dict[str, Any]], ...] = ()
    """Oldest first, each with its parent's model and what the report is to say of it."""

    def stored(self) -> dict[str, Any]:
        lineage = [summary for _, _, summary in self.forks]
        return stored(self.study) | ({"forks": lineage} if lineage else {})

    async def play(self, run: Run) -> None:
        await self.study.play(run, self.panel, [branch.direct for branch, _, _ in self.forks])


def stored(study: Study) -> dict[str, Any]:
    """Give the study as reports read it: the people are events, and paths are private."""
    listed = {it: None for it in ("people", "tasks") if isinstance(getattr(study, it, None), tuple)}
    return study.model_dump(mode="json", exclude=set(listed), context=NAMES_ONLY) | listed
