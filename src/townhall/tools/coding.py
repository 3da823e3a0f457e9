"""The tools for work in the workspace: its files, the sandbox, and looking into code."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from townhall.core.files import decoded
from townhall.core.tool import Site, Tool, ToolError
from townhall.tools.files import file_tools, read_file
from townhall.tools.functions import from_function
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import Kit

PYTEST = (
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q --tb=short --no-header -rN "
    "-p no:cacheprovider"
)
"""Leaves nothing in the workspace, and loads no plugin that happens to be installed."""
_BRANCHES = ast.If, ast.For, ast.While, ast.ExceptHandler, ast.IfExp, ast.match_case


class FileTools(Kit):
    """The `files` tools, which list, read and write the files in the workspace."""

    kinds: ClassVar[set[str]] = {"workspace"}
    is_self_contained: ClassVar[bool] = True

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return file_tools()


class CodeRunner(Kit):
    """The `python` and `shell` tools, which run code in the sandbox."""

    kinds: ClassVar[set[str]] = {"workspace"}
    is_self_contained: ClassVar[bool] = True

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [sandbox.tool("python" if self.use == "python" else "shell")]


class Coding(Kit):
    """The `code` tools, which outline a Python file and run the workspace's tests."""

    kinds: ClassVar[set[str]] = {"workspace"}
    is_self_contained: ClassVar[bool] = True

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        shell = sandbox.tool("shell")

        async def run_tests(site: Site) -> str:
            """Run the tests in the workspace: functions named test_... in files named test_..."""
            return await shell.run({"command": PYTEST}, site)

        tests = replace(from_function(run_tests, "workspace"), timeout=None, version=shell.version)
        return [from_function(analyse_code, "workspace"), tests]


def analyse_code(workspace: Path, path: str) -> str:
    """List a Python file's functions and classes, and what may be wrong with them."""
    try:
        module = ast.parse(read_file(workspace, path))
    except SyntaxError as error:
        raise ToolError(f"{path}, line {error.lineno}: {error.msg}.") from None
    tests = "\n".join(decoded(it.read_bytes()) or "" for it in workspace.rglob("test*.py"))
    return "\n".join(_outline(module.body, tests, "")) or "It has no functions or classes."


def _outline(body: Sequence[ast.stmt], tests: str, indent: str) -> Iterator[str]:
    """Yield a line for each class and function, with what may be wrong with it."""
    for statement in body:
        if isinstance(statement, ast.ClassDef):
            yield f"{indent}line {statement.lineno}: class {statement.name}"
            yield from _outline(statement.body, tests, f"{indent}  ")
        elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            inside = list(ast.walk(statement))
            branches = sum(isinstance(node, _BRANCHES) for node in inside)
            remarks = {
                "no test names it": statement.name not in tests
                and not statement.name.startswith("_"),
                f"{branches} branches": branches > 8,
                "a mutable default": any(
                    isinstance(node, ast.List | ast.Dict | ast.Set)
                    for node in statement.args.defaults
                ),
                "a bare except": any(
                    isinstance(node, ast.ExceptHandler) and not node.type for node in inside
                ),
            }
            warnings = "".join(f"; {remark}" for remark, holds in remarks.items() if holds)
            signature = f"{statement.name}({ast.unparse(statement.args)})"
            yield f"{indent}line {statement.lineno}: {signature}{warnings}"
