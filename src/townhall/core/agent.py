"""The contract between a world and whoever is in it."""

from collections.abc import Iterable
from typing import Any, Protocol, Self

from townhall.core.arguments import check_list, check_text, name_of, wrong_type
from townhall.core.events.base import Event
from townhall.core.scope import Scope


class Say(str):
    """Words, with what else their speaker means by them. An empty one passes the turn.

    `to` names who should speak next, and `options` are what they may answer. A `figure` is shown
    to people only. `final` ends a team's conversation. Assistants are told `findings` too, which
    no condition reads and no proxy runs.
    """

    to: str
    options: tuple[str, ...]
    figure: str
    final: bool
    result: dict[str, Any] | None
    findings: str

    def __new__(
        cls,
        text: str = "",
        *,
        to: "str | Agent" = "",
        options: Iterable[str] = (),
        figure: str = "",
        final: bool = False,
        result: dict[str, Any] | None = None,
        findings: str = "",
    ) -> Self:
        if text is None:
            raise wrong_type("text", "a string", text)
        if not isinstance(result, dict | None):
            raise wrong_type("result", "a dict", result)
        if isinstance(final, str):
            raise wrong_type("final", "True or False", final)
        say = super().__new__(cls, text)
        say.to, say.final, say.result = name_of(to or "", "to"), bool(final), result
        say.options = tuple(map(str, check_list(options, "options", "strings")))
        say.figure, say.findings = check_text(figure, "figure"), check_text(findings, "findings")
        return say


class Agent(Protocol):
    """Anything that can hear and speak: a model-played person, a human or a function.

    It may also have any of these. A world looks for them by name, not with `isinstance`, which
    from Python 3.12 misses those that a wrapper passes on through `__getattr__`.

    - `takes_turns`: false if a chat is never to give it a turn.
    - `is_person`: true if a human writes all its words. Where agents hand over, replies go to it.
    - `async last_word(scope, ended)`: words that keep a chat going as it ends, or "". The
      messages of an agent that has this are the chat's answer only for want of others.
    - `async conclude(scope)`: a `Say` with the typed result that a chat ended without, or None.
    - `async choose(scope, question, options)`: a `Choice`, which is its vote after a debate.
    - `person`: the `Person` that it plays. It then hears `Intervened` events, not words for them.
    """

    @property
    def name(self) -> str: ...

    def listen(self, event: Event) -> None:
        """Take in what happens: who `Joined`, what was `Said`. Ignore any other kind."""

    def adopt(self, goal: str) -> None:
        """Take on a goal."""

    async def act(self, scope: Scope, cue: str = "") -> str:
        """Say something. `cue` is a private direction for this turn."""
