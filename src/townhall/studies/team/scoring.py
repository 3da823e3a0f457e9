"""Score a team's answer to a task, from 0 to 1."""

import math
import numbers
import re
from dataclasses import replace

from townhall.analysis.answers import f1, number_in, same_number, same_text
from townhall.core.errors import CallFailed, InputError
from townhall.core.model import Call
from townhall.core.scope import Scope
from townhall.core.text import clipped
from townhall.core.users_code import consult
from townhall.studies.team.references import Reference
from townhall.studies.team.tasks import Task
from townhall.tools.calling import desk_of, use
from townhall.tools.sandbox import Sandbox, code_in

SCORERS = ("exact", "numeric", "f1", "tests")
_PASSED = "All of the tests ran."

Scorer = str | Reference | None


def is_scored(scorer: Scorer, task: Task) -> bool:
    """Raise `InputError` if the task's answer is of no use to the scorer."""
    if isinstance(scorer, Reference) or scorer is None:
        return scorer is not None
    if scorer == "numeric" and task.expected and number_in(_expected_number(task)) is None:
        raise InputError(
            f"{task.where}: the answer {clipped(task.expected, 40)!r} is not a number. Mend it, "
            "or use `score: exact`."
        )
    return bool(task.fields.get("tests") if scorer == "tests" else task.expected)


def _expected_number(task: Task) -> str:
    """Read a decimal comma as a point, where it cannot be marking thousands."""
    return re.sub(r"\A(-?0|-?\d+(?=,(?!\d{3}\Z))),(\d+)\Z", r"\1.\2", task.expected)


async def score(
    scope: Scope, scorer: Scorer, task: Task, answer: str, sandbox: Sandbox
) -> tuple[float | None, str]:
    """Give the score, and a remark on it."""
    if not is_scored(scorer, task) or scope.venue.mode == "rehearsal":
        return None, ""
    if isinstance(scorer, Reference):
        given = await consult(scope, scorer.target, answer, dict(task.fields))
        number = (
            float(given) if isinstance(given, numbers.Real) or hasattr(given, "dtype") else math.nan
        )
        if not 0 <= number <= 1:
            raise CallFailed(f"{scorer.name} gave {given!r}. Give True, False, or from 0 to 1.")
        return number, ""
    if scorer == "tests":
        return await _tested(scope, task.fields["tests"], answer, sandbox)
    if scorer == "f1":
        return f1(answer, task.expected), ""
    if scorer == "numeric":
        return float(same_number(answer, _expected_number(task))), ""
    return float(same_text(answer, task.expected)), ""


async def _tested(scope: Scope, tests: str, answer: str, sandbox: Sandbox) -> tuple[float, str]:
    """Run the answer's code and then the tests, among the team's files, which stay as they were."""
    code = [code for language, code in code_in(answer) if language == "python"]
    calls = [f"{name}()" for name in re.findall(r"^def (test\w*)\(\)", tests, re.MULTILINE)]
    # Printed last, so that code which exits early does not pass.
    program = "\n".join([*code, tests, *calls, f"print({_PASSED!r})"])
    workspace, unseen = desk_of(scope).workspace, replace(scope, emit=lambda _: None)
    before = workspace.snapshot
    (used,) = await use(unseen, "", [sandbox.tool("python")], [Call("python", {"code": program})])
    workspace.snapshot = before
    passed = used.outcome == "ok" and used.result.endswith(_PASSED)
    return float(passed), "" if passed else clipped(used.result, 500)
