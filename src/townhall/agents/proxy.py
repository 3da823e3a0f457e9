"""An agent that stands for a person: it asks them, or replies by itself by running code."""

from collections.abc import Mapping, Sequence
from typing import Literal

from townhall.agents.conditions import Condition
from townhall.agents.listener import Listener
from townhall.core.agent import Say
from townhall.core.events.talk import Said
from townhall.core.events.teams import Ended, Waiting
from townhall.core.model import Call
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped
from townhall.core.tool import Tool
from townhall.tools.calling import NO_OUTPUT, use
from townhall.tools.oversight import ask_person
from townhall.tools.sandbox import code_in

_PROMPTS = load_prompts(__package__, "proxy")
_SHOWN = 4000

When = Literal["always", "never", "end", "stuck"]


class Proxy(Listener):
    def __init__(
        self,
        name: str,
        asks: When | Condition,
        runners: Mapping[str, Tool],
        *,
        default: str | None,
        reply: str,
    ) -> None:
        super().__init__(name)
        self._asks = asks
        self._runners = runners
        self._default = default
        self._reply = reply
        self._read = 0
        self.spoke_in_person = False
        """Whether its last turn was a person's own words, and not a default or its own reply."""

    @property
    def takes_turns(self) -> bool:
        return bool(self._runners or self._reply) or self._asks not in ("never", "end", "stuck")

    @property
    def is_person(self) -> bool:
        return self._asks == "always"

    async def act(self, scope: Scope, cue: str = "") -> str:
        messages, news = self._prompted(cue), self.messages[self._read :]
        self._read, said = len(self.messages), ""
        if self.is_person or (callable(self._asks) and await self._asks(scope / "ask", messages)):
            said = await self._ask(
                scope, _latest(messages), messages[-1].options if messages else ()
            )
        self.spoke_in_person = bool(said) and said != self._default
        return self._said(said or await self._run(scope, news) or Say(self._reply))

    async def last_word(self, scope: Scope, ended: Ended) -> str:
        """Give what the person says to a conversation that is about to end, if they are asked."""
        if self._asks == "end":
            form = "last_word"
        elif self._asks == "stuck" and ended.reason in ("circles", "limit"):
            form = "stuck"
        else:
            return ""
        task, last = clipped(self.messages[0].text, _SHOWN), _latest(self.messages)
        asked = _PROMPTS[form].format(task=task, last=last, detail=ended.detail)
        said = await self._ask(scope, asked, ())
        # A default that kept the talk going every time would never let it end.
        if said == self._default and any(
            it.speaker == self.name and it.text == said for it in self.messages
        ):
            return ""
        return "" if getattr(said, "final", False) else self._said(said)

    async def _ask(self, scope: Scope, text: str, options: tuple[str, ...]) -> str:
        question = Waiting(id="", who=self.name, text=text, options=options)
        answer = await ask_person(scope, question, self._default)
        return Say(answer, final=True) if answer.lower() == "exit" else answer

    async def _run(self, scope: Scope, news: Sequence[Said]) -> str:
        """Run the code in the latest message that has any, of those since its last turn."""
        for said in (
            it for it in reversed(news) if it.speaker != self.name and it.role != "moderator"
        ):
            if blocks := [it for it in code_in(said.text) if it[0] in self._runners]:
                break
        else:
            return ""
        # Models split one program over several blocks, and variables do not outlast a call.
        language = blocks[-1][0]
        if all(it[0] == language for it in blocks):
            blocks = [(language, "\n".join(code for _, code in blocks))]
        calls = [Call(it, {"code" if it == "python" else "command": code}) for it, code in blocks]
        replies = []
        for used in await use(scope, self.name, list(self._runners.values()), calls):
            form = {"ok": "ran", "refused": "refused"}.get(used.outcome, "failed")
            form = "silent" if used.result == NO_OUTPUT else form
            replies.append(_PROMPTS[form].format(text=used.result))
        return "\n".join(replies)


def _latest(messages: Sequence[Said]) -> str:
    shown = (f"{it.speaker}: {clipped(it.text, _SHOWN)}\n{it.figure}" for it in messages[-1:])
    return "".join(shown).strip()
