"""Score a team's answer to a task, from 0 to 1."""

import ast
import re

from townhall.analysis.answers import f1, only_number, same_number, same_text
from townhall.core.errors import CallFailed, InputError
from townhall.core.references import Reference
from townhall.core.scope import Scope
from townhall.core.text import clip_middle, shortened
from townhall.core.users_code import consult, number_of
from townhall.people.values import AmbiguousColumn, as_text, is_number, read_number, stated_values
from townhall.studies.team.tasks import Task
from townhall.tools.sandbox import Sandbox
from townhall.tools.testing import run_tests_on_reply

SCORERS = ("exact", "numeric", "f1", "tests")
_AMOUNT = re.compile(r"([-−]?[$€£]?)(\d(?:[\d.,．，'’\s]*\d)?)(\D*)")

Scorer = str | Reference | None


def is_scored(scorer: Scorer, task: Task) -> bool:
    """Tell whether a task can be scored.

    Raise `InputError` if its answer is of no use to the scorer.
    """
    if isinstance(scorer, Reference) or scorer is None:
        return scorer is not None
    if scorer == "tests":
        return bool(task.fields.get("tests") and _test_program(task))
    return bool(_expected_numbers(task) if scorer == "numeric" else task.answers)


def _expected_numbers(task: Task) -> list[str]:
    """Return the numbers that count as right.

    GSM8K puts its number after `####`, and a number may have a unit or a decimal comma.
    """
    numbers = []
    for answer in stated_values(task.answers):
        if not (written := as_text(answer.rpartition("####")[2])):
            continue  # A spreadsheet's error is no answer, and nor is `n/a`.
        if (amount := _AMOUNT.fullmatch(written)) and is_number(amount[2]):
            try:
                written = amount[1] + read_number(amount[2], task.decimal_mark) + amount[3]
            except AmbiguousColumn as doubt:
                raise InputError(f"{task.where}: the answer {doubt}.") from None
        if (number := only_number(written)) is None:
            raise InputError(
                f"{task.where}: the answer {shortened(answer, 40)!r} is not a number like "
                "-1250.5. Mend it, or use `score: exact`."
            )
        numbers.append(repr(number))
    return numbers


def _test_program(task: Task) -> str:
    """Return the tests with a call to each test function. Refuse any that would not run."""
    try:
        body = ast.parse(tests := task.fields["tests"]).body
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{task.where}: the tests are not Python ({error}). Mend them.") from None
    definitions = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
    named = [
        node
        for node in body
        if isinstance(node, definitions) and node.name.lower().startswith("test")
    ]
    plain = [
        node.name for node in named if isinstance(node, ast.FunctionDef) and not node.args.args
    ]
    acts = any(
        isinstance(node, ast.Assert | ast.Expr | ast.For | ast.With | ast.If) for node in body
    )
    if len(plain) < len(named) or "unittest" in tests or not (plain or acts):
        raise InputError(
            f"{task.where}: some of the tests would never run. Write them as `assert` lines, or "
            "as functions named test... that have no parameters."
        )
    return "\n".join([tests, *(f"{name}()" for name in plain)])


async def score(
    scope: Scope, scorer: Scorer, task: Task, answer: str, sandbox: Sandbox
) -> tuple[float | None, str]:
    """Return an answer's score, or None if it is not scored, and a remark on it."""
    if not is_scored(scorer, task) or scope.context.mode == "rehearsal":
        return None, ""
    if isinstance(scorer, Reference):
        result = await consult(scope, scorer.target, answer, dict(task.fields))
        number = number_of(result)
        if not 0 <= number <= 1:
            raise CallFailed(f"{scorer.name} gave {result!r}. Give True, False, or from 0 to 1.")
        return number, ""
    if scorer == "tests":
        passed, printed = await run_tests_on_reply(scope, sandbox, answer, _test_program(task))
        return float(passed), "" if passed else clip_middle(printed, 500)
    if scorer == "numeric":
        return float(any(same_number(answer, expected) for expected in _expected_numbers(task))), ""
    return max(
        float((f1 if scorer == "f1" else same_text)(answer, expected)) for expected in task.answers
    ), ""
