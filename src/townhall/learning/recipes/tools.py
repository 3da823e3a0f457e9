"""Learn to use tools from one's own attempts, as in TALM and Toolformer.

A small model is often right by luck, or goes on calling when it has the answer. So where a task
states its answer, an attempt is cut to the calls that gave it, or that make it much likelier.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from townhall.core.errors import InputError
from townhall.core.text import count
from townhall.learning.attempts import Attempt
from townhall.learning.examples import Example, Lesson, Worded, worded
from townhall.learning.recipe import EvalContext, Material
from townhall.learning.recipes.teams import OnTasks

_LEAST_GAIN, _LEAST_SHARE = 1.0, 0.5
"""By how much the loss on the right answer must fall: in nats, and as a share of what it was."""
_WORD = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?|\w+")


@dataclass(kw_only=True)
class Tools(OnTasks):
    def __post_init__(self) -> None:
        if not any(getattr(it, "tools", ()) for it in self.team.all_members()):
            raise InputError("This team has no `tools` to learn the use of. Give an agent some.")
        super().__post_init__()
        self._helpful: dict[str, Lesson] = {}
        self._weighed = 0

    def _settles(self, attempt: Attempt) -> bool:
        return bool(_proven(attempt))

    async def material(self, seat: EvalContext, round_: int) -> Material:
        made = await self._attempts(seat, round_, exploring=True)
        proven = {it.task.key: lesson for it in made if (lesson := _proven(it))}
        rest = [it for it in made[self._weighed :] if it.task.key not in proven]
        if not seat.surprises:
            self._helpful |= {it.task.key: it.lesson() for it in rest if _is_right(it)}
        elif not seat.run.problem:
            await self._weigh(seat, rest)
        self._weighed, lessons = len(made), self._helpful | proven
        how = "made that answer much likelier" if seat.surprises else "came before that answer"
        return Material(
            list(lessons.values()),
            f"In {count(len(made), 'attempt')}, a tool gave the right answer to "
            f"{count(len(proven), 'task')}. For {len(lessons) - len(proven):,} more, it {how}.",
        )

    async def _weigh(self, seat: EvalContext, attempts: Sequence[Attempt]) -> None:
        """Compare the loss after the results with that before any call, and with no results."""
        assert seat.surprises
        mended = [(it, lesson) for it in attempts for lesson in _mended(it)]
        trials = [
            _answer_alone(example)
            for _, (first, *_, last) in mended
            for example in (last, _blanked(last), replace(last, request=first.request))
        ]
        losses = [loss for loss, _ in await seat.surprises(trials)]
        for at, (attempt, lesson) in enumerate(mended):
            after, *before = losses[3 * at : 3 * at + 3]
            if min(before) - after >= max(_LEAST_GAIN, _LEAST_SHARE * min(before)):
                self._helpful.setdefault(attempt.task.key, _in_own_words(attempt, lesson))


def _is_right(attempt: Attempt) -> bool:
    return attempt.score == 1 and any(it.calls for it in attempt.lesson())


def _proven(attempt: Attempt) -> Lesson:
    """Give the calls up to the first that gave the answer without being told it, if any did."""
    if not attempt.task.answers:
        return attempt.lesson() if _is_right(attempt) else ()
    for *calls, last in _mended(attempt):
        answer = f" {' '.join(_words(last.text))} "
        given, told = (f" {' '.join(it)} " for it in (_results(last), _arguments(calls[-1:])))
        if answer in given and answer not in told:
            known = set(_words(attempt.task.text))
            leading = [
                it
                for at, it in enumerate(calls[:-1], 1)
                if set(_results(calls[at])) & set(_arguments(calls[at:])) - known
            ]
            return _in_own_words(attempt, [*leading, calls[-1], last])
    return ()


def _in_own_words(attempt: Attempt, mended: Lesson) -> Lesson:
    """An attempt that was right, and needed no cutting, is taught as it was."""
    is_whole = attempt.score == 1 and sum(bool(it.calls) for it in attempt.turns) == len(mended) - 1
    return attempt.lesson() if is_whole else mended


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _results(turn: Example) -> list[str]:
    return _words(" ".join(turn.request.messages[-1].results))


def _arguments(turns: Sequence[Example]) -> list[str]:
    given = [it.arguments for turn in turns for it in turn.calls]
    return _words(json.dumps(given, ensure_ascii=False))


def _mended(attempt: Attempt) -> Iterator[Lesson]:
    """Give its calls with the right answer after them, if the task has one."""
    calls: list[Example] = []
    for turn in attempt.lesson() if attempt.task.answers else ():
        if calls and turn.request.messages[-1].results:
            answer = attempt.task.answers[0].rpartition("####")[2].strip()
            yield [*calls, Example(turn.request, answer)]
        calls = [*calls, turn] if turn.calls else []


def _blanked(example: Example) -> Example:
    messages = (
        replace(it, text="…", results=("…",)) if it.results else it
        for it in example.request.messages
    )
    return replace(example, request=replace(example.request, messages=tuple(messages)))


def _answer_alone(example: Example) -> Worded:
    """Leave the JSON around the answer out of the loss, for any result makes that likelier."""
    whole = worded(example)
    opening, _, rest = whole.reply.partition(': "')
    return replace(whole, lead=f'{opening}: "', reply=rest[:-2], stop='"}')
