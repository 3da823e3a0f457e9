"""An agent that represents a human: it asks them, runs code for them, or gives a set reply."""

from collections.abc import Mapping, Sequence
from typing import Literal

from townhall.agents.conditions import ConditionCheck
from townhall.agents.listener import Listener
from townhall.core.agent import Say
from townhall.core.events.talk import Said
from townhall.core.events.teams import Ended, Waiting
from townhall.core.model import Call
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clip_middle
from townhall.core.tool import Tool
from townhall.tools.calling import NO_OUTPUT, use
from townhall.tools.oversight import ask_person
from townhall.tools.sandbox import code_in
from townhall.tools.sandbox.limits import Language

_PROMPTS = load_prompts(__package__, "proxy")
_SHOWN_CHARACTERS = 4000

When = Literal["always", "never", "end", "stuck"]
"""When a proxy asks its human: at every turn, never, as the chat ends, or if it is stuck."""


class Proxy(Listener):
    """Speaks for a human in a team.

    `asks` says when the human is asked, and `default` is the answer if nobody is there. In other
    turns it runs the code that it was sent, with the tool in `runners` for that language. If there
    is no code, it says `reply`.
    """

    def __init__(
        self,
        name: str,
        asks: When | ConditionCheck,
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
        self._messages_read = 0
        self.spoke_in_person = False
        """Whether its last turn was a person's own words, and not a default or its own reply."""

    @property
    def takes_turns(self) -> bool:
        """Whether it has anything to do in an ordinary turn."""
        return bool(self._runners or self._reply) or self._asks not in ("never", "end", "stuck")

    @property
    def is_person(self) -> bool:
        """Whether a human writes all its messages."""
        return self._asks == "always"

    async def act(self, scope: Scope, cue: str = "") -> str:
        """Return what the human says if asked, or else the output of code or the set reply."""
        messages, news = self._messages_with_cue(cue), self.messages[self._messages_read :]
        self._messages_read, said = len(self.messages), ""
        if self.is_person or (callable(self._asks) and await self._asks(scope / "ask", messages)):
            said = await self._ask(
                scope, _format_latest(messages), messages[-1].options if messages else ()
            )
        self.spoke_in_person = bool(said) and said != self._default
        return self._record_reply(said or await self._run_code(scope, news) or Say(self._reply))

    async def last_word(self, scope: Scope, ended: Ended) -> str:
        """Ask the human whether to continue a chat that is ending, if `asks` calls for that."""
        if self._asks == "end":
            prompt = "last_word"
        elif self._asks == "stuck" and ended.reason in ("circles", "limit"):
            prompt = "stuck"
        else:
            return ""
        task, last = (
            clip_middle(self.messages[0].text, _SHOWN_CHARACTERS),
            _format_latest(self.messages),
        )
        asked = _PROMPTS[prompt].format(task=task, last=last, detail=ended.detail)
        said = await self._ask(scope, asked, ())
        # A default that kept the talk going every time would never let it end.
        if said == self._default and any(
            message.speaker == self.name and message.text == said for message in self.messages
        ):
            return ""
        return "" if isinstance(said, Say) and said.final else self._record_reply(said)

    async def _ask(self, scope: Scope, text: str, options: tuple[str, ...]) -> str:
        question = Waiting(id="", who=self.name, text=text, options=options)
        answer = await ask_person(scope, question, self._default)
        return Say(answer, final=True) if answer.lower() == "exit" else answer

    async def _run_code(self, scope: Scope, news: Sequence[Said]) -> str:
        """Run the code in the latest of these messages that has any, and describe its output."""
        if not (blocks := self._find_code(news)):
            return ""
        # Models split one program over several blocks, and variables do not outlast a call.
        languages = {language for language, _ in blocks}
        if len(languages) == 1:
            blocks = [(languages.pop(), "\n".join(code for _, code in blocks))]
        calls = [
            Call(language, {"code" if language == "python" else "command": code})
            for language, code in blocks
        ]
        replies = []
        for used in await use(scope, self.name, list(self._runners.values()), calls):
            prompt = {"ok": "ran", "refused": "refused"}.get(used.outcome, "failed")
            if used.result == NO_OUTPUT:
                prompt = "silent"
            replies.append(_PROMPTS[prompt].format(text=used.result))
        return "\n".join(replies)

    def _find_code(self, messages: Sequence[Said]) -> list[tuple[Language, str]]:
        """Return the language and code of each runnable block in the last message that has any."""
        for said in reversed(messages):
            if said.speaker == self.name or said.role == "moderator":
                continue
            if blocks := [block for block in code_in(said.text) if block[0] in self._runners]:
                return blocks
        return []


def _format_latest(messages: Sequence[Said]) -> str:
    if not messages:
        return ""
    last = messages[-1]
    return f"{last.speaker}: {clip_middle(last.text, _SHOWN_CHARACTERS)}\n{last.figure}".strip()
