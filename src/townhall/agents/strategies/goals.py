"""Work towards goals until each is shown to be met, or nothing more is gained."""

import re
import textwrap
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.errors import Unanswered
from townhall.core.events.base import Event
from townhall.core.events.lines import describe_call
from townhall.core.events.teams import Used
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clip_middle, count, one_line, shortened
from townhall.tools.task_state import get_task_state

_PROMPTS = load_prompts(__package__, "goals")
_ITEM = r"^({indent})(?:[-*•]|\d+[.)])[ \t]+(?!\W{{0,3}}check\W{{0,2}}:)"
_CHECK = re.compile(
    r"(?:^[ \t]*[-*•] )?\*{0,2}\bcheck\*{0,2}:\*{0,2}\s*"
    r"(?:```\w*\n((?s:.+?))```|`([^`]+)`\.?|(assert .+))",
    re.IGNORECASE | re.MULTILINE,
)
""""Check:" and then code, in a fence, in backticks or as a bare `assert`."""
_PYTHON = re.compile(r"(assert|import|from) ")
_FILE = re.compile(
    r"(?<![\w/.:-])\w[\w/-]*\."
    r"(?:txt|md|log|csv|tsv|json|xml|toml|ya?ml|py|js|sh|html|svg|png)\b"
)
"""A file's name with a common extension, such as `out/report.md`."""
_MOST_GOALS, _SHOWN_CHARACTERS = 50, 600


@dataclass(frozen=True)
class Goal:
    """One item of a task's list, with the checks that show whether it is met."""

    text: str
    checks: tuple[str, ...]
    """Each is Python that asserts, or a shell command that must succeed."""


def split_goals(task: str) -> tuple[str, list[Goal]]:
    """Split a task into the text before its list, and a goal for each outermost item.

    The whole task is one goal if it has no list, or if it has a check before the list.
    """
    flags = re.MULTILINE | re.IGNORECASE
    depth = min(map(len, re.findall(_ITEM.format(indent=r"[ \t]*"), task, flags)), default=0)
    item = _ITEM.format(indent=rf"[ \t]{{0,{depth + 1}}}")
    before, *items = re.split(item, task, maxsplit=_MOST_GOALS, flags=flags)[::2]
    if not items or _CHECK.search(before):
        before, items = "", [task]
    return before.strip(), [
        Goal(
            one_line(_CHECK.sub("", item_text)),
            tuple(textwrap.dedent("".join(check)).strip() for check in _CHECK.findall(item_text)),
        )
        for item_text in items
    ]


class Goals(Strategy):
    """Work on each item of the task's list until its check passes, or the agent is stuck."""

    use: str = "goals"
    """The name of the strategy."""
    attempts: Annotated[int, Field(ge=1, le=100)] = 4
    """The most attempts at each goal."""

    @property
    def runs_code(self) -> bool:
        return True

    async def run(self, scope: Scope, turn: Turn) -> str:
        trace = Trace()
        before, goals = split_goals(turn.question)
        lines: list[str] = []
        verdicts: list[tuple[str, str]] = []
        # Shown the other goals and the checks, a small model works on those.
        turn = turn.restated(before or _PROMPTS["ready"])
        for number, goal in enumerate(goals, 1):
            trace.then(f"Goal {number}", goal.text)
            verdicts.append(
                await self._pursue_goal(scope / f"goal {number}", turn, goal, lines, trace)
            )
            lines.append(_PROMPTS["so_far"].format(goal=goal.text, said=verdicts[-1][1]))
        report, met = [], 0
        for number, (goal, (fault, said)) in enumerate(zip(goals, verdicts, strict=True), 1):
            # A later goal may have undone it.
            if goal.checks and not fault and number < len(goals):
                fault = await _run_checks(scope / f"goal {number}" / "at the end", turn, goal)
            if not fault:
                met += 1
            state = "unmet" if fault else "verified" if goal.checks else "judged"
            report.append(_PROMPTS[state].format(number=number, said=said, fault=one_line(fault)))
        answer = "\n".join(report)
        trace.then("Answer", answer, "chosen" if met == len(goals) else "failed")
        trace.record(scope, turn, self, f"met {met} of {count(len(goals), 'goal')}")
        return answer

    async def _pursue_goal(
        self, scope: Scope, turn: Turn, goal: Goal, so_far: list[str], trace: Trace
    ) -> tuple[str, str]:
        """Try to meet one goal. Return what is still wrong, if anything, and the last reply."""
        seen, advice, lesson = set[tuple[str, str]](), "", ""
        calls_before = len(turn.style.external_calls)
        for number in range(1, self.attempts + 1):
            try_scope, events = scope / f"try {number}", list[Event]()
            cue = (
                "".join(so_far)
                + _describe_files(scope, goal)
                + _PROMPTS["do"].format(goal=goal.text)
            )
            working = turn.for_step(_PROMPTS["only"].format(goal=goal.text))
            # A small model that began by reading files goes on doing so, whatever it is told.
            is_stuck = number % 2 == 0 and bool(goal.checks or _FILE.search(goal.text))
            if is_stuck:
                working = working.by_program()
            working = working.varied(number > (2 if is_stuck else 1))
            try:
                said = await working.answer(try_scope.watched(events.append), cue + advice)
            except Unanswered as error:
                said = str(error)
            said = shortened(said, _SHOWN_CHARACTERS)
            calls = [
                event
                for event in events
                if isinstance(event, Used) and event.agent == turn.agent.name
            ]
            actions = "\n".join(map(_format_call, calls[-3:]))
            fault = await _find_fault(try_scope / "check", turn, goal, calls, f"{actions}\n{said}")
            trace.then(f"Attempt {number}", said, "failed" if fault else "plain")
            if not fault:
                if advice:
                    await turn.learn(try_scope / "lesson", lesson, goal.text)
                break
            trace.then("Check", fault)
            # A doubt is no reason to act on the outside world again.
            has_acted = len(turn.style.external_calls) > calls_before and not goal.checks
            if number == self.attempts or (fault, actions) in seen or has_acted:
                break
            seen.add((fault, actions))
            asked = _PROMPTS["criticise"].format(did=actions or _PROMPTS["idle"], fault=fault)
            lesson = one_line(await turn.muse(try_scope / "criticism", cue + asked, 80))
            trace.then("Criticism", lesson)
            advice = _PROMPTS["again"].format(fault=fault, lesson=lesson)
        return fault, said


