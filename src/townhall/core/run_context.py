"""What a run provides besides its model."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from townhall.core import model
from townhall.core.approvals import Decision
from townhall.core.events.teams import Waiting

T = TypeVar("T")
RunMode = Literal["live", "offline", "rehearsal"]
"""Only a live run acts on the world. A rehearsal is a dry run, which gets filler for replies."""
BOOKKEEPING = ("bookkeeping",)
"""The path of what is stored beside the effects, and is not the result of any call."""


class RunContext(Protocol):
    """The services that tools and agents get from a run: its journal, its folder and its user."""

    mode: RunMode
    folder: Path
    """The run's folder."""
    limits: tuple[int | None, float | None]
    """This invocation's `--max-calls` and `--budget`."""

    def charge(self, what: str, dollars: float | None) -> None:
        """Take a tool's price out of the budget. Raises `Halted` if it may not fit."""

    def stored(self, key: bytes) -> str | None:
        """Return the result that the journal has under this key, or None."""

    async def store(self, key: bytes, path: model.Path, result: str) -> None:
        """Journal an effect's result, and wait until it would survive a crash."""

    def blob(self, name: str) -> bytes:
        """Return the content of a file that `add_blob` stored."""

    def add_blob(self, content: bytes) -> str:
        """Store a file's content in the journal, once, and return its hash."""

    def model(self, which: str | model.Model) -> model.Model:
        """Return a model that one of the study's agents names. It shares the run's budget."""

    def note(self, text: str) -> None:
        """Tell the user something, unless the run is quiet."""

    async def ask(self, question: Waiting, *, needed: bool) -> str | Decision | None:
        """Put a question to a person, and return the answer, or None if nobody is there.

        If the answer is `needed` and the run was told to wait, this waits for it. An approval gets
        text only if that was typed at the terminal, at the approval's own prompt.
        """

    async def shared(self, key: bytes, opening: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """Open something, such as a connection, once for the whole run."""
