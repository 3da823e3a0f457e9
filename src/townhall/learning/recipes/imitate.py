"""Learn from another model's attempts, where they earned the full score."""

from dataclasses import dataclass

from townhall.core.text import count
from townhall.learning.attempts import Attempt
from townhall.learning.recipe import EvalContext, Material
from townhall.learning.recipes.teams import OnTasks


@dataclass(kw_only=True)
class Imitate(OnTasks):
    def _settles(self, attempt: Attempt) -> bool:
        return attempt.score == 1

    async def material(self, seat: EvalContext, round_: int) -> Material:
        made = await self._attempts(seat, round_, exploring=False)
        right = {it.task.key: it for it in made if self._settles(it)}
        account = (
            f"The teacher made {count(len(made), 'attempt')}, and got "
            f"{count(len(right), 'task')} right."
        )
        return Material([it.lesson() for it in right.values()], account)
