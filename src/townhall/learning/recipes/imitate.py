"""Learn from another model's attempts, where they earned the full score."""

from dataclasses import dataclass

from townhall.core.text import count
from townhall.learning.attempts import RecordedAttempt
from townhall.learning.recipe import EvalContext, TrainingData
from townhall.learning.recipes.teams import TeamRecipe


@dataclass(kw_only=True)
class Imitate(TeamRecipe):
    """Teaches a model to copy a teacher's successful attempts."""

    def _settles(self, attempt: RecordedAttempt) -> bool:
        return attempt.score == 1

    async def material(self, context: EvalContext, round_: int) -> TrainingData:
        attempts = await self._attempts(context, round_, exploring=False)
        right = {attempt.task.key: attempt for attempt in attempts if self._settles(attempt)}
        account = (
            f"The teacher made {count(len(attempts), 'attempt')}, and got "
            f"{count(len(right), 'task')} right."
        )
        return TrainingData([attempt.lesson() for attempt in right.values()], account)
