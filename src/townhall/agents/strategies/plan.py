"""Break a task into steps, do side by side those that can be, and plan anew when one fails."""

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
from townhall.core.parallel import side_by_side
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped, count, one_line

_PROMPTS = load_prompts(__package__, "plan")


class _Step(BaseModel):
    do: str
    needs: list[int]


class Plan(Strategy):
    use: str = "plan"
    max_steps: Annotated[int, Field(ge=1, le=50)] = 5
    replans: Annotated[int, Field(ge=0, le=20)] = 1

    async def run(self, scope: Scope, turn: Turn) -> str:
        trace, done, failed = Trace(), dict[int, str](), dict[int, str]()
        for number in range(1, self.replans + 2):
            steps = await self._draft(scope / f"plan {number}", turn, _told(done, failed))
            failed = await _carry_out(scope / f"plan {number}", turn, steps, trace, done, failed)
            if not failed:
                break
        answer = await turn.for_ending().answer(
            scope / "answer", _told(done, failed) + _PROMPTS["short" if failed else "end"]
        )
        if isinstance(answer, Say) and answer.to:
            answer.findings = _told(done, failed).strip()
        needed = {at for it in trace.steps if it.state != "dropped" for at in it.after}
        trace.add("Answer", answer, *sorted((done | failed).keys() - needed), state="chosen")
        summary = f"did {count(len(done), 'step')}, in {count(number, 'plan')}"
        trace.record(scope, turn, self, summary + ", and a step failed" * bool(failed))
        return answer

    async def _draft(self, scope: Scope, turn: Turn, so_far: str) -> Sequence[_Step]:
        listed = Field(min_length=1, max_length=self.max_steps)
        form = create_model("Plan", steps=(list[_Step], listed))
        tools = "".join(f"\n- {it.name}: {it.description}" for it in turn.tools)
        cue = so_far + _PROMPTS["again" if so_far else "draft"].format(most=self.max_steps)
        cue += (tools and _PROMPTS["tools"].format(tools=tools)) + _PROMPTS["form"]
        try:
            plan: Any = await turn.fill(scope, cue, form, 100 * self.max_steps)
        except Unanswered:
            return []
        return list(plan.steps)


async def _carry_out(
    scope: Scope,
    turn: Turn,
    steps: Sequence[_Step],
    trace: Trace,
    done: dict[int, str],
    mending: Mapping[int, str],
) -> dict[int, str]:
    """Add what works to `done`, and give what fails. Both go by position in the trace."""
    earlier, first = dict(done), len(trace.steps)
    for at, step in enumerate(steps):
        # A step can only need earlier ones, so a plan has no cycle.
        needs = sorted({first + it - 1 for it in step.needs if 1 <= it <= at})
        trace.add(f"Step {first + at + 1}", one_line(step.do), *(needs or mending), state="dropped")
    waiting, failed = list(range(first, len(trace.steps))), dict[int, str]()

    async def do(at: int, scope: Scope) -> tuple[bool, str]:
        known = earlier | {it: done[it] for it in trace.steps[at].after if it in done}
        return await _do(scope, turn, _told(known, {}), trace.steps[at].text)

    def is_ready(at: int) -> bool:
        return all(it in done or it < first for it in trace.steps[at].after)

    while not failed and (ready := list(filter(is_ready, waiting))):
        parts = {f"step {at - first + 1}": functools.partial(do, at) for at in ready}
        outcomes = await side_by_side(scope, parts, in_turn=turn.in_turn)
        for at, (worked, result) in zip(ready, outcomes, strict=True):
            text = f"{trace.steps[at].text}\n→ {clipped(result, 1500)}"
            (done if worked else failed)[at] = text
            trace.steps[at] = replace(
                trace.steps[at], text=text, state="plain" if worked else "failed"
            )
            waiting.remove(at)
    return failed


async def _do(scope: Scope, turn: Turn, known: str, step: str) -> tuple[bool, str]:
    """A step fails if the agent says so, says nothing, or its last call did."""
    seen: list[Event] = []
    # Given the step in one message with the task, a small model does the whole task.
    begun = turn.after("", _PROMPTS["ready"]).for_step(_PROMPTS["only"].format(step=step))
    try:
        said = await begun.answer(
            scope.watched(seen.append), known + _PROMPTS["do"].format(step=step)
        )
    except Unanswered as silence:
        return False, str(silence)
    calls = [it for it in seen if isinstance(it, Used)]
    if calls and calls[-1].outcome != "ok":
        return False, calls[-1].result
    return _PROMPTS["failed"] not in said, said


def _told(done: Mapping[int, str], failed: Mapping[int, str]) -> str:
    lines = [_PROMPTS["did"].format(text=it) for it in done.values()]
    return "".join(lines + [_PROMPTS["could_not"].format(text=it) for it in failed.values()])
