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
from townhall.learning.attempts import RecordedAttempt
from townhall.learning.examples import Example, FormattedExample, Lesson, format_example
from townhall.learning.recipe import EvalContext, TrainingData
from townhall.learning.recipes.teams import TeamRecipe
from townhall.teams.members import Assistant, Function

_LEAST_GAIN, _LEAST_SHARE = 1.0, 0.5
"""By how much the loss on the right answer must fall: in nats, and as a share of what it was."""
_WORD = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?|\w+")


@dataclass(kw_only=True)
class ToolUseRecipe(TeamRecipe):
    """Teaches a model the tool calls of its own that led to the right answer."""

    def __post_init__(self) -> None:
        members = self.team.all_members()
        if not any(isinstance(member, Assistant | Function) and member.tools for member in members):
            raise InputError("This team has no `tools` to learn the use of. Give an agent some.")
        super().__post_init__()
        self._helpful: dict[str, Lesson] = {}
        self._weighed = 0

    def _settles(self, attempt: RecordedAttempt) -> bool:
        return bool(_find_proven_calls(attempt))

    async def material(self, context: EvalContext, round_: int) -> TrainingData:
        attempts = await self._attempts(context, round_, exploring=True)
        proven = {
            attempt.task.key: lesson
            for attempt in attempts
            if (lesson := _find_proven_calls(attempt))
        }
        rest = [attempt for attempt in attempts[self._weighed :] if attempt.task.key not in proven]
        if not context.surprises:
            self._helpful |= {
                attempt.task.key: attempt.lesson() for attempt in rest if _is_right(attempt)
            }
        elif not context.run.problem:
            await self._keep_helpful_calls(context, rest)
        self._weighed = len(attempts)
        lessons = self._helpful | proven
        how = "made that answer much likelier" if context.surprises else "came before that answer"
        return TrainingData(
            list(lessons.values()),
            f"In {count(len(attempts), 'attempt')}, a tool gave the right answer to "
            f"{count(len(proven), 'task')}. For {len(lessons) - len(proven):,} more, it {how}.",
        )

    async def _keep_helpful_calls(
        self, context: EvalContext, attempts: Sequence[RecordedAttempt]
    ) -> None:
        """Keep the calls whose results make the right answer much likelier.

        The loss on the answer is compared with its loss before any call, and with the results
        blanked.
        """
        assert context.surprises
        corrected = [
            (attempt, lesson) for attempt in attempts for lesson in _end_with_right_answer(attempt)
        ]
        trials = [
            _isolate_answer(example)
            for _, (first, *_, last) in corrected
            for example in (last, _blank_results(last), replace(last, request=first.request))
        ]
        losses = [loss for loss, _ in await context.surprises(trials)]
        for index, (attempt, lesson) in enumerate(corrected):
            after, *before = losses[3 * index : 3 * index + 3]
            if min(before) - after >= max(_LEAST_GAIN, _LEAST_SHARE * min(before)):
                self._helpful.setdefault(attempt.task.key, _prefer_original(attempt, lesson))


def _is_right(attempt: RecordedAttempt) -> bool:
    return attempt.score == 1 and any(turn.calls for turn in attempt.lesson())


def _find_proven_calls(attempt: RecordedAttempt) -> Lesson:
    """Return the calls up to the first that returned the answer without being passed it."""
    if not attempt.task.answers:
        return attempt.lesson() if _is_right(attempt) else ()
    for *calls, last in _end_with_right_answer(attempt):
        answer = f" {' '.join(_split_words(last.text))} "
        returned = f" {' '.join(_result_words(last))} "
        passed_in = f" {' '.join(_argument_words(calls[-1:]))} "
        if answer in returned and answer not in passed_in:
            known = set(_split_words(attempt.task.text))
            # An earlier call is kept if a later one used its result.
            leading = [
                call
                for following, call in enumerate(calls[:-1], 1)
                if set(_result_words(calls[following]))
                & set(_argument_words(calls[following:])) - known
            ]
            return _prefer_original(attempt, [*leading, calls[-1], last])
    return ()


def _prefer_original(attempt: RecordedAttempt, corrected: Lesson) -> Lesson:
    """Return the attempt as it was if it was right and needed no cut, or else `corrected`."""
    is_whole = (
        attempt.score == 1 and sum(bool(turn.calls) for turn in attempt.turns) == len(corrected) - 1
    )
    return attempt.lesson() if is_whole else corrected


def _split_words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _result_words(turn: Example) -> list[str]:
    return _split_words(" ".join(turn.request.messages[-1].results))


def _argument_words(turns: Sequence[Example]) -> list[str]:
    arguments = [call.arguments for turn in turns for call in turn.calls]
    return _split_words(json.dumps(arguments, ensure_ascii=False))


def _end_with_right_answer(attempt: RecordedAttempt) -> Iterator[Lesson]:
    """For each tool result, yield the calls up to it followed by the task's right answer."""
    if not attempt.task.answers:
        return
    calls: list[Example] = []
    for turn in attempt.lesson():
        if calls and turn.request.messages[-1].results:
            answer = attempt.task.answers[0].rpartition("####")[2].strip()
            yield [*calls, Example(turn.request, answer)]
        calls = [*calls, turn] if turn.calls else []


def _blank_results(example: Example) -> Example:
    messages = (
        replace(message, text="…", results=("…",)) if message.results else message
        for message in example.request.messages
    )
    return replace(example, request=replace(example.request, messages=tuple(messages)))


def _isolate_answer(example: Example) -> FormattedExample:
    """Leave the JSON around the answer out of the loss, for any result makes that likelier."""
    whole = format_example(example)
    opening, _, rest = whole.reply.partition(': "')
    return replace(whole, lead=f'{opening}: "', reply=rest[:-2], stop='"}')
