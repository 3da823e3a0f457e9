"""Keep what was said in a chat with a person when the study is edited before the chat ends.

An edited role changes every prompt, so the journal would answer none of them, and the person's
replies would follow words that were never said to them. Therefore, whenever a person is asked,
the model's results and the lines so far are saved under the task, by path and not by prompt.
A later version of the study replays those, and takes effect from the next new line.

Tool calls and people's answers need nothing more: the same words lead to the same keys.
"""

import json
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from townhall.agents.listener import TASK
from townhall.core.agent import Say
from townhall.core.direction import Edit
from townhall.core.events.base import Event
from townhall.core.events.common import Intervened
from townhall.core.events.talk import Said
from townhall.core.model import Choice, Model, Reply, Request
from townhall.core.run_context import BOOKKEEPING, RunContext
from townhall.core.scope import Scope
from townhall.core.text import digest
from townhall.tools.task_state import get_task_state

R = TypeVar("R", Reply, Choice)
_CODECS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (Reply, Choice)}


@dataclass
class _Record:
    """Part of a conversation. Each entry also has the key of the play that first produced it."""

    results: dict[str, tuple[str, Any]] = field(default_factory=dict)
    lines: list[tuple[str, dict[str, Any]]] = field(default_factory=list)


class ChatHistory:
    """The history of one task. Play the task in its `scope`, and `close` it when the task ends."""

    def __init__(self, scope: Scope, design: str, older_lines: list[dict[str, Any]]) -> None:
        """`design` is a hash of the team and its task, without the model.

        `older_lines` are those of a chat that began before journals kept a history.
        """
        self._outer, self._design, self._play = scope, design, scope.play.key
        self._director, desk = scope.play.director, get_task_state(scope)
        self._key = digest("history", desk.task, scope.seed, desk.binding.data)
        self._saved, self._seen = _Record(), _Record()
        self._parts = 0
        """How many parts the journal holds `_saved` in."""
        self._requests: Counter[str] = Counter()
        self._edits: list[Edit] = []
        self._load(older_lines)
        if self._director.shared_steps is None:
            self._keep_words()
        context = cast(RunContext, _ReplayingContext(scope.context, self))
        model = cast(Model, _ReplayingModel(scope.model, self))
        self.scope = replace(scope, model=model, context=context).watched(self._record_line)

    def _load(self, older_lines: list[dict[str, Any]]) -> None:
        context = self._outer.context
        if not (head := json.loads(context.stored(self._key) or "{}")):
            if not get_task_state(self._outer).binding.data:
                self._saved.lines = [("", line) for line in older_lines]
            return
        if self._director.shared_steps is not None:
            applies = head["design"] == self._design
        else:  # A chat that has ended starts afresh after an edit, or the edit would do nothing.
            applies = head["open"] or head["play"] == self._play
        self._parts = head["parts"] if applies else 0
        for number in range(self._parts):
            part = json.loads(context.stored(digest(self._key.hex(), number)) or "{}")
            self._saved.results |= part.get("results", {})
            self._saved.lines += part.get("lines", [])

    def _keep_words(self) -> None:
        """Have the director restore each old line, which an edited tool or function may alter."""
        counts: Counter[tuple[str, int, str]] = Counter()
        for play, line in self._saved.lines:
            if "speaker" in line and line["speaker"] != TASK:
                place = line["speaker"], line["time"], line["room"]
                if play != self._play and line["text"]:
                    words = Say(line["text"], **{name: line[name] for name in vars(Say())})
                    self._edits.append(Edit(place, counts[place], words))
                counts[place] += 1
        self._director.edits[:0] = self._edits

    def _record_line(self, event: Event) -> None:
        if not isinstance(event, Said | Intervened):
            return
        line, number = json.loads(json.dumps(asdict(event))), len(self._seen.lines)
        is_saved = number < len(self._saved.lines)
        play, expected = self._saved.lines[number] if is_saved else (self._play, line)
        if line != expected:  # Such as another task: the rest is no longer this conversation's.
            play = self._play
            self._forget()
            if self._director.shared_steps is None:
                self._outer.context.note(
                    "The chat takes another course after this edit. What was said before is in "
                    "the run's earlier revision."
                )
        self._seen.lines.append((play, line))

    def plays(self) -> list[str]:
        """Return the keys of the plays that produced the saved lines, the latest first."""
        return list(dict.fromkeys(play for play, _ in reversed(self._saved.lines)))

    def _forget(self) -> None:
        self._saved, self._parts = _Record(), 0
        del self._director.edits[: len(self._edits)]
        self._edits = []

    async def result(
        self, request: Request, kind: type[R], ask: Callable[[Request], Awaitable[R]]
    ) -> R:
        """Return what the model gave at this place before the edit, or else ask it."""
        shared_steps = self._director.shared_steps
        if shared_steps is not None and self._director.steps >= shared_steps and self._parts:
            self._forget()
        place = digest(kind.__name__, request.path, request.options, request.schema).hex()
        key = f"{place} {self._requests[place]}"
        play, stored = self._saved.results.get(key, (self._play, None))
        result: R = (
            await ask(request) if play == self._play else _CODECS[kind].validate_python(stored)
        )
        self._requests[place] += 1
        self._seen.results[key] = play, _CODECS[kind].dump_python(result, mode="json")
        return result

    async def save(self, *, is_open: bool = True) -> None:
        """Journal what is new since the last time."""
        if not self._parts:
            self._saved = _Record()
        saved, seen = self._saved, self._seen
        results = {key: entry for key, entry in seen.results.items() if key not in saved.results}
        new = _Record(results, seen.lines[len(saved.lines) :])
        if new.results or new.lines:
            saved.results |= new.results
            saved.lines += new.lines
            key, self._parts = digest(self._key.hex(), self._parts), self._parts + 1
            await self._outer.context.store(key, BOOKKEEPING, json.dumps(vars(new)))
        head = {"parts": self._parts, "open": is_open, "play": self._play, "design": self._design}
        await self._outer.context.store(self._key, BOOKKEEPING, json.dumps(head))

    async def close(self) -> None:
        """Mark the chat as ended, so that an edit begins it again."""
        if self._outer.context.stored(self._key):
            await self.save(is_open=False)


class _ReplayingModel:
    """A model that answers from the chat's history where it can."""

    def __init__(self, model: Model, history: ChatHistory) -> None:
        self._model, self._history = model, history

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    async def complete(self, request: Request) -> Reply:
        return await self._history.result(request, Reply, self._model.complete)

    async def choose(self, request: Request) -> Choice:
        return await self._history.result(request, Choice, self._model.choose)


class _ReplayingContext:
    """A run's context in which agents' own models also answer from the chat's history."""

    def __init__(self, context: RunContext, history: ChatHistory) -> None:
        self._context, self._history = context, history

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def model(self, which: str | Model) -> Model:
        return cast(Model, _ReplayingModel(self._context.model(which), self._history))
