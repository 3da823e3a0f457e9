"""Work towards goals until each is shown to be met, or nothing more is gained."""

import re
import textwrap
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from townhall.agents.strategies.turn import Strategy, Trace, Turn
from townhall.core.errors import Unanswered
from townhall.core.events.base import Event
from townhall.core.events.teams import Used
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped, count, one_line, shortened
from townhall.core.tool import spell
from townhall.tools.desk import desk_of

_PROMPTS = load_prompts(__package__, "goals")
_ITEM = r"^({indent})(?:[-*•]|\d+[.)])[ \t]+(?!\W{{0,3}}check\W{{0,2}}:)"
_CHECK = re.compile(
    r"(?:^[ \t]*[-*•] )?\*{0,2}\bcheck\*{0,2}:\*{0,2}\s*"
    r"(?:```\w*\n((?s:.+?))```|`([^`]+)`\.?|(assert .+))",
    re.IGNORECASE | re.MULTILINE,
)
_PYTHON = re.compile(r"(assert|import|from) ")
_FILE = re.compile(
    r"(?<![\w/.:-])\w[\w/-]*\."
    r"(?:txt|md|log|csv|tsv|json|xml|toml|ya?ml|py|js|sh|html|svg|png)\b"
)
_MOST_GOALS, _SHOWN = 50, 600


@dataclass(frozen=True)
class Goal:
    text: str
    checks: tuple[str, ...]
    """Each is Python that asserts, or a shell command that must succeed."""


def goals_in(task: str) -> tuple[str, list[Goal]]:
    """Give the words before a list, and a goal for each of its outermost items.

    The whole task is one goal if it has no list, or a check of its own before the list.
    """
    flags = re.MULTILINE | re.IGNORECASE
    depth = min(map(len, re.findall(_ITEM.format(indent=r"[ \t]*"), task, flags)), default=0)
    item = _ITEM.format(indent=rf"[ \t]{{0,{depth + 1}}}")
    before, *items = re.split(item, task, maxsplit=_MOST_GOALS, flags=flags)[::2]
    if not items or _CHECK.search(before):
        before, items = "", [task]
    return before.strip(), [
        Goal(
            one_line(_CHECK.sub("", it)),
            tuple(textwrap.dedent("".join(check)).strip() for check in _CHECK.findall(it)),
        )
        for it in items
    ]


class Goals(Strategy):
    use: str = "goals"
    attempts: Annotated[int, Field(ge=1, le=100)] = 4
    """For each goal."""

    @property
    def runs_code(self) -> bool:
        return True

    async def run(self, scope: Scope, turn: Turn) -> str:
        trace, (before, goals), lines = Trace(), goals_in(turn.question), list[str]()
        # Shown the other goals and the checks, a small model works on those.
        turn, verdicts = turn.restated(before or _PROMPTS["ready"]), []
        for number, goal in enumerate(goals, 1):
            trace.then(f"Goal {number}", goal.text)
            verdicts.append(await self._pursue(scope / f"goal {number}", turn, goal, lines, trace))
            lines.append(_PROMPTS["so_far"].format(goal=goal.text, said=verdicts[-1][1]))
        report, met = [], 0
        for number, (goal, (fault, said)) in enumerate(zip(goals, verdicts, strict=True), 1):
            # A later goal may have undone it.
            if goal.checks and not fault and number < len(goals):
                fault = await _checked(scope / f"goal {number}" / "at the end", turn, goal)
            met += not fault
            state = "unmet" if fault else "verified" if goal.checks else "judged"
            report.append(_PROMPTS[state].format(number=number, said=said, fault=one_line(fault)))
        trace.then(
            "Answer", answer := "\n".join(report), "chosen" if met == len(goals) else "failed"
        )
        trace.record(scope, turn, self, f"met {met} of {count(len(goals), 'goal')}")
        return answer

    async def _pursue(
        self, scope: Scope, turn: Turn, goal: Goal, so_far: list[str], trace: Trace
    ) -> tuple[str, str]:
        """Give what is still wrong, if anything is, and the agent's last word."""
        seen, advice, lesson = set[tuple[str, str]](), "", ""
        fired = len(turn.manner.fired)
        for number in range(1, self.attempts + 1):
            at, events = scope / f"try {number}", list[Event]()
            cue = "".join(so_far) + _files(scope, goal) + _PROMPTS["do"].format(goal=goal.text)
            working = turn.for_step(_PROMPTS["only"].format(goal=goal.text))
            # A small model that began by reading files goes on doing so, whatever it is told.
            is_stuck = number % 2 == 0 and bool(goal.checks or _FILE.search(goal.text))
            working = (working.by_program() if is_stuck else working).varied(number > 1 + is_stuck)
            try:
                said = await working.answer(at.watched(events.append), cue + advice)
            except Unanswered as silence:
                said = str(silence)
            said = shortened(said, _SHOWN)
            calls = [it for it in events if isinstance(it, Used) and it.agent == turn.agent.name]
            did = "\n".join(
                f"{clipped(spell(it.tool, it.arguments), _SHOWN)} → {clipped(it.result, 300)}"
                for it in calls[-3:]
            )
            fault = await _fault(at / "check", turn, goal, calls, f"{did}\n{said}")
            trace.then(f"Attempt {number}", said, "failed" if fault else "plain")
            if not fault:
                if advice:
                    await turn.agent._context.learn(at / "lesson", lesson, goal.text)
                break
            trace.then("Check", fault)
            # A doubt is no reason to act on the outside world again.
            has_acted = len(turn.manner.fired) > fired and not goal.checks
            if number == self.attempts or (fault, did) in seen or has_acted:
                break
            seen.add((fault, did))
            asked = _PROMPTS["criticise"].format(did=did or _PROMPTS["idle"], fault=fault)
            lesson = one_line(await turn.muse(at / "criticism", cue + asked, 80))
            trace.then("Criticism", lesson)
            advice = _PROMPTS["again"].format(fault=fault, lesson=lesson)
        return fault, said


def _files(scope: Scope, goal: Goal) -> str:
    """Show how the files that a goal names begin, since a model seldom looks before it acts."""
    workspace = desk_of(scope).workspace
    names = workspace.names()
    shown = (it for it in dict.fromkeys(_FILE.findall(goal.text)) if it in names)
    starts = (
        _PROMPTS["start"].format(name=it, text="\n".join(workspace.text(it)[:400].splitlines()[:6]))
        for it in shown
    )
    listed = _PROMPTS["files"].format(names=shortened(", ".join(names), _SHOWN)) * bool(names)
    return listed + "".join(starts)


async def _checked(scope: Scope, turn: Turn, goal: Goal) -> str:
    workspace = desk_of(scope).workspace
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


async def _fault(scope: Scope, turn: Turn, goal: Goal, calls: list[Used], did: str) -> str:
    """The goal's own check settles it. Failing that, what code can tell goes before the model."""
    if goal.checks:
        return await _checked(scope, turn, goal)
    workspace = desk_of(scope).workspace
    if calls and calls[-1].outcome != "ok":
        return _PROMPTS["failed"].format(result=clipped(calls[-1].result, 300))
    for name in _FILE.findall(goal.text):
        if not any(it.endswith(name) and workspace.text(it).strip() for it in workspace.names()):
            return _PROMPTS["lacking"].format(name=name)
    question = _PROMPTS["judge"].format(goal=goal.text, did=did, files=_files(scope, goal))
    return "" if await turn.judge(scope, question) == 1 else _PROMPTS["doubted"]
