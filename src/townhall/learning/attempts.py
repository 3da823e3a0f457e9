"""Record a team's attempts at its tasks, with the model calls that each was made of."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from townhall.core.events.teams import Scored, TaskStarted, Used
from townhall.core.model import Choice, Model, Path, Reply, Request, Result, copy_with
from townhall.core.text import digest
from townhall.journal import Run
from townhall.learning.examples import Example
from townhall.models.layers import Asked, Layer, Send
from townhall.studies import Team
from townhall.studies.team.study import Work
from townhall.studies.team.tasks import Task

_EXPLORING_TEMPERATURE = 0.8


@dataclass(frozen=True)
class RecordedAttempt:
    """One scored try at a task."""

    task: Task
    score: float
    note: str
    """What the scorer or the rater said of the answer."""
    turns: Sequence[Example]
    """The calls to the model in order, without the replies that were rejected."""
    final: Example
    """The turn that gave the answer."""
    failed: frozenset[int] = frozenset()
    """The positions of the turns with a tool call that failed."""

    def lesson(self) -> list[Example]:
        """Return the turns that are worth teaching.

        Failed tool calls are left out. Where the model repeated a call, it is taught its next reply
        in words instead.
        """
        taught: list[Example] = []
        is_stuck = False
        for position, turn in enumerate(self.turns):
            previous_calls = next(
                (message.calls for message in turn.request.messages[::-1] if message.calls), ()
            )
            if is_stuck or position in self.failed:
                is_stuck = is_stuck and bool(turn.calls)
            elif turn.calls and turn.request.messages[-1].results and turn.calls == previous_calls:
                words = next(
                    (later.text for later in self.turns[position:] if not later.calls), None
                )
                if words:
                    taught.append(Example(turn.request, words))
                is_stuck = True
            else:
                taught.append(turn)
        return taught


class _TurnRecorder(Layer):
    """A model wrapper that keeps each call of a task as an example.

    It wraps the journal, so it sees replayed calls too.
    """

    def __init__(self, inner: Model, *, exploring: bool) -> None:
        super().__init__(inner)
        self._exploring = exploring
        self.turns_by_task: dict[str, dict[Path, Example]] = {}
        """Each task's turns, by the path of the call without its `attempt N` step."""

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        if not isinstance(request, Request) or request.path[0] != "task":
            return await send(request)
        least = _EXPLORING_TEMPERATURE if self._exploring else 0.0
        result = await send(copy_with(request, temperature=max(request.temperature, least)))
        turns = self.turns_by_task.setdefault(request.path[1], {})
        place = tuple(step for step in request.path if not re.fullmatch(r"attempt \d+", step))
        # A reply that was asked for again is taught as the answer to the first request.
        first = turns[place].request if place in turns else request
        if isinstance(result, Reply):
            turns[place] = Example(first, result.text, result.calls)
        elif isinstance(result, Choice) and result.probabilities:
            turns[place] = Example(first, shares=result.probabilities)
        return result


async def collect_attempts(
    run: Run, team: Team, work: Work, model: Model, seed: int, *, exploring: bool = False
) -> list[RecordedAttempt]:
    """Run or replay the tasks, and return the scored attempts.

    With `exploring`, the temperature is raised so that attempts differ.
    """
    recorder = _TurnRecorder(model, exploring=exploring)
    with run.section(recorder, seed, again=True):
        await team.play(run, work)
        events: list[Used | Scored | TaskStarted] = run.events(Used, Scored, TaskStarted)
    tasks = {task.id: task for task in work.tasks}
    attempts: list[RecordedAttempt] = []
    tool_uses: list[Used] = []
    for event in events:
        if isinstance(event, TaskStarted):
            tool_uses = []
        elif isinstance(event, Used):
            tool_uses.append(event)
        elif event.score is not None and (
            recorded := recorder.turns_by_task.get(tasks[event.task].key)
        ):
            turns, final = _sort_turns(recorded), _find_final_turn(recorded, event.answer)
            attempts.append(
                RecordedAttempt(
                    tasks[event.task],
                    event.score,
                    event.note,
                    turns,
                    final,
                    _find_failed_turns(turns, tool_uses),
                )
            )
    return attempts


def _sort_turns(turns: dict[Path, Example]) -> list[Example]:
    """Group the turns by agent, and sort each agent's by the length of the conversation.

    Concurrent calls finish in any order, so the order of arrival cannot be used.
    """

    def order(path: Path) -> tuple[object, ...]:
        messages = turns[path].request.messages
        return messages[0].text if messages[0].role == "system" else "", len(messages), path

    return [turns[path] for path in sorted(turns, key=order)]


def _find_final_turn(turns: dict[Path, Example], answer: str) -> Example:
    """Return the last turn that holds the answer, or else the last one that has any text."""

    def rank(path: Path) -> tuple[object, ...]:
        text = turns[path].text
        rounds = re.findall(r"(?:round|step) (\d+)", " ".join(path))
        return bool(text) and answer in text, bool(text), [*map(int, rounds)], path

    return turns[max(turns, key=rank)]


def _find_failed_turns(turns: Sequence[Example], used: Sequence[Used]) -> frozenset[int]:
    """Return the positions of the turns with a failed tool call.

    Outcomes are matched to calls in order, since the same call may fail once and then succeed.
    """
    outcomes = defaultdict(list)
    for use in reversed(used):
        outcomes[digest(use.tool, use.arguments)].append(use.outcome)
    return frozenset(
        position
        for position, turn in enumerate(turns)
        for call in turn.calls
        if (left := outcomes[digest(call.tool, call.arguments)]) and left.pop() != "ok"
    )
