"""The evaluators that tell an agent how an attempt went. None sees how a task is scored."""

import ast
import contextlib
import doctest
import numbers
import re
from collections.abc import Awaitable, Callable, Iterator

from townhall.agents.conditions import decide
from townhall.agents.strategies.turn import Turn
from townhall.core.errors import CallFailed, Unanswered
from townhall.core.prompts import load_prompts
from townhall.core.references import Reference
from townhall.core.scope import Scope
from townhall.core.text import clipped
from townhall.core.users_code import consult
from townhall.tools.testing import run_after

_PROMPTS = load_prompts(__package__, "checks")
_MOST_TESTS = 8
_FAILS = "Fails: "
_TRIAL = """try:
    _got = {call}
    if not (_got == {wanted}):
        print({said!r}, "gives", repr(_got)[:100], "but should give", repr({wanted})[:100])
except Exception as _error:
    print({said!r}, "raises", repr(_error)[:200])"""

Verdict = tuple[float, str]
"""A score from 0 to 1, and what was wrong."""
Check = Callable[[Scope, str], Awaitable[Verdict]]


async def checker(scope: Scope, turn: Turn, check: str | Reference) -> Check:
    if isinstance(check, Reference):
        return lambda scope, answer: _by_function(scope, check, turn.question, answer)
    if check == "tests" and (tests := await _tests(scope, turn)):
        return lambda scope, answer: _by_tests(scope, turn, tests, answer)
    claim = _PROMPTS["right"] if check in ("", "tests") else check
    return lambda scope, answer: _by_model(scope, turn, claim, answer)


async def _by_function(scope: Scope, function: Reference, task: str, answer: str) -> Verdict:
    given = await consult(scope, function.target, task, answer)
    if isinstance(given, str) or given is None:
        return float(not given), given or ""
    if (
        not (isinstance(given, numbers.Real) or hasattr(given, "dtype"))
        or not 0 <= float(given) <= 1
    ):
        raise CallFailed(f"{function.name} gave {given!r}. Give True, from 0 to 1, or the fault.")
    return float(given), _PROMPTS["scored"].format(score=float(given))


async def _by_model(scope: Scope, turn: Turn, claim: str, answer: str) -> Verdict:
    task, answer = clipped(turn.question, 2000), clipped(answer, 2000)
    question = _PROMPTS["judge"].format(task=task, answer=answer, claim=claim)
    try:
        yes, no = await decide(scope.on(turn.agent._context.model), question, ("Yes", "No"))
    except Unanswered:
        yes, no = 0, 1
    return 1.0 if yes > no else yes, _PROMPTS["unmet"].format(claim=claim)


async def _by_tests(scope: Scope, turn: Turn, tests: dict[str, str], answer: str) -> Verdict:
    trials = (_TRIAL.format(call=k, wanted=it, said=_FAILS + k) for k, it in tests.items())
    ran, printed = await run_after(scope, turn.sandbox, answer, "\n".join(trials))
    faults = [line for line in printed.splitlines() if line.startswith(_FAILS)]
    if not ran:
        return 0.0, clipped(printed, 500)
    return max(1 - len(faults) / len(tests), 0), "\n".join(faults[:3])


async def _tests(scope: Scope, turn: Turn) -> dict[str, str]:
    """Give calls and what they should give: the task's own examples, or else the model's."""
    if not (tests := dict(examples_in(turn.question))):
        tests = dict(examples_in(await turn.muse(scope / "tests", _PROMPTS["write_tests"], 200)))
    return dict(list(tests.items())[:_MOST_TESTS])


def examples_in(text: str) -> Iterator[tuple[str, str]]:
    """Find `assert` lines, and doctests that are one expression each."""
    lines = re.findall(r"^[ \t]*assert\b(.+)", text, re.MULTILINE)
    with contextlib.suppress(ValueError):
        for it in doctest.DocTestParser().get_examples(re.sub(r"(\"\"\"|'''|```)", r"\n\1", text)):
            source, wanted = it.source.strip(), it.want.strip()
            lines += [f"({source}) == ({wanted})" if wanted else source] * bool(
                wanted or "==" in source
            )
    for line in lines:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            match ast.parse(f"assert {line}").body[0]:
                case ast.Assert(ast.Compare(call, [ast.Eq()], [wanted_value])):
                    yield ast.unparse(call), f"({ast.unparse(wanted_value)})"
                case ast.Assert(test):
                    yield f"bool({ast.unparse(test)})", "True"
