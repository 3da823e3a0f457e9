"""Have a model write code as a fenced block, which it does far better than inside JSON."""

import ast
import contextlib
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

from townhall.agents.context import Context
from townhall.core.errors import Unanswered
from townhall.core.model import Call, Request
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.models.asking import ask_text

_PROMPTS = load_prompts(__package__, "blocks")


async def ask_block(
    scope: Scope, context: Context, cue: str, language: str, request: Request
) -> str:
    """Give the text of one block. Raises `Unanswered` if there never is a whole one."""
    fence = "`" * (4 if language == "markdown" else 3)
    request = replace(
        request,
        lead=f"{fence}{language}\n",
        stop=(f"\n{fence}",),
        cue=_PROMPTS["block"].format(fence=fence),
    )

    def read(text: str) -> str:
        found = re.search(rf"^{fence}.*\n((?s:.*?))(^{fence}|\Z)", text, re.MULTILINE)
        return f"{(found[1] if found else text).rstrip()}\n"

    return await context.ask(scope, request, cue, lambda s, r: ask_text(s, r, read, 2))


async def program(scope: Scope, context: Context, cue: str, request: Request) -> Call:
    code = await ask_block(scope, context, cue + _PROMPTS["program"], "python", request)
    return Call("python", {"code": code})


async def rewritten(
    scope: Scope, context: Context, cue: str, request: Request, call: Call, failed: Sequence[Call]
) -> Call:
    """Ask again for a program that has lost its indentation, or that has failed already.

    A small model does both in a call, and does not mend either when it is told the error.
    """
    match call:
        case Call("python", {"code": str(code)}) if call in failed or _is_unindented(code):
            with contextlib.suppress(Unanswered):
                return replace(await program(scope, context, cue, request), echo=call.echo)
    return call


def _is_unindented(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return isinstance(error, IndentationError)
    return False
