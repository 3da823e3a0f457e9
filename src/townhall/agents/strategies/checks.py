"""The checks that tell an agent how an attempt went. None of them sees how a task is scored."""

import ast
import contextlib
import doctest
import re
from collections.abc import Awaitable, Callable, Iterator

from townhall.agents.strategies.turn import Turn
from townhall.core.errors import CallFailed
from townhall.core.prompts import load_prompts
from townhall.core.references import Reference
from townhall.core.scope import Scope
from townhall.core.text import clip_middle
from townhall.core.users_code import consult, number_of
from townhall.tools.testing import run_tests_on_reply

_PROMPTS = load_prompts(__package__, "checks")
_MOST_TESTS = 8
_TALLY = "\nTests that fail: "
_TEST_CODE = """try:
    _got = {call}
    if not (_got == {wanted}):
        _got = repr(_got)[:100] + " but should give " + repr({wanted})[:100]
        _faults.append({said!r} + " gives " + _got)
except Exception as _error:
    _faults.append({said!r} + " raises " + repr(_error)[:200])"""
_REPORT_CODE = f"print({_TALLY!r} + str(len(_faults)))\nfor _it in _faults[:3]: print(_it)"
"""Prints the failures. It comes last and is short, so the answer's own output cannot hide it."""

Verdict = tuple[float, str]
"""A score from 0 to 1, and what was wrong."""
Check = Callable[[Scope, str], Awaitable[Verdict]]
"""Takes an answer, and returns the verdict on it."""


async def make_check(scope: Scope, turn: Turn, check: str | Reference) -> Check:
    """Make the check that a `check` setting names: a function, `tests` or a claim to judge."""
    if isinstance(check, Reference):
        return lambda scope, answer: _check_by_function(scope, check, turn.question, answer)
    if check == "tests" and (tests := await _find_tests(scope, turn)):
        return lambda scope, answer: _check_by_tests(scope, turn, tests, answer)
    claim = _PROMPTS["right"] if check in ("", "tests") else check
    return lambda scope, answer: _check_by_model(scope, turn, claim, answer)


async def _check_by_function(scope: Scope, function: Reference, task: str, answer: str) -> Verdict:
    returned = await consult(scope, function.target, task, answer)
    if isinstance(returned, str) or returned is None:
        return float(not returned), returned or ""
    if not 0 <= number_of(returned) <= 1:
        raise CallFailed(
            f"{function.name} gave {returned!r}. Give True, from 0 to 1, or the fault."
        )
    return float(returned), _PROMPTS["scored"].format(score=float(returned))


async def _check_by_model(scope: Scope, turn: Turn, claim: str, answer: str) -> Verdict:
    task, answer = clip_middle(turn.question, 2000), clip_middle(answer, 2000)
    question = _PROMPTS["judge"].format(task=task, answer=answer, claim=claim)
    return await turn.judge(scope, question), _PROMPTS["unmet"].format(claim=claim)


async def _check_by_tests(scope: Scope, turn: Turn, tests: dict[str, str], answer: str) -> Verdict:
    cases = [
        _TEST_CODE.format(call=call, wanted=expected, said=f"Fails: {call[:200]}")
        for call, expected in tests.items()
    ]
    program = "\n".join(["_faults = []", *cases, _REPORT_CODE])
    ran, printed = await run_tests_on_reply(scope, turn.sandbox, answer, program)
    if not ran:
        return 0.0, clip_middle(printed, 500)
    failed, *faults, _ = f"\n{printed}".rpartition(_TALLY)[2].splitlines()
    return 1 - int(failed) / len(tests), "\n".join(faults)


async def _find_tests(scope: Scope, turn: Turn) -> dict[str, str]:
    """Return calls with their expected values, from the task's examples or else from the model."""
    if not (tests := dict(find_examples(turn.question))):
        tests = dict(find_examples(await turn.muse(scope / "tests", _PROMPTS["write_tests"], 200)))
    return dict(list(tests.items())[:_MOST_TESTS])


def find_examples(text: str) -> Iterator[tuple[str, str]]:
    """Yield the call and expected value of each `assert` line and one-expression doctest."""
    lines = re.findall(r"^[ \t]*assert\b(.+)", text, re.MULTILINE)
    with contextlib.suppress(ValueError, SyntaxError):
        for example in doctest.DocTestParser().get_examples(
            re.sub(r"(\"\"\"|'''|```)", r"\n\1", text)
        ):
            source, expected = example.source.strip(), example.want.strip()
            ast.parse(source, mode="eval")  # Those after a statement may need it, so stop there.
            with contextlib.suppress(ValueError, SyntaxError, TypeError):  # It is printed text.
                if expected:
                    lines.append(f"({source}) == {ast.literal_eval(expected)!r}")
                elif "==" in source:
                    lines.append(source)
    for line in lines:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            match ast.parse(f"assert {line}").body[0]:
                case ast.Assert(ast.Compare(call, [ast.Eq()], [wanted_value])):
                    yield ast.unparse(call), f"({ast.unparse(wanted_value)})"
                case ast.Assert(test):
                    yield f"bool({ast.unparse(test)})", "True"
