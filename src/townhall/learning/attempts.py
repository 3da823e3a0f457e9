"""A team's attempts at its tasks, with the calls to the model that each was made of."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from townhall.core.events.teams import Began, Scored, Used
from townhall.core.model import Choice, Model, Path, Reply, Request, Result, altered
from townhall.core.text import digest
from townhall.journal import Run
from townhall.learning.examples import Example
from townhall.models.layers import Asked, Layer, Send
from townhall.studies import Team
from townhall.studies.team.study import Work
from townhall.studies.team.tasks import Task

_VARIED = 0.8


@dataclass(frozen=True)
class Attempt:
    task: Task
    score: float
    note: str
    turns: Sequence[Example]
    """In order, without the replies that were rejected."""
    final: Example
    """The turn that gave the answer."""
    failed: frozenset[int] = frozenset()
    """The positions of the turns with a call that came to nothing."""

    def lesson(self) -> list[Example]:
        """Teach no call that failed, and the next words in the place of a call made again."""
        taught, is_stuck = list[Example](), False
        for at, turn in enumerate(self.turns):
            last = next((it.calls for it in turn.request.messages[::-1] if it.calls), ())
            if is_stuck or at in self.failed:
                is_stuck = is_stuck and bool(turn.calls)
            elif turn.calls and turn.request.messages[-1].results and turn.calls == last:
                words = next((it.text for it in self.turns[at:] if not it.calls), None)
                taught += [Example(turn.request, words)] if words else []
                is_stuck = True
            else:
                taught.append(turn)
        return taught


class _Tap(Layer):
    """Goes outside the journal, so it hears of replayed calls too."""

    def __init__(self, inner: Model, *, exploring: bool) -> None:
        super().__init__(inner)
        self._exploring = exploring
        self.heard: dict[str, dict[Path, Example]] = {}
        """By the task's key, and the call's path without its attempt."""

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        if not isinstance(request, Request) or request.path[0] != "task":
            return await send(request)
        least = _VARIED * self._exploring
        result = await send(altered(request, temperature=max(request.temperature, least)))
        turns = self.heard.setdefault(request.path[1], {})
        place = tuple(it for it in request.path if not re.fullmatch(r"attempt \d+", it))
        # A reply that was asked for again is taught as the answer to the first request.
        first = turns[place].request if place in turns else request
        if isinstance(result, Reply):
            turns[place] = Example(first, result.text, result.calls)
        elif isinstance(result, Choice) and result.probabilities:
            turns[place] = Example(first, shares=result.probabilities)
        return result


async def attempts_of(
    run: Run, team: Team, work: Work, model: Model, seed: int, *, exploring: bool = False
) -> list[Attempt]:
    """Play the tasks, or replay them. A model that is `exploring` varies its replies."""
    tap = _Tap(model, exploring=exploring)
    with run.section(tap, seed, again=True):
        await team.play(run, work)
        events: list[Used | Scored | Began] = run.events(Used, Scored, Began)
    tasks, found, used = {it.id: it for it in work.tasks}, list[Attempt](), list[Used]()
    for it in events:
        if isinstance(it, Began):
            used = []
        elif isinstance(it, Used):
            used.append(it)
        elif it.score is not None and (heard := tap.heard.get(tasks[it.task].key)):
            turns, final = _in_order(heard), _final(heard, it.answer)
            found.append(
                Attempt(tasks[it.task], it.score, it.note, turns, final, _failed(turns, used))
            )
    return found


def _in_order(turns: dict[Path, Example]) -> list[Example]:
    """Each agent's stay together, from its shortest conversation to its longest.

    Calls made side by side come back in any order, so that is not the one to go by.
    """

    def place(path: Path) -> tuple[object, ...]:
        messages = turns[path].request.messages
        return messages[0].text if messages[0].role == "system" else "", len(messages), path

    return [turns[path] for path in sorted(turns, key=place)]


def _final(turns: dict[Path, Example], answer: str) -> Example:
    """Give the last turn that holds the answer, or else the last in words."""

    def fit(path: Path) -> tuple[object, ...]:
        text, rounds = turns[path].text, re.findall(r"(?:round|step) (\d+)", " ".join(path))
        return bool(text) and answer in text, bool(text), [*map(int, rounds)], path

    return turns[max(turns, key=fit)]


def _failed(turns: Sequence[Example], used: Sequence[Used]) -> frozenset[int]:
    """The same call may fail once and then succeed."""
    outcomes = defaultdict(list)
    for it in reversed(used):
        outcomes[digest(it.tool, it.arguments)].append(it.outcome)
    return frozenset(
        at
        for at, turn in enumerate(turns)
        for call in turn.calls
        if (left := outcomes[digest(call.tool, call.arguments)]) and left.pop() != "ok"
    )