def _format_call(call: Used) -> str:
    spelled = clip_middle(describe_call(call.tool, call.arguments), _SHOWN_CHARACTERS)
    return f"{spelled} → {clip_middle(call.result, 300)}"


def _describe_files(scope: Scope, goal: Goal) -> str:
    """List the workspace, and show the start of each file that the goal names.

    A model seldom looks before it acts.
    """
    workspace = get_task_state(scope).workspace
    names = workspace.names()
    shown = (name for name in dict.fromkeys(_FILE.findall(goal.text)) if name in names)
    starts = (
        _PROMPTS["start"].format(
            name=name, text="\n".join(workspace.text(name)[:400].splitlines()[:6])
        )
        for name in shown
    )
    if not names:
        return ""
    listing = _PROMPTS["files"].format(names=shortened(", ".join(names), _SHOWN_CHARACTERS))
    return listing + "".join(starts)


async def _run_checks(scope: Scope, turn: Turn, goal: Goal) -> str:
    """Run a goal's checks, undoing their changes to files. Describe the first that fails."""
    workspace = get_task_state(scope).workspace
    for number, check in enumerate(goal.checks, 1):
        before, is_python = workspace.snapshot, _PYTHON.match(check)
        tool = turn.sandbox.tool("python" if is_python else "shell")
        used = await turn.use(
            scope / str(number), tool, **{"code" if is_python else "command": check}
        )
        workspace.snapshot = before
        if used.outcome != "ok":
            last = shortened(used.result.strip().rpartition("\n")[2], 300)
            return _PROMPTS["check"].format(check=check, result=last)
    return ""


async def _find_fault(scope: Scope, turn: Turn, goal: Goal, calls: list[Used], actions: str) -> str:
    """Return why a goal is not met, or an empty string if it is.

    The goal's own checks settle it. Without any, the model judges, unless the last call failed or a
    file that the goal names is missing.
    """
    if goal.checks:
        return await _run_checks(scope, turn, goal)
    workspace = get_task_state(scope).workspace
    if calls and calls[-1].outcome != "ok":
        return _PROMPTS["failed"].format(result=clip_middle(calls[-1].result, 300))
    for name in _FILE.findall(goal.text):
        if not any(
            path.endswith(name) and workspace.text(path).strip() for path in workspace.names()
        ):
            return _PROMPTS["lacking"].format(name=name)
    question = _PROMPTS["judge"].format(
        goal=goal.text, did=actions, files=_describe_files(scope, goal)
    )
    return "" if await turn.judge(scope, question) == 1 else _PROMPTS["doubted"]
