"""How the code that asks a model tells the run which replies were usable."""

from collections.abc import Callable, Sequence
from typing import Protocol

from townhall.core.model import Choice, Model, Path, Reply, Request

Attempt = Reply | Choice


class AskingPlay(Protocol):
    """What a watcher needs of the `Play` in which a request was made."""

    @property
    def key(self) -> str: ...

    @property
    def reopen(self) -> Callable[[], None]: ...


class AskingScope(Protocol):
    """What a watcher needs of the `Scope` in which a request was made."""

    model: Model
    path: Path

    @property
    def play(self) -> AskingPlay: ...


class ReplyWatcher:
    """Is told which replies were usable. This base does nothing; runs use `ReplyMonitor`."""

    def accepted(self, scope: AskingScope, request: Request, reply: Attempt) -> None:
        """Note that a reply was usable."""

    def rejected(self, scope: AskingScope, request: Request, reply: Attempt) -> None:
        """Note that a reply was unusable or a refusal."""

    async def gave_up(
        self, scope: AskingScope, request: Request, last: Attempt, reason: str
    ) -> None:
        """Note that no attempt gave an answer. Raises `Halted` if the server is to blame."""

    def missed(self) -> None:
        """Note that the study has counted an answer as missing."""

    def done_elsewhere(self) -> None:
        """Note that an earlier invocation or a cluster's worker finished a unit."""

    def may_ask_again(self, scope: AskingScope) -> bool:
        """Return whether to ask anew for an answer that an earlier invocation gave up on here."""
        return False

    def forget_if_old(self, replies: Sequence[Attempt]) -> bool:
        """Take replies out of the journal if all are an earlier invocation's, and say if so."""
        return False
