"""Tell a few missing answers from a server that has stopped giving usable replies.

A rejected reply is a *doubt* until the model gives a usable reply of the same kind to a later
request. When several answers in a row are missing, and at the end of the run, the model is sent a
control: a request that it has answered before, or else a trivial one. If it fails that too, the
run halts. The doubtful replies then leave the journal, so that the next run asks for them again.
"""

import asyncio
import itertools
import json
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from townhall.core.errors import CallFailed, Halted
from townhall.core.model import (
    Choice,
    Message,
    Model,
    Path,
    Request,
    copy_with,
    format_choice_prompt,
)
from townhall.core.prompts import load_prompts
from townhall.core.replies import AskingPlay, AskingScope, Attempt, ReplyWatcher
from townhall.journal import Journal

ReplyKind = Literal["text", "choice", "json"]

_IN_A_ROW = 3
"""So many missing answers of one kind, with no usable reply after them, call for a control."""
_CONTROL_TRIES = 3
_MANY_MISSING, _LARGE_SHARE = 8, 1 / 3
"""One kind of request that has never worked, beside others that do, stops a run only once this
many answers are missing, or at its end this share of them."""
_MOST_FRUITLESS_UNITS = 20
"""A model that passes its control, and yet has no usable reply in so many units, is no use."""
_CONTROL = load_prompts(__package__, "control")


@dataclass
class _Doubt:
    """A rejected reply that may be the server's fault."""

    play: AskingPlay
    request: Request
    reply: Attempt
    reason: str = ""
    """Why its answer is missing, if it was the last attempt."""


@dataclass
class _ModelState:
    """What one model has done in this invocation."""

    name: str
    model: Model
    """Reaches the server, past the journal."""
    asked: int = 0
    answered: dict[ReplyKind, deque[Request]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=_CONTROL_TRIES))
    )
    """The latest requests that got a usable reply."""
    doubts: dict[ReplyKind, list[_Doubt]] = field(default_factory=dict)
    seeds: Iterator[int] = field(default_factory=itertools.count)
    """For controls, so that none is the same request as another."""
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)
    checked: dict[ReplyKind, int] = field(default_factory=dict)
    """How many answers were missing when a check last left the doubts standing."""

    def failures(self, kind: ReplyKind) -> list[_Doubt]:
        return [doubt for doubt in self.doubts.get(kind, ()) if doubt.reason]


