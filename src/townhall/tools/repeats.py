"""Keep a call that may act on the world from being made twice, or cut in half.

The intent to make such a call is journaled first. A later run that finds an intent with no
result, or a call of an earlier version of the task that it has not come to, asks a person.
"""

import asyncio
import contextlib
import json
import sys
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped, digest
from townhall.core.tool import Arguments, NotSent, Tool, spell
from townhall.tools.desk import desk_of
from townhall.tools.oversight import ask_to_repeat

T = TypeVar("T")
_SAYS = load_prompts(__package__, "calling")
_LONGEST_CALL = 1000
"""Characters of a call that the ledger keeps, to show to a person."""


class Intent:
    """The journal's record that one call is about to be made."""

    def __init__(self, scope: Scope, tool: Tool, arguments: Arguments, key: bytes) -> None:
        self._scope, self._tool, self._arguments, self._key = scope, tool, arguments, key
        self._desk = desk = desk_of(scope)
        job = desk.binding.job if tool.kind == "undeclared" else ""
        self._tries_key = digest("intent", key.hex())
        self._ledger_key = digest("intents", desk.task, tool.name, *filter(None, [job]))
        self._play = scope.play.key
        if scope.play.director.shared_steps is not None:  # A fork's parent made its own calls.
            self._play = digest(self._play, scope.play.director.identity).hex()

    @property
    def tries(self) -> int:
        """How often this very call has been begun."""
        return int(self._scope.context.stored(self._tries_key) or 0)

    @property
    def _ledger(self) -> list[list[str]]:
        """The key, the play and the words of each of the task's calls to the tool."""
        if self._ledger_key not in self._desk.ledgers:
            stored = self._scope.context.stored(self._ledger_key)
            self._desk.ledgers[self._ledger_key] = json.loads(stored or "[]")
        return self._desk.ledgers[self._ledger_key]

    async def is_allowed(self) -> bool:
        """Tell whether to make the call. If it could be a repeat, a person is asked."""
        tool, tries, call = self._tool, self.tries, spell(self._tool.name, self._arguments)
        earlier = [
            words
            for key, play, words in self._ledger
            if play != self._play and key not in self._desk.fired
        ]
        if tool.kind == "undeclared" and not self._desk.binding.job:
            earlier += [words for name, words in self._desk.unrecorded if name == tool.name]
        if tries:
            text = _SAYS["crashed"].format(call=call)
        elif earlier:
            text = _SAYS["fired"].format(call=call, earlier=earlier[-1])
        elif tool.name in self._desk.overdue:
            text = _SAYS["overdue"].format(call=call)
        else:
            return True
        scope = self._scope / f"again {tries}"
        if tool.kind == "undeclared":
            scope /= self._key.hex()  # One yes does not cover the next edit of the function.
            text = f"{text}\n{_SAYS['undeclared'].format(tool=tool.name)}"
        return await ask_to_repeat(scope, text, tool, self._arguments)

    @contextlib.asynccontextmanager
    async def recorded(self) -> AsyncIterator[None]:
        """Journal the intent, and take it back if nothing was sent."""
        words = clipped(spell(self._tool.name, self._arguments), _LONGEST_CALL)
        entry, tries = [self._key.hex(), self._play, words], self.tries
        self._ledger.append(entry)
        await self._store(tries + 1)
        try:
            yield
        except NotSent:
            self._ledger.remove(entry)
            await self._store(tries)
            raise

    async def _store(self, tries: int) -> None:
        venue, path = self._scope.context, self._scope.path
        await asyncio.gather(
            venue.store(self._ledger_key, path, json.dumps(self._ledger)),
            venue.store(self._tries_key, path, str(tries)),
        )


class _ProtectedTask(asyncio.Task[T]):
    def cancel(self, msg: Any = None) -> bool:
        """Outlast the sweep with which `asyncio.run` ends, unless a second Ctrl-C caused it."""
        is_sweep = not self.get_loop().is_running()
        if is_sweep and not isinstance(sys.exception(), KeyboardInterrupt):
            return False
        return super().cancel(msg)


async def finish_despite_cancel(scope: Scope, tool: Tool, work: Coroutine[Any, Any, T]) -> T:
    """Await `work`. If this task is cancelled meanwhile, that takes effect once the work ends."""
    task = _ProtectedTask(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        if not task.done():
            scope.context.note(f"Waiting for {tool.name} to finish. Ctrl-C again stops at once.")
        while not task.done():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # The intent is on record, so the next run deals with a failure.
        raise
