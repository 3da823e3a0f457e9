"""An assistant's tools: all that it has, those that it is shown, and those that end its turn."""

import contextlib
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from pydantic import BaseModel

from townhall.agents.conditions import decide
from townhall.core.agent import Say
from townhall.core.errors import Unanswered
from townhall.core.events.teams import Used
from townhall.core.model import Offer
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped
from townhall.core.tool import UNREPEATABLE, Arguments, Site, Tool, handle, spell
from townhall.tools.catalogue import FIND, MOST_SHOWN, Catalogue
from townhall.tools.functions import checker_of

_PROMPTS = load_prompts(__package__, "assistant")
FINISH = "finish"
_JUDGED = 1000
"""Characters of a message that may be a hand-off."""


def handoff_name(name: str) -> str:
    return handle(f"hand_to_{name}")


@dataclass(frozen=True, kw_only=True)
class Toolbox:
    """Frozen, so that what a strategy's copy of an agent finds is not shown to the agent."""

    handoffs: Mapping[str, str]
    result: type[BaseModel] | None
    relays: bool
    is_filled: bool = False
    own: Sequence[Tool] = ()
    signals: Sequence[Tool] = ()
    """The tools that end a turn."""
    catalogue: Catalogue | None = None
    shown: Sequence[str] = ()
    """Those of the catalogue's tools that are on offer."""
    window: int | None = None

    def filled(self, scope: Scope, own: Sequence[Tool]) -> Self:
        """`scope` is on the model that is to be offered them."""
        signals = []
        for name, about in self.handoffs.items():
            told = _PROMPTS["hand_over"].format(name=name, about=about).strip()
            offer = Offer(handoff_name(name), told, {"type": "object", "properties": {}})
            signals.append(_signal(offer, _PROMPTS["handed_over"].format(name=name), dict))
        if form := self.result:
            offer = Offer(FINISH, _PROMPTS["finish"], form.model_json_schema())
            signals.append(_signal(offer, _PROMPTS["finished"], checker_of(form)))
        box = replace(self, is_filled=True, own=own, signals=signals)
        if len(own) <= MOST_SHOWN:
            return box
        catalogue, window = Catalogue(own), scope.model.profile.window
        return replace(box, own=[*own, catalogue.finder], catalogue=catalogue, window=window)

    @property
    def tools(self) -> Sequence[Tool]:
        return [*self.own, *self.signals]

    def offers(self, tools: Sequence[Tool]) -> tuple[Offer, ...]:
        if self.catalogue:
            tools = self.catalogue.offered(tools, self.shown, self.window)
        return tuple(tool.offer for tool in tools)

    async def searched(self, scope: Scope, need: str) -> Self:
        assert self.catalogue
        found = await self.catalogue.search(scope, need)
        return replace(self, shown=self.catalogue.with_found(self.shown, found))

    def after(self, call: Used) -> Self:
        if not self.catalogue:
            return self
        return replace(self, shown=self.catalogue.after(self.shown, call))

    def ending(self, used: Sequence[Used], before: Sequence[Used]) -> Say | None:
        """Give the words that end the turn, if these calls do. `before` are its earlier ones."""
        handoffs = {handoff_name(name): name for name in self.handoffs}
        for it in (it for it in used if it.outcome == "ok"):
            if it.tool == FINISH and self.result:
                return result_of(self.result.model_validate(it.arguments))
            if it.tool in handoffs:
                return self.handed(handoffs[it.tool], it.result, [*before, *used])
        if self.relays and all(it.outcome == "ok" and it.tool != FIND for it in used):
            return Say("\n".join(it.result for it in used))
        return None

    def handed(self, to: str, text: str, used: Sequence[Used]) -> Say:
        """Whoever takes over is told what was found and done, or they would invent it."""
        signals = {FIND, *(it.name for it in self.signals)}
        gave = (
            _PROMPTS["result"].format(tool=spell(it.tool, it.arguments), text=it.result)
            for it in used
            if it.outcome == "ok" and it.tool not in signals
        )
        return Say(text, to=to, findings="\n".join(gave))

    async def promised(self, scope: Scope, text: str) -> str:
        """Give whom these words hand over to. A small model often says so, and makes no call."""
        for name in (it for it in self.handoffs if it.casefold() in text.casefold()):
            # Asked yes or no, it says yes to any mention.
            forms = (
                _PROMPTS[it].format(name=name) for it in ("promises", "mentions", "asks_first")
            )
            with contextlib.suppress(Unanswered):
                question = _PROMPTS["promised"].format(text=clipped(text, _JUDGED))
                if (await decide(scope / "promised" / name, question, [*forms]))[0] > 0.5:
                    return name
        return ""


class SharedResults:
    """Keeps one reply from repeating the unrepeatable calls of another reply in the same turn.

    A strategy such as `critique` has the agent reply several times. The nth time that a reply
    makes a call, it gets what that call gave the nth time in an earlier reply.
    """

    def __init__(self, results: list[Used], tools: Sequence[Tool]) -> None:
        self._results = results
        self._unclaimed = list(results)
        self._unrepeatable = {tool.name for tool in tools if tool.kind in UNREPEATABLE}
        self.tools = [
            replace(tool, run=functools.partial(self._run, tool))
            if results and tool.name in self._unrepeatable
            else tool
            for tool in tools
        ]

    def note(self, used: Sequence[Used]) -> None:
        for call in used:
            if earlier := self._earlier(call.tool, call.arguments):
                self._unclaimed.remove(earlier)
            elif call.outcome == "ok" and call.tool in self._unrepeatable:
                self._results.append(call)

    async def _run(self, tool: Tool, arguments: Arguments, site: Site) -> str:
        earlier = self._earlier(tool.name, arguments)
        return earlier.result if earlier else await tool.run(arguments, site)

    def _earlier(self, tool: str, arguments: Arguments) -> Used | None:
        same = (
            call for call in self._unclaimed if (call.tool, call.arguments) == (tool, arguments)
        )
        return next(same, None)


def _signal(offer: Offer, answer: str, check: Callable[[Arguments], object]) -> Tool:
    """Make a tool whose call is all that matters."""

    async def run(arguments: Arguments, site: Site) -> str:
        return answer

    return Tool(offer=offer, run=run, check=check, kind="inline")


def result_of(filled: BaseModel) -> Say:
    result = filled.model_dump(mode="json", by_alias=True)
    return Say(json.dumps(result, ensure_ascii=False), final=True, result=result)