class ReplyMonitor(ReplyWatcher):
    """Watches which replies are usable, and halts the run if the server is to blame."""

    def __init__(
        self,
        journal: Journal,
        model_named: Callable[[str], Model | None],
        halt: Callable[[Halted], None],
        *,
        retry_missing: bool,
        past: frozenset[Path],
    ) -> None:
        """`model_named` returns None for a model not to judge. A fork's `past` is not retried."""
        self._journal = journal
        self._model_named = model_named
        self._halt = halt
        self._retry_missing = retry_missing
        self._past = {attempt[:-1] for attempt in past} if retry_missing else set()
        self._began = round(time.time(), 3)
        self._states: dict[str, _ModelState | None] = {}
        self._missed = 0
        self._has_earlier_work = False
        self.problem = ""
        """Why the run was halted, if it was."""

    def accepted(self, scope: AskingScope, request: Request, reply: Attempt) -> None:
        if not (state := self._state_of(scope)):
            return
        state.asked += 1
        state.answered[kind := _kind_of(request)].append(copy_with(request, path=scope.path))
        if (doubts := state.doubts.get(kind)) and self._is_new(reply) and not self.problem:
            sent = reply.receipt.started
            state.doubts[kind] = [doubt for doubt in doubts if doubt.reply.receipt.started > sent]
            state.checked.pop(kind, None)

    def rejected(self, scope: AskingScope, request: Request, reply: Attempt) -> None:
        if self._is_new(reply) and (state := self._state_of(scope)):
            state.doubts.setdefault(_kind_of(request), []).append(
                _Doubt(scope.play, request, reply)
            )

    async def gave_up(
        self, scope: AskingScope, request: Request, last: Attempt, reason: str
    ) -> None:
        if not (state := self._state_of(scope)):
            return
        state.asked += 1
        kind = _kind_of(request)
        if not self._is_new(last):
            return
        state.doubts.setdefault(kind, []).append(_Doubt(scope.play, request, last, reason))
        async with state.checking:  # Those who fail meanwhile wait, and begin nothing new.
            unchecked = len(state.failures(kind)) - state.checked.get(kind, 0)
            if unchecked >= _IN_A_ROW and not self.problem:
                await self._check(state, kind, is_end=False)
        if self.problem:
            raise Halted(self.problem)

    def missed(self) -> None:
        self._missed += 1

    def done_elsewhere(self) -> None:
        self._has_earlier_work = True

    def may_ask_again(self, scope: AskingScope) -> bool:
        return self._retry_missing and scope.path not in self._past

    def forget_if_old(self, replies: Sequence[Attempt]) -> bool:
        if any(map(self._is_new, replies)):
            return False
        self._journal.forget_effects(reply.receipt.effect for reply in replies)
        self._journal.commit()  # A replay after an erasure reads through its own connection.
        return True

    async def check_at_end(self) -> None:
        """Check the model once more if any answers are missing with no usable reply after them."""
        for state in filter(None, self._states.values()):
            for kind in list(state.doubts):
                if state.failures(kind) and not self.problem:
                    try:
                        await self._check(state, kind, is_end=True)
                    except CallFailed:
                        break

    def forget_doubts(self) -> None:
        """Have the next run ask again wherever the server was to blame, or may well have been."""
        for state in filter(None, self._states.values()):
            failures = sum(len(state.failures(kind)) for kind in state.doubts)
            is_likely = failures >= _IN_A_ROW or (failures and not self._has_worked(state))
            if self.problem or is_likely:
                doubts = [doubt for of_kind in state.doubts.values() for doubt in of_kind]
                self._journal.forget_effects(doubt.reply.receipt.effect for doubt in doubts)
                for play in {doubt.play.key: doubt.play for doubt in doubts}.values():
                    play.reopen()

    async def _check(self, state: _ModelState, kind: ReplyKind, *, is_end: bool) -> None:
        """Drop the doubts of one kind, halt the run, or leave it to a later check."""
        failures, known = state.failures(kind), {*map(id, state.doubts[kind])}
        is_sound = await self._is_sound(state, kind, failures, is_end=is_end)
        state.checked[kind] = len(failures) if is_sound is None else 0
        if is_sound:
            state.doubts[kind] = [doubt for doubt in state.doubts[kind] if id(doubt) not in known]
        elif is_sound is not None:
            self.problem = (
                f"{state.name} is giving no usable replies. {failures[-1].reason} Check the "
                "server and its chat template, or choose another model."
            )
            self._halt(Halted(self.problem))

    async def _is_sound(
        self, state: _ModelState, kind: ReplyKind, failures: Sequence[_Doubt], *, is_end: bool
    ) -> bool | None:
        """Return whether the model works, or None if it is too early to tell."""
        bad_texts = {_text_of(doubt.reply) for doubt in failures}
        if not self._has_worked(state):
            if is_end or len({doubt.play.key for doubt in failures}) >= _MOST_FRUITLESS_UNITS:
                return False
            return (
                None if await _passes_control(state, [_trivial_request(kind)], bad_texts) else False
            )
        only_refusals = all(doubt.reply.finish == "refused" for doubt in failures)
        if only_refusals and len(failures) < _IN_A_ROW:
            return True
        # Replies that are well formed and vary were only not to the study's liking.
        texts = {_text_of(doubt.reply) for doubt in state.doubts[kind]}
        if len(texts) > 1 and all(_is_usable(doubt.request, doubt.reply) for doubt in failures):
            return True
        if controls := state.answered.get(kind):
            return await _passes_control(state, controls, bad_texts)
        others = [requests[-1] for requests in state.answered.values()]
        if others and not await _passes_control(state, others, set()):
            return False
        missing = min(self._missed, len(failures))
        is_much = is_end and missing > 1 and self._missed > _LARGE_SHARE * state.asked
        if not others or is_much or missing >= _MANY_MISSING:
            return await _passes_control(state, [_trivial_request(kind)], bad_texts)
        return True if is_end else None

    def _has_worked(self, state: _ModelState) -> bool:
        return bool(state.answered) or self._has_earlier_work

    def _is_new(self, reply: Attempt) -> bool:
        """Return whether this invocation got it from the model, and not an earlier one."""
        return self._began <= reply.receipt.started <= time.time() + 1

    def _state_of(self, scope: AskingScope) -> _ModelState | None:
        if (name := scope.model.profile.name) not in self._states:
            model = self._model_named(name)
            self._states[name] = _ModelState(model.profile.name, model) if model else None
        return self._states[name]


def _kind_of(request: Request) -> ReplyKind:
    return "choice" if request.options else "json" if request.schema else "text"


def _text_of(reply: Attempt) -> str:
    return "" if isinstance(reply, Choice) else reply.text


def _trivial_request(kind: ReplyKind) -> Request:
    options = (_CONTROL["right"], _CONTROL["wrong"]) if kind == "choice" else ()
    asked = format_choice_prompt(_CONTROL[kind], options) if options else _CONTROL[kind]
    schema = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
    return Request(
        messages=(Message("system", _CONTROL["system"]), Message("user", asked)),
        max_tokens=100,
        options=options,
        schema=schema if kind == "json" else None,
        path=("control", kind),
    )


async def _passes_control(
    state: _ModelState, controls: Iterable[Request], bad_texts: set[str]
) -> bool:
    """Send a few control requests, and return whether any gets a new, usable reply."""
    latest_first = list(controls)[::-1]
    for number in range(_CONTROL_TRIES):
        request = copy_with(latest_first[number % len(latest_first)], seed=next(state.seeds))
        reply: Attempt
        try:
            if request.options:
                reply = await state.model.choose(
                    copy_with(request, draw=request.draw or number > 1)
                )
            else:
                reply = await state.model.complete(request)
        except Exception as error:
            if isinstance(error, CallFailed) or state.model.profile.destination:
                raise
            return True  # A user's script need not be ready for a request that no study made.
        if _is_usable(request, reply) and _text_of(reply) not in bad_texts - {""}:
            return True
    return False


def _is_usable(request: Request, reply: Attempt) -> bool:
    if reply.finish != "whole":
        return False
    if isinstance(reply, Choice):
        return bool(reply.probabilities)
    if reply.calls:
        return True
    text = reply.text.removeprefix(request.lead)
    if not any(map(str.isalnum, text)):
        return False
    if not request.schema:
        return True
    try:
        fields = json.loads(text[text.find("{") : text.rfind("}") + 1])
    except ValueError:
        return False
    return all(name in fields for name in request.schema.get("required", ()))
