"""Chain of Hindsight: learn from a worse attempt, what was said of it, and a better one.

The paper asks for "a good answer" once the model is tuned. Here the plain request stands for that
and only the poor answer is asked for by name, so a study needs no change to get the benefit.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from townhall.agents.assistant import PROMPTS as ASSISTANT
from townhall.core.errors import InputError
from townhall.core.events.teams import Scored, TaskDefined
from townhall.core.model import Message, Request
from townhall.core.prompts import load_prompts
from townhall.core.text import count, name_key, shortened
from townhall.journal import record
from townhall.learning.attempts import RecordedAttempt
from townhall.learning.events import Contender
from townhall.learning.examples import Example, Lesson, format_example
from townhall.learning.recipe import FEWEST_HELD, EvalContext, Recipe, TrainingData, choose_held_out
from townhall.learning.recipes.teams import TeamRecipe
from townhall.people.values import is_number, standardise, stated_values
from townhall.studies.team.tasks import Task, read_tasks

_PROMPTS = load_prompts(__package__, "hindsight")
_CONTROL = "the better answers alone"
_ANSWER_COLUMNS = ("answer", "reply", "response")
_RATING_COLUMNS = ("rating", "score")

Pair = tuple[RecordedAttempt, RecordedAttempt]
"""The worst and the best attempt at a task."""


@dataclass(kw_only=True)
class FromScores(TeamRecipe):
    """Chain of Hindsight on a team's own attempts, ranked by the team's scorer."""

    control: ClassVar[str] = _CONTROL

    async def material(self, context: EvalContext, round_: int) -> TrainingData:
        return _build_material(await self._attempts(context, round_, exploring=True))


@dataclass(kw_only=True)
class FromRatings(Recipe):
    """Chain of Hindsight on a file of answers that people have rated."""

    control: ClassVar[str] = _CONTROL

    file: Path
    hold_out: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._rated = read_ratings(self.file)
        pairs = {best.task.id: (worst, best) for worst, best in _pair_worst_and_best(self._rated)}
        if len(pairs) < 2 * FEWEST_HELD:
            raise InputError(
                f"It takes at least {2 * FEWEST_HELD} questions with a worse and a better answer, "
                f"and {self.file} has {len(pairs)}. Rate more answers to the same questions."
            )
        topics = {id_: best.task.fields["topic"] for id_, (_, best) in pairs.items()}
        held = choose_held_out(topics, self.hold_out, self.seed, "question")
        self._held = [pair for id_, pair in pairs.items() if id_ in held]

    def stored(self) -> dict[str, Any]:
        return {
            "data": f"{count(len(self._rated), 'rated answer')} in {self.file.name}",
            "held_out": f"the answers to {count(len(self._held), 'question')}",
            "measure": "How often the model finds a held-out question's best answer likelier than "
            "its worst, token for token, in the trainer. A coin gets 50%.",
        }

    def identity(self) -> object:
        return [attempt.task.fields for attempt in self._rated], [
            best.task.id for _, best in self._held
        ]

    async def material(self, context: EvalContext, round_: int) -> TrainingData:
        ids = {best.task.id for _, best in self._held}
        return _build_material([attempt for attempt in self._rated if attempt.task.id not in ids])

    async def examine(self, context: EvalContext, contender: Contender) -> None:
        assert context.surprises
        totals = await context.surprises(
            [format_example(attempt.final) for pair in self._held for attempt in pair]
        )
        losses = [loss / tokens for loss, tokens in totals]
        events: list[TaskDefined | Scored] = []
        for index, (worst, best) in enumerate(self._held):
            worst_loss, best_loss = losses[2 * index : 2 * index + 2]
            is_right = best_loss < worst_loss
            task = best.task
            chosen = (best if is_right else worst).final.text
            events.append(TaskDefined(task=task.id, text=task.text, expected=best.final.text))
            events.append(Scored(task=task.id, design="", answer=chosen, score=float(is_right)))
        await context.run.play([record("preferences", events)])


def read_ratings(file: Path) -> list[RecordedAttempt]:
    """Read a table with a row for each answer as attempts. Unrated answers are skipped."""
    rows = _unify_questions(read_tasks(file, "", repeats=True))
    answer = _find_column(file, rows[0], _ANSWER_COLUMNS)
    rating = _find_column(file, rows[0], _RATING_COLUMNS)
    rows = [row for row in rows if row.fields[answer] and stated_values([row.fields[rating]])]
    for row in rows:
        if not is_number(row.fields[rating]):
            cell = shortened(row.fields[rating], 30)
            raise InputError(
                f"{row.where}: the {rating} {cell!r} is not a number. Write one, like 4."
            )
    cells = [row.fields[rating] for row in rows]
    try:
        scores = list(map(float, standardise(cells, ".")))
    except ValueError:
        raise InputError(f"{file}: the {rating}s mix decimal points and commas. Use one.") from None
    attempts = []
    for row, score in zip(rows, scores, strict=True):
        request = Request(
            messages=(Message("system", ASSISTANT["role"]), Message("user", row.text))
        )
        turn = Example(request, row.fields[answer])
        remark = row.fields.get("feedback", "")
        attempts.append(RecordedAttempt(row, score, remark, [turn], turn))
    return attempts


def _unify_questions(rows: Sequence[Task]) -> list[Task]:
    """Give all the rows of a question one id and one topic, which any of them may state."""
    ids, topics = dict[str, str](), dict[str, str]()
    for row in rows:
        key, topic = name_key(row.text), row.fields.get("topic", "")
        ids.setdefault(key, row.id)
        if topic and name_key(topics.setdefault(key, topic)) != name_key(topic):
            raise InputError(
                f"{row.where}: this question's topic was {topics[key]!r}. Give it one."
            )
    if len(set(ids.values())) < len(ids):  # They number something other than questions.
        ids = {key: str(number) for number, key in enumerate(ids, 1)}
    return [
        replace(row, id=ids[key], fields=row.fields | {"topic": topics.get(key, "")})
        for row in rows
        for key in [name_key(row.text)]
    ]


def _find_column(file: Path, row: Task, names: Sequence[str]) -> str:
    for name in names:
        if name in row.fields:
            return name
    raise InputError(
        f"{file} has no column {names[0]!r}. It needs question, answer and rating, with a row for "
        "each answer, and may have feedback."
    )


def _pair_worst_and_best(attempts: Iterable[RecordedAttempt]) -> list[Pair]:
    """Return each task's worst and best answer, if their scores differ.

    An answer that was scored several times gets its mean score.
    """
    by_task: dict[str, dict[str, list[RecordedAttempt]]] = {}
    for attempt in attempts:
        if attempt.final.text:
            answers = by_task.setdefault(name_key(attempt.task.text), {})
            answers.setdefault(attempt.final.text, []).append(attempt)
    pairs = []
    for answers in by_task.values():
        means = (
            replace(same[0], score=round(fmean(attempt.score for attempt in same), 3))
            for same in answers.values()
        )
        ranked = sorted(means, key=lambda attempt: attempt.score)
        if ranked[0].score < ranked[-1].score:
            pairs.append((ranked[0], ranked[-1]))
    return pairs


def _build_material(attempts: Sequence[RecordedAttempt]) -> TrainingData:
    pairs = _pair_worst_and_best(attempts)
    account = (
        f"Among {count(len(attempts), 'attempt')}, {count(len(pairs), 'task')} had a worse and a "
        "better one."
    )
    plain = [best.lesson() for _, best in pairs]
    return TrainingData([_build_chain(*pair) for pair in pairs], account, plain)


def _build_chain(worst: RecordedAttempt, best: RecordedAttempt) -> Lesson:
    """Teach the best answer, the poor one on request, and the best again after feedback."""
    poor, good = worst.final.text, best.final
    *earlier, last = good.request.messages
    asked = (*earlier, replace(last, text=last.text + _PROMPTS["poor"]))
    remark = f" {worst.note}" if worst.note else ""
    told = _PROMPTS["told"].format(worse=worst.score, remark=remark, better=best.score)
    again = (*asked, Message("assistant", poor), Message("user", told))
    return [
        *best.lesson(),
        Example(replace(good.request, messages=asked), poor),
        Example(replace(good.request, messages=again), good.text),
    ]
