"""How the code that asks a model tells the run which replies were usable."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from townhall.core.model import Choice, Reply, Request

if TYPE_CHECKING:
    from townhall.core.scope import Scope

Attempt = Reply | Choice


class ReplyWatcher:
    """Is told which replies were usable. This base does nothing; runs use `ReplyMonitor`."""

    def accepted(self, scope: "Scope", request: Request, reply: Attempt) -> None:
        """Note that a reply was usable."""

    def rejected(self, scope: "Scope", request: Request, reply: Attempt) -> None:
        """Note that a reply was unusable or a refusal."""

    async def gave_up(self, scope: "Scope", request: Request, last: Attempt, reason: str) -> None:
        """Note that no attempt gave an answer. Raises `Halted` if the server is to blame."""

    def missed(self) -> None:
        """Note that the study has counted an answer as missing."""

    def done_elsewhere(self) -> None:
        """Note that an earlier invocation or a cluster's worker finished a unit."""

    def may_ask_again(self, scope: "Scope") -> bool:
        """Return whether to ask anew for an answer that an earlier invocation gave up on here."""
        return False

    def forget_if_old(self, replies: Sequence[Attempt]) -> bool:
        """Take replies out of the journal if all are an earlier invocation's, and say if so."""
        return False
