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
"""Only a live run acts on the world. A rehearsal, for an estimate, makes do with filler."""
BOOKKEEPING = ("bookkeeping",)
"""The path of what is stored beside the effects, and is not the result of any call."""


class RunContext(Protocol):
    mode: RunMode
    folder: Path
    limits: tuple[int | None, float | None]
    """This invocation's `--max-calls` and `--budget`."""

    def charge(self, what: str, dollars: float | None) -> None:
        """Take a tool's price out of the budget. Raises `Halted` if it may not fit."""

    def stored(self, key: bytes) -> str | None:
        """Give an effect's result, if the journal has it."""

    async def store(self, key: bytes, path: model.Path, result: str) -> None:
        """Journal an effect's result, and wait until it would survive a crash."""

    def blob(self, name: str) -> bytes: ...

    def add_blob(self, content: bytes) -> str:
        """Journal a file's content, once, and give the name that it has there."""

    def model(self, which: str | model.Model) -> model.Model:
        """Give a model that one of the study's agents names, on the run's budget."""

    def note(self, text: str) -> None:
        """Tell the user something, unless the run is quiet."""

    async def ask(self, question: Waiting, *, needed: bool) -> str | Decision | None:
        """Put a question to a person. None if nobody is there, unless `needed` and told to wait.

        An approval gets text only if it was typed at the terminal, at that approval's own prompt.
        """

    async def shared(self, key: bytes, opening: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """Open something, such as a connection, once for the whole run."""
