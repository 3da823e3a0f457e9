"""The contract between a world and whoever is in it."""

from collections.abc import Iterable
from typing import Any, Protocol, Self

from townhall.core.events import Event
from townhall.core.scope import Scope


class Say(str):
    """Words, with what else their speaker means by them. An empty one passes the turn.

    `to` names who should speak next, and `options` are what they may answer. A `figure` is shown
    to people only. `final` ends a team's conversation.
    """

    to: str
    options: tuple[str, ...]
    figure: str
    final: bool
    result: dict[str, Any] | None

    def __new__(
        cls,
        text: str = "",
        *,
        to: str = "",
        options: Iterable[str] = (),
        figure: str = "",
        final: bool = False,
        result: dict[str, Any] | None = None,
    ) -> Self:
        say = super().__new__(cls, text)
        say.to, say.options, say.figure = to, tuple(map(str, options)), figure
        say.final, say.result = final, result
        return say


class Agent(Protocol):
    """Anything that can hear and speak: a model-played person, a human or a function."""

    @property
    def name(self) -> str: ...

    def listen(self, event: Event) -> None:
        """Take in what happens: who `Joined`, what was `Said`. Ignore any other kind."""

    def adopt(self, goal: str) -> None:
        """Take on a goal."""

    async def act(self, scope: Scope, cue: str = "") -> str:
        """Say something. `cue` is a private direction for this turn."""
