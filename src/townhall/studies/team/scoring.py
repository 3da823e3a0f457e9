"""Score a team's answer to a task, from 0 to 1."""

import ast
import re

from townhall.analysis.answers import f1, only_number, same_number, same_text
from townhall.core.errors import CallFailed, InputError
from townhall.core.references import Reference
from townhall.core.scope import Scope
from townhall.core.text import clipped, shortened
from townhall.core.users_code import consult, number_of
from townhall.people.values import Ambiguous, as_text, is_number, read_number, stated_values
from townhall.studies.team.tasks import Task
from townhall.tools.sandbox import Sandbox
from townhall.tools.testing import run_after

SCORERS = ("exact", "numeric", "f1", "tests")
_AMOUNT = re.compile(r"([-−]?[$€£]?)(\d(?:[\d.,．，'’\s]*\d)?)(\D*)")

Scorer = str | Reference | None


def is_scored(scorer: Scorer, task: Task) -> bool:
    """Raise `InputError` if the task's answer is of no use to the scorer."""
    if isinstance(scorer, Reference) or scorer is None:
        return scorer is not None
    if scorer == "tests":
        return bool(task.fields.get("tests") and _test_program(task))
    return bool(_expected_numbers(task) if scorer == "numeric" else task.answers)


def _expected_numbers(task: Task) -> list[str]:
    """GSM8K puts its number after `####`. A number may have a unit, and a decimal comma."""
    numbers = []
    for answer in stated_values(task.answers):
        if not (written := as_text(answer.rpartition("####")[2])):
            continue  # A spreadsheet's error is no answer, and nor is `n/a`.
        if (found := _AMOUNT.fullmatch(written)) and is_number(found[2]):
            try:
                written = found[1] + read_number(found[2], task.decimal_mark) + found[3]
            except Ambiguous as doubt:
                raise InputError(f"{task.where}: the answer {doubt}.") from None
        if (number := only_number(written)) is None:
            raise InputError(
                f"{task.where}: the answer {shortened(answer, 40)!r} is not a number like "
                "-1250.5. Mend it, or use `score: exact`."
            )
        numbers.append(repr(number))
    return numbers


def _test_program(task: Task) -> str:
    """Give the tests with a call to each test function, and refuse any that would not run."""
    try:
        body = ast.parse(tests := task.fields["tests"]).body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{task.where}: the tests are not Python ({error}). Mend them.") from None
    named = [it for it in body if getattr(it, "name", "").lower().startswith("test")]
    plain = [it.name for it in named if isinstance(it, ast.FunctionDef) and not it.args.args]
    acts = any(isinstance(it, ast.Assert | ast.Expr | ast.For | ast.With | ast.If) for it in body)
    if len(plain) < len(named) or "unittest" in tests or not (plain or acts):
        raise InputError(
            f"{task.where}: some of the tests would never run. Write them as `assert` lines, or "
            "as functions named test... that have no parameters."
        )
    return "\n".join([tests, *(f"{name}()" for name in plain)])


async def score(
    scope: Scope, scorer: Scorer, task: Task, answer: str, sandbox: Sandbox
) -> tuple[float | None, str]:
    """Give the score, and a remark on it."""
    if not is_scored(scorer, task) or scope.context.mode == "rehearsal":
        return None, ""
    if isinstance(scorer, Reference):
        given = await consult(scope, scorer.target, answer, dict(task.fields))
        number = number_of(given)
        if not 0 <= number <= 1:
            raise CallFailed(f"{scorer.name} gave {given!r}. Give True, False, or from 0 to 1.")
        return number, ""
    if scorer == "tests":
        passed, printed = await run_after(scope, sandbox, answer, _test_program(task))
        return float(passed), "" if passed else clipped(printed, 500)
    if scorer == "numeric":
        return float(any(same_number(answer, it) for it in _expected_numbers(task))), ""
    return max(float((f1 if scorer == "f1" else same_text)(answer, it)) for it in task.answers), ""
