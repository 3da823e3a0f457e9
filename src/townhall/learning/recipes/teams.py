"""What the recipes that learn from a team's attempts have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from townhall.core.errors import InputError
from townhall.core.scope import seeded
from townhall.core.text import count, digest, name_key
from townhall.engine.study import stored
from townhall.learning.attempts import Attempt, attempts_of
from townhall.learning.events import Contender
from townhall.learning.recipe import MOST_HELD, EvalContext, Recipe, held_out
from townhall.studies import Team
from townhall.studies.team.scoring import is_scored
from townhall.studies.team.study import Work
from townhall.teams.building import effects_in
from townhall.teams.members import Assistant, Played, UserProxy
from townhall.teams.memories import remembers


def alone(team: Team) -> Team:
    """Give a team without its rivals, if it is one that can try its tasks again and again."""
    faults = {
        "has no `agents` of its own, only `designs`. Give the one to learn from": not team.agents,
        "has no `score`, so nothing tells good attempts from bad. Add one": not team.score,
        "has a tool that acts on the outside world, which every attempt would do again. Take it "
        "out": "external" in effects_in(team),
        "has a tool that does not say what it is, which every attempt would call again. If that "
        "is safe, give it `kind: pure`": "undeclared" in effects_in(team),
        "asks a person, who would be asked in every attempt. Take that out": any(
            isinstance(it, UserProxy) and it.may_ask for it in team.all_members()
        ),
        "gives each agent a `model` of its own, so the tuned one would play no part. Take one "
        "out": all(it.model for it in team.all_members() if isinstance(it, Assistant))
        and not any(isinstance(it, Played) for it in team.all_members()),
        "has `memory` or `skills`, by which one attempt would help the next. Take them out": (
            remembers(team)
        ),
    }
    for fault in (fault for fault, is_so in faults.items() if is_so):
        raise InputError(f"This team {fault}.")
    return team.model_copy(update={"baseline": False, "designs": {}})


@dataclass(kw_only=True)
class OnTasks(Recipe):
    team: Team
    work: Work
    hold_out: Sequence[str] = ()
    attempts: int = 1
    """At each task, in each round."""
    past: Sequence[Attempt] = ()
    """Those of an earlier run."""
    _made: list[Attempt] = field(default_factory=list)

    def __post_init__(self) -> None:
        scored = [it for it in self.work.tasks if is_scored(self.team.score, it)]
        firsts = {name_key(it.text): it.id for it in scored[::-1]}
        topics = {it.id: it.fields.get("topic") or firsts[name_key(it.text)] for it in scored}
        held = held_out(topics, self.hold_out, self.seed, "scored task")
        # A task that is given twice is on one side, and counts once.
        texts = {name_key(it.text): it for it in scored[::-1] if it.id in held}
        tested = sorted(texts.values(), key=lambda it: digest(self.seed, it.text))
        ids = {it.id for it in tested[: None if self.hold_out else MOST_HELD]}
        self._held = replace(self.work, tasks=[it for it in scored if it.id in ids])
        others = [it for it in scored if name_key(it.text) not in texts]
        self._open = replace(self.work, tasks=others)
        self._made = [it for it in self.past if name_key(it.task.text) not in texts]
        self.notes += self.work.notes

    @property
    def is_calling(self) -> bool:
        return self.attempts > 0

    def stored(self) -> dict[str, Any]:
        topics = sorted({it.fields.get("topic", "") for it in self._held.tasks} - {""})
        return {
            "data": f"{count(len(self._open.tasks), 'task')} of {self.team.title or 'a team'}",
            "held_out": count(len(self._held.tasks), "task")
            + f", on {', '.join(topics)}" * bool(topics),
            "measure": "The team's mean score on the held-out tasks, in the embedded runtime.",
        }

    def identity(self) -> object:
        held, team = [it.id for it in self._held.tasks], stored(self.team)
        return team, self.work.identity(), held, self.attempts, len(self.past)

    async def examine(self, seat: EvalContext, contender: Contender) -> None:
        await seat.play(self.team, self._held)

    def _settles(self, attempt: Attempt) -> bool:
        """Say whether it leaves nothing to be gained from another try at its task."""
        return False

    async def _attempts(self, seat: EvalContext, round_: int, *, exploring: bool) -> list[Attempt]:
        """Make this round's, and give them with all those before. A second try always explores."""
        with seat.progress(
            self.attempts * len(self._open.tasks), f"attempts (round {round_})"
        ) as bar:
            for number in range(self.attempts):
                settled = {it.task.key for it in self._made if self._settles(it)}
                tasks = [it for it in self._open.tasks if it.key not in settled]
                bar.skip(len(self._open.tasks) - len(tasks))
                seed = seeded(self.seed, "try", str(round_), str(number)).getrandbits(31)
                work, varies = replace(self._open, tasks=tasks), exploring or number > 0
                self._made += await attempts_of(
                    seat.run, self.team, work, seat.model, seed, exploring=varies
                )
        return self._made
