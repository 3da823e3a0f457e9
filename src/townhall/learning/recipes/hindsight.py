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
from townhall.core.events.teams import Posed, Scored
from townhall.core.model import Message, Request
from townhall.core.prompts import load_prompts
from townhall.core.text import count, name_key, shortened
from townhall.journal import record
from townhall.learning.attempts import Attempt
from townhall.learning.events import Contender
from townhall.learning.examples import Example, Lesson, worded
from townhall.learning.recipe import FEWEST_HELD, EvalContext, Material, Recipe, held_out
from townhall.learning.recipes.teams import OnTasks
from townhall.people.values import is_number, standardise, stated_values
from townhall.studies.team.tasks import Task, read_tasks

_PROMPTS = load_prompts(__package__, "hindsight")
_CONTROL = "the better answers alone"
_ANSWERS, _RATINGS, _REMARKS = ("answer", "reply", "response"), ("rating", "score"), "feedback"

Pair = tuple[Attempt, Attempt]
"""The worst and the best attempt at a task."""


@dataclass(kw_only=True)
class FromScores(OnTasks):
    control: ClassVar[str] = _CONTROL

    async def material(self, seat: EvalContext, round_: int) -> Material:
        return _material(await self._attempts(seat, round_, exploring=True))


@dataclass(kw_only=True)
class FromRatings(Recipe):
    control: ClassVar[str] = _CONTROL

    file: Path
    hold_out: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._rated = read_ratings(self.file)
        pairs = {best.task.id: (worst, best) for worst, best in _pairs(self._rated)}
        if len(pairs) < 2 * FEWEST_HELD:
            raise InputError(
                f"It takes at least {2 * FEWEST_HELD} questions with a worse and a better answer, "
                f"and {self.file} has {len(pairs)}. Rate more answers to the same questions."
            )
        topics = {id_: it.task.fields["topic"] for id_, (_, it) in pairs.items()}
        held = held_out(topics, self.hold_out, self.seed, "question")
        self._held = [pair for id_, pair in pairs.items() if id_ in held]

    def stored(self) -> dict[str, Any]:
        return {
            "data": f"{count(len(self._rated), 'rated answer')} in {self.file.name}",
            "held_out": f"the answers to {count(len(self._held), 'question')}",
            "measure": "How often the model finds a held-out question's best answer likelier than "
            "its worst, token for token, in the trainer. A coin gets 50%.",
        }

    def identity(self) -> object:
        return [it.task.fields for it in self._rated], [best.task.id for _, best in self._held]

    async def material(self, seat: EvalContext, round_: int) -> Material:
        ids = {best.task.id for _, best in self._held}
        return _material([it for it in self._rated if it.task.id not in ids])

    async def examine(self, seat: EvalContext, contender: Contender) -> None:
        assert seat.surprises
        found = await seat.surprises([worded(it.final) for pair in self._held for it in pair])
        losses, events = [loss / tokens for loss, tokens in found], list[Posed | Scored]()
        for at, (worst, best) in enumerate(self._held):
            is_right, task = losses[2 * at + 1] < losses[2 * at], best.task
            chosen = (best if is_right else worst).final.text
            events.append(Posed(task=task.id, text=task.text, expected=best.final.text))
            events.append(Scored(task=task.id, design="", answer=chosen, score=float(is_right)))
        await seat.run.play([record("preferences", events)])


def read_ratings(file: Path) -> list[Attempt]:
    """Read a row for each answer. Those that nobody rated are passed over."""
    rows = _by_question(read_tasks(file, "", repeats=True))
    answer, rating = (_column(file, rows[0], names) for names in (_ANSWERS, _RATINGS))
    rows = [it for it in rows if it.fields[answer] and stated_values([it.fields[rating]])]
    for row in (it for it in rows if not is_number(it.fields[rating])):
        given = shortened(row.fields[rating], 30)
        raise InputError(f"{row.where}: the {rating} {given!r} is not a number. Write one, like 4.")
    cells = [it.fields[rating] for it in rows]
    try:
        scores = list(map(float, standardise(cells, ".")))
    except ValueError:
        raise InputError(f"{file}: the {rating}s mix decimal points and commas. Use one.") from None
    attempts = []
    for row, score in zip(rows, scores, strict=True):
        request = Request(
            messages=(Message("system", ASSISTANT["role"]), Message("user", row.text))
        )
        turn, remark = Example(request, row.fields[answer]), row.fields.get(_REMARKS, "")
        attempts.append(Attempt(row, score, remark, [turn], turn))
    return attempts


def _by_question(rows: Sequence[Task]) -> list[Task]:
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
        replace(it, id=ids[key], fields=it.fields | {"topic": topics.get(key, "")})
        for it in rows
        for key in [name_key(it.text)]
    ]


def _column(file: Path, row: Task, names: Sequence[str]) -> str:
    for name in (it for it in names if it in row.fields):
        return name
    raise InputError(
        f"{file} has no column {names[0]!r}. It needs question, answer and rating, with a row for "
        "each answer, and may have feedback."
    )


def _pairs(attempts: Iterable[Attempt]) -> list[Pair]:
    """An answer that was scored several times has the mean."""
    by_task: dict[str, dict[str, list[Attempt]]] = {}
    for it in (it for it in attempts if it.final.text):
        by_task.setdefault(name_key(it.task.text), {}).setdefault(it.final.text, []).append(it)
    pairs = []
    for answers in by_task.values():
        means = (
            replace(it[0], score=round(fmean(k.score for k in it), 3)) for it in answers.values()
        )
        ranked = sorted(means, key=lambda it: it.score)
        pairs += [(ranked[0], ranked[-1])] * (ranked[0].score < ranked[-1].score)
    return pairs


def _material(attempts: Sequence[Attempt]) -> Material:
    pairs = _pairs(attempts)
    account = (
        f"Among {count(len(attempts), 'attempt')}, {count(len(pairs), 'task')} had a worse and a "
        "better one."
    )
    plain = [best.lesson() for _, best in pairs]
    return Material([_chain(*pair) for pair in pairs], account, plain)


def _chain(worst: Attempt, best: Attempt) -> Lesson:
    poor, good = worst.final.text, best.final
    *earlier, last = good.request.messages
    asked = (*earlier, replace(last, text=last.text + _PROMPTS["poor"]))
    remark = f" {worst.note}" * bool(worst.note)
    told = _PROMPTS["told"].format(worse=worst.score, remark=remark, better=best.score)
    again = (*asked, Message("assistant", poor), Message("user", told))
    return [
        *best.lesson(),
        Example(replace(good.request, messages=asked), poor),
        Example(replace(good.request, messages=again), good.text),
    ]
