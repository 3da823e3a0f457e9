"""The contract between a world and the agents in it."""

from collections.abc import Iterable
from typing import Any, Protocol, Self

from townhall.core.arguments import check_list, check_text, name_of, wrong_type
from townhall.core.events.base import Event
from townhall.core.scope import Scope


class Say(str):
    """A message, together with what its speaker means to happen next. It is a string.

    An empty message passes the turn. `to` names who should speak next, and `options` lists what
    they may answer. `figure` is shown to humans only. `final` ends a team's conversation, with
    `result` as its typed result. `findings` is extra text that assistants read, but that no stop
    condition checks and no proxy runs.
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
    """Anything that can listen and speak: a person played by a model, a human or a function.

    These four members are all that an agent needs. `core/capabilities.py` names the optional ones,
    such as voting.
    """

    @property
    def name(self) -> str:
        """The name under which its messages are recorded. It is unique within a world."""

    def listen(self, event: Event) -> None:
        """Take in an event, such as who `Joined` or what was `Said`. Ignore unknown kinds."""

    def adopt(self, goal: str) -> None:
        """Take on a goal to pursue in later turns."""

    async def act(self, scope: Scope, cue: str = "") -> str:
        """Return the message for this turn. `cue` is a private direction for this turn only."""
