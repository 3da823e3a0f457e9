"""Keep a run's `workspace/` folder in step with its latest revision.

A task that is played writes its own folder. This module does the rest: it clears the folders of
tasks that have left the study, and brings back the files of a finished task that is skipped.
"""

import contextlib
import os
from collections.abc import Collection, Iterator

from townhall.core.errors import InputError
from townhall.core.events.teams import TaskStarted
from townhall.core.run_context import RunContext
from townhall.core.text import digest
from townhall.core.tool import handle
from townhall.journal.heads import find_head
from townhall.journal.reader import EventReader
from townhall.tools.workspace import FOLDER, Workspace, clear_workspaces, read_folder_states


class TaskWorkspaces:
    """The folders under `workspace/` of a team's tasks, one for each task and design."""

    def __init__(
        self, context: RunContext, tasks: Collection[str], designs: Collection[str]
    ) -> None:
        self._context = context
        self._designs = designs
        self._places = {self.place(task, design) for task in tasks for design in designs}
        self._states = read_folder_states(context.folder)

    def place(self, task: str, design: str) -> str:
        """Return the path under `workspace/` of one design's attempt at the task with this id."""
        return _name_place(task, design, self._designs)

    def clear_stale(self) -> None:
        """Clear the folders that belong to no task of the study as it is now."""
        if self._context.mode == "rehearsal":
            return
        written = {place for place, state in self._states.items() if state}
        clear_workspaces(self._context, (written | self._find_unlogged()) - self._places)

    def restore(self, place: str, snapshot: str | None) -> None:
        """Make a folder hold what a skipped task left there. An empty snapshot means no folder.

        A folder that this very attempt wrote is left alone, with any changes of the user's.
        `snapshot` is None if the task was finished by a version that did not record it.
        """
        state = self._states.get(place, "")
        is_missing = bool(snapshot) and not os.path.lexists(self._context.folder / FOLDER / place)
        if self._context.mode == "rehearsal" or (state == (snapshot or "") and not is_missing):
            return
        workspace = Workspace(self._context, place, {})
        workspace.snapshot = snapshot or workspace.snapshot
        workspace.leave(keep=bool(snapshot))
        if snapshot is None:
            self._context.note(
                f"{workspace.folder} held another revision's files, so it was cleared. This "
                "revision's were made by an older Townhall, and cannot be brought back."
            )

    def _find_unlogged(self) -> set[str]:
        """Return the folders of earlier tasks that were written before folders were logged."""
        root = self._context.folder / FOLDER
        if not root.is_dir():
            return set()
        in_use = {place.partition("/")[0] for place in self._places if (root / place).exists()}
        earlier = set(self._earlier_places()) - self._states.keys() - in_use
        return {place for place in earlier if (root / place).exists()}

    def _earlier_places(self) -> Iterator[str]:
        run = self._context.folder
        latest = find_head(run)
        for number in range(1, latest.number if latest else 0):
            attempts: list[TaskStarted] = []
            # A repaired journal may lack a revision.
            with contextlib.suppress(InputError), EventReader.open(run, number) as reader:
                attempts = [
                    event
                    for _, event in reader.events([TaskStarted])
                    if isinstance(event, TaskStarted)
                ]
            designs = {attempt.design for attempt in attempts}
            yield from (_name_place(began.task, began.design, designs) for began in attempts)


def _name_place(task: str, design: str, designs: Collection[str]) -> str:
    return "/".join(map(_name_folder, [task, design] if len(designs) > 1 else [task]))


def _name_folder(name: str) -> str:
    """Name a folder so that no two names meet, even where letter case is ignored."""
    plain = handle(name).lower()[:40]
    return plain if plain == name else f"{plain}-{digest(name).hex()[:4]}"
