"""One person tries one task on a piece of software, thinking aloud, while their patience lasts."""

import base64
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import Field, create_model

from townhall.agents.context import Context
from townhall.core.errors import Unanswered
from townhall.core.events.common import Missed
from townhall.core.model import Request
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped, one_line, shortened
from townhall.models.asking import ask_typed
from townhall.people import Person
from townhall.studies.usability.events import Ending, Finished, Stepped
from townhall.tools.screens import Control, Move, Screen

_SAYS = load_prompts(__package__, "trying")
LEVELS = ("low", "medium", "high")
SETBACKS = dict(zip(LEVELS, (2, 3, 5), strict=True))
"""By patience: the one at which they give up."""
_TAKEN_IN = dict(zip(LEVELS, (12, 20, 40), strict=True))
"""By skill: how many controls they see before they must scroll."""
_WAYWARD = dict(zip(LEVELS, (0.9, 0.6, 0.3), strict=True))
_READ, _REMEMBERED = 1200, 8

Software = Callable[[Scope, Move], Awaitable[Screen]]


@dataclass(frozen=True, kw_only=True)
class Trial:
    person: Person
    patience: str
    skill: str
    task: str
    is_done: Callable[[Screen], bool] | None
    """Without it, the person says when they have finished."""
    software: Software
    noun: str
    """What the software is, such as `a website`."""
    max_steps: int

    async def play(self, scope: Scope) -> None:
        screen = await self.software(scope / "start", opening := Move(do="open"))
        _record(scope, Stepped(place=screen.place, action="Start", move=opening), screen)
        try:
            ending, screen = await self._steps(scope, screen)
        except _Silent as silence:
            ending, screen = "silent", silence.screen
            scope.emit(Missed(who=self.person.id, what="a step", reason=str(silence.__cause__)))
        scope.emit(Finished(ending=ending, place=screen.place, picture=_picture(scope, screen)))

    async def _steps(self, scope: Scope, screen: Screen) -> tuple[Ending, Screen]:
        history, useless = list[str](), set[tuple[str, str]]()
        seen, setbacks, scrolled, depth = {_state(screen)}, 0, 0, 0
        for number in range(1, self.max_steps + 1):
            if self.is_done and self.is_done(screen):
                return "done", screen
            at, most = scope / f"step {number}", _TAKEN_IN[self.skill]
            usable = [it for it in screen.controls if (_state(screen), it.words) not in useless]
            offered = usable[scrolled : scrolled + most]
            offered += [Control(_SAYS["back"], Move(do="back"))] * (depth > 0)
            others = [_SAYS["scroll"]] * (len(usable) > most)
            others += [_SAYS["finish"]] * (not self.is_done and number > 1)
            if not (offered or others):
                return "gave up", screen
            thought, action, text = await self._decide(at, screen, history, offered, others)
            step = Stepped(place=screen.place, thought=thought, action=action)
            if action in others:
                scope.emit(step)
                if action == _SAYS["finish"]:
                    return "claimed", screen
                scrolled = (scrolled + most) * (scrolled + most < len(usable))
                continue
            move = next(it.move for it in offered if it.words == action)
            move = replace(move, text=text) if move.do == "type" else move
            before, screen = screen, await self.software(at / "move", move)
            _record(scope, replace(step, move=move), screen)
            if screen.place != before.place:
                scrolled, depth = 0, depth + (-1 if move.do == "back" else 1)
            trouble = next((it for it in screen.faults if it.sort in _FELT), None)
            is_same = _state(screen) == _state(before)
            if (is_same or (trouble and trouble.sort != "message")) and screen.picture:
                useless.add((_state(before), action))
            setbacks += bool(trouble) or (_state(screen) in seen and move.do != "back")
            seen.add(_state(screen))
            history.append(_told(action, move, screen, is_same))
            if setbacks == SETBACKS[self.patience] and not (self.is_done and self.is_done(screen)):
                return "gave up", screen
        return "done" if self.is_done and self.is_done(screen) else "too long", screen

    async def _decide(
        self,
        scope: Scope,
        screen: Screen,
        history: Sequence[str],
        offered: Sequence[Control],
        others: Sequence[str],
    ) -> tuple[str, str, str]:
        """Give a thought, an action and any text to type."""
        actions: Any = (*(it.words for it in offered), *others)
        fields: dict[str, Any] = {
            "thought": (str, Field(max_length=200)),
            "action": (Literal[actions], ...),
        }
        if types := any(it.move.do == "type" for it in offered):
            fields["text"] = str, Field(max_length=300)
        cue = _SAYS["step"].format(
            task=self.task,
            history="".join(history[-_REMEMBERED:]) or _SAYS["nothing"],
            screen=clipped(screen.text, _READ),
            actions="".join(f"\n- {it}" for it in actions),
            typing=_SAYS["typing"] * types,
        )
        system = _SAYS["system"].format(
            noun=self.noun, person=self.person.describe(), skill=_SAYS[self.skill]
        )
        request = Request(messages=(), max_tokens=220, temperature=_WAYWARD[self.skill])
        form = create_model("Step", **fields)
        try:
            said: Any = await Context(system).ask(
                scope, request, cue, lambda s, r: ask_typed(s, r, form)
            )
        except Unanswered as silence:
            raise _Silent(screen) from silence
        return one_line(said.thought), said.action, one_line(getattr(said, "text", ""))


_FELT = ("http", "dead", "unusable", "message")
"""The faults that a person notices. They do not see the console."""


class _Silent(Exception):
    def __init__(self, screen: Screen) -> None:
        self.screen = screen


def _state(screen: Screen) -> str:
    return "\n".join([screen.place, screen.text, *(it.words for it in screen.controls)])


def _told(action: str, move: Move, screen: Screen, is_same: bool) -> str:
    did = f"\n- {action}" + f': "{move.text}"' * (move.do == "type")
    if is_same:
        return did + _SAYS["unchanged"]
    return did if screen.picture else f"{did} → {shortened(screen.text, 200)}"


def _picture(scope: Scope, screen: Screen) -> str:
    return base64.b64encode(scope.context.blob(screen.picture)).decode() if screen.picture else ""


def _record(scope: Scope, step: Stepped, screen: Screen) -> None:
    picture = _picture(scope, screen) if screen.faults else ""
    reply = "" if screen.picture else clipped(screen.text, 2000)
    scope.emit(replace(step, faults=screen.faults, reply=reply, picture=picture))
