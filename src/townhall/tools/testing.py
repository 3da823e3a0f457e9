"""Run tests on the code in a reply."""

from dataclasses import replace

from townhall.core.model import Call
from townhall.core.scope import Scope
from townhall.tools.calling import use
from townhall.tools.sandbox import Sandbox, code_in
from townhall.tools.task_state import get_task_state

_PASSED = "All of the tests ran."


async def run_tests_on_reply(
    scope: Scope, sandbox: Sandbox, reply: str, tests: str
) -> tuple[bool, str]:
    """Run a reply's Python and then the tests. Return whether they passed, and what was printed.

    The workspace stays as it was.
    """
    code = [code for language, code in code_in(reply) if language == "python"]
    # Printed last, so that code which exits early does not pass.
    program = "\n".join([*code, tests, f"print({_PASSED!r})"])
    workspace, unseen = get_task_state(scope).workspace, replace(scope, emit=lambda _: None)
    before = workspace.snapshot
    (used,) = await use(unseen, "", [sandbox.tool("python")], [Call("python", {"code": program})])
    workspace.snapshot = before
    return used.outcome == "ok" and used.result.endswith(_PASSED), used.result
