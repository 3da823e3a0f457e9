"""Break a task into steps, run independent ones concurrently, and plan again if one fails."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model

from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.agent import Say
from townhall.core.errors import Unanswered
from townhall.core.events.base import Event
from townhall.core.events.teams import Used
from townhall.core.parallel import run_concurrently
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clip_middle, count, one_line

_PROMPTS = load_prompts(__package__, "plan")


class _Step(BaseModel):
    do: str
    needs: list[int]


class PlanAndExecute(Strategy):
    """List the steps of the task and what each needs, carry them out, and then answer."""

    use: str = "plan"
    """The name of the strategy."""
    max_steps: Annotated[int, Field(ge=1, le=50)] = 5
    """The most steps in a plan."""
    replans: Annotated[int, Field(ge=0, le=20)] = 1
    """How many times a new plan may be made after a step fails."""

    async def run(self, scope: Scope, turn: Turn) -> str:
        trace, done, failed = Trace(), dict[int, str](), dict[int, str]()
        for number in range(1, self.replans + 2):
            steps = await self._draft_steps(
                scope / f"plan {number}", turn, _format_progress(done, failed)
            )
            failed = await _run_steps(scope / f"plan {number}", turn, steps, trace, done, failed)
            if not failed:
                break
        answer = await turn.for_ending().answer(
            scope / "answer",
            _format_progress(done, failed) + _PROMPTS["short" if failed else "end"],
        )
        if isinstance(answer, Say) and answer.to:
            answer.findings = _format_progress(done, failed).strip()
        needed = {index for step in trace.steps if step.state != "dropped" for index in step.after}
        trace.add("Answer", answer, *sorted((done | failed).keys() - needed), state="chosen")
        summary = f"did {count(len(done), 'step')}, in {count(number, 'plan')}"
        trace.record(scope, turn, self, f"{summary}, and a step failed" if failed else summary)
        return answer

    async def _draft_steps(self, scope: Scope, turn: Turn, so_far: str) -> Sequence[_Step]:
        listed = Field(min_length=1, max_length=self.max_steps)
        reply_type = create_model("Plan", steps=(list[_Step], listed))
        tools = "".join(f"\n- {tool.name}: {tool.description}" for tool in turn.tools)
        cue = so_far + _PROMPTS["again" if so_far else "draft"].format(most=self.max_steps)
        if tools:
            cue += _PROMPTS["tools"].format(tools=tools)
        cue += _PROMPTS["form"]
        try:
            plan: Any = await turn.fill(scope, cue, reply_type, 100 * self.max_steps)
        except Unanswered:
            return []
        return list(plan.steps)


async def _run_steps(
    scope: Scope,
    turn: Turn,
    steps: Sequence[_Step],
    trace: Trace,
    done: dict[int, str],
    failed_before: Mapping[int, str],
) -> dict[int, str]:
    """Run the steps, add those that work to `done`, and return those that fail.

    Both map a step's index in the trace to its text and result.
    """
    earlier, first = dict(done), len(trace.steps)
    for index, step in enumerate(steps):
        # A step can only need earlier ones, so a plan has no cycle.
        needs = sorted({first + number - 1 for number in step.needs if 1 <= number <= index})
        trace.add(
            f"Step {first + index + 1}",
            one_line(step.do),
            *(needs or failed_before),
            state="dropped",
        )
    waiting, failed = list(range(first, len(trace.steps))), dict[int, str]()

    async def run_one(index: int, scope: Scope) -> tuple[bool, str]:
        known = earlier | {
            needed: done[needed] for needed in trace.steps[index].after if needed in done
        }
        return await _run_step(scope, turn, _format_progress(known, {}), trace.steps[index].text)

    def is_ready(index: int) -> bool:
        return all(needed in done or needed < first for needed in trace.steps[index].after)

    while not failed and (ready := list(filter(is_ready, waiting))):
        parts = {f"step {index - first + 1}": functools.partial(run_one, index) for index in ready}
        outcomes = await run_concurrently(scope, parts, in_turn=turn.in_turn)
        for index, (worked, result) in zip(ready, outcomes, strict=True):
            text = f"{trace.steps[index].text}\n→ {clip_middle(result, 1500)}"
            (done if worked else failed)[index] = text
            trace.steps[index] = replace(
                trace.steps[index], text=text, state="plain" if worked else "failed"
            )
            waiting.remove(index)
    return failed


async def _run_step(scope: Scope, turn: Turn, known: str, step: str) -> tuple[bool, str]:
    """Return whether a step worked, and its result.

    It fails if the agent says so, if the agent says nothing, or if its last tool call failed.
    """
    events: list[Event] = []
    # Given the step in one message with the task, a small model does the whole task.
    begun = turn.after("", _PROMPTS["ready"]).for_step(_PROMPTS["only"].format(step=step))
    try:
        said = await begun.answer(
            scope.watched(events.append), known + _PROMPTS["do"].format(step=step)
        )
    except Unanswered as error:
        return False, str(error)
    calls = [event for event in events if isinstance(event, Used)]
    if calls and calls[-1].outcome != "ok":
        return False, calls[-1].result
    return _PROMPTS["failed"] not in said, said


def _format_progress(done: Mapping[int, str], failed: Mapping[int, str]) -> str:
    lines = [_PROMPTS["did"].format(text=text) for text in done.values()]
    return "".join(lines + [_PROMPTS["could_not"].format(text=text) for text in failed.values()])
