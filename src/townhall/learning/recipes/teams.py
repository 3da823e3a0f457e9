"""What the recipes that learn from a team's attempts have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from townhall.core.errors import InputError
from townhall.core.scope import seeded_random
from townhall.core.text import count, digest, name_key
from townhall.engine.study import stored
from townhall.learning.attempts import RecordedAttempt, collect_attempts
from townhall.learning.events import Contender
from townhall.learning.recipe import MOST_HELD, EvalContext, Recipe, choose_held_out
from townhall.studies import Team
from townhall.studies.team.scoring import is_scored
from townhall.studies.team.study import Work
from townhall.teams.building import tool_kinds_in
from townhall.teams.members import Assistant, SimulatedPerson, UserProxy
from townhall.teams.memories import remembers


def isolate_team(team: Team) -> Team:
    """Return the team without its baseline and other designs.

    Raise `InputError` if its tasks cannot be attempted repeatedly and independently.
    """
    faults = {
        "has no `agents` of its own, only `designs`. Give the one to learn from": not team.agents,
        "has no `score`, so nothing tells good attempts from bad. Add one": not team.score,
        "has a tool that acts on the outside world, which every attempt would do again. Take it "
        "out": "external" in tool_kinds_in(team),
        "has a tool that does not say what it is, which every attempt would call again. If that "
        "is safe, give it `kind: pure`": "undeclared" in tool_kinds_in(team),
        "asks a person, who would be asked in every attempt. Take that out": any(
            isinstance(member, UserProxy) and member.may_ask for member in team.all_members()
        ),
        "gives each agent a `model` of its own, so the tuned one would play no part. Take one "
        "out": all(member.model for member in team.all_members() if isinstance(member, Assistant))
        and not any(isinstance(member, SimulatedPerson) for member in team.all_members()),
        "has `memory` or `skills`, by which one attempt would help the next. Take them out": (
            remembers(team)
        ),
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(f"This team {fault}.")
    return team.model_copy(update={"baseline": False, "designs": {}})


@dataclass(kw_only=True)
class TeamRecipe(Recipe):
    """A recipe that learns from a team's attempts at some tasks, and is tested on the rest."""

    team: Team
    work: Work
    hold_out: Sequence[str] = ()
    attempts: int = 1
    """The number of attempts at each task in each round."""
    past: Sequence[RecordedAttempt] = ()
    """Attempts from an earlier run, which are learned from too."""
    _attempts_so_far: list[RecordedAttempt] = field(default_factory=list)

    def __post_init__(self) -> None:
        scored = [task for task in self.work.tasks if is_scored(self.team.score, task)]
        first_ids = {name_key(task.text): task.id for task in scored[::-1]}
        topics = {
            task.id: task.fields.get("topic") or first_ids[name_key(task.text)] for task in scored
        }
        held = choose_held_out(topics, self.hold_out, self.seed, "scored task")
        # A task that is given twice is on one side, and counts once.
        held_by_text = {name_key(task.text): task for task in scored[::-1] if task.id in held}
        tested = sorted(held_by_text.values(), key=lambda task: digest(self.seed, task.text))
        if not self.hold_out:
            tested = tested[:MOST_HELD]
        ids = {task.id for task in tested}
        self._held = replace(self.work, tasks=[task for task in scored if task.id in ids])
        others = [task for task in scored if name_key(task.text) not in held_by_text]
        self._training_work = replace(self.work, tasks=others)
        self._attempts_so_far = [
            attempt for attempt in self.past if name_key(attempt.task.text) not in held_by_text
        ]
        self.notes += self.work.notes

    @property
    def is_calling(self) -> bool:
        return self.attempts > 0

    def stored(self) -> dict[str, Any]:
        topics = sorted({task.fields.get("topic", "") for task in self._held.tasks} - {""})
        tasks = count(len(self._held.tasks), "task")
        training = count(len(self._training_work.tasks), "task")
        return {
            "data": f"{training} of {self.team.title or 'a team'}",
            "held_out": f"{tasks}, on {', '.join(topics)}" if topics else tasks,
            "measure": "The team's mean score on the held-out tasks, in the embedded runtime.",
        }

    def identity(self) -> object:
        held = [task.id for task in self._held.tasks]
        return stored(self.team), self.work.identity(), held, self.attempts, len(self.past)

    async def examine(self, context: EvalContext, contender: Contender) -> None:
        await context.play(self.team, self._held)

    def _settles(self, attempt: RecordedAttempt) -> bool:
        """Tell whether an attempt is so good that its task need not be tried again."""
        return False

    async def _attempts(
        self, context: EvalContext, round_: int, *, exploring: bool
    ) -> list[RecordedAttempt]:
        """Make this round's attempts, and return them with all earlier ones.

        A second try at a task always explores, or it would repeat the first.
        """
        total = self.attempts * len(self._training_work.tasks)
        with context.progress(total, f"attempts (round {round_})") as bar:
            for number in range(self.attempts):
                settled = {
                    attempt.task.key for attempt in self._attempts_so_far if self._settles(attempt)
                }
                tasks = [task for task in self._training_work.tasks if task.key not in settled]
                bar.skip(len(self._training_work.tasks) - len(tasks))
                seed = seeded_random(self.seed, "try", str(round_), str(number)).getrandbits(31)
                work = replace(self._training_work, tasks=tasks)
                varies = exploring or number > 0
                self._attempts_so_far += await collect_attempts(
                    context.run, self.team, work, context.model, seed, exploring=varies
                )
        return self._attempts_so_far
