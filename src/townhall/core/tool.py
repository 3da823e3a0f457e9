"""The contract between an agent and what it can use."""

import json
import re
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from townhall.core.errors import CallFailed
from townhall.core.model import Offer
from townhall.core.scope import Scope

Arguments = dict[str, Any]
Kind = Literal["pure", "workspace", "stateful", "external"]
"""What a resumed run must do about the tool's calls; see `tools/calling.py`."""

AnyKind = Kind | Literal["undeclared", "inline"]
"""An `undeclared` tool is a user's function that does not say its kind. An `inline` tool, such as
asking another agent, journals its own steps."""
UNREPEATABLE = ("external", "undeclared")
"""The kinds whose calls may act on the world."""

TIMEOUT, MAX_OUTPUT = 60.0, 4000


class ToolError(Exception):
    """A call did not work. The message is for the agent, who may try something else."""


class Forbidden(ToolError):
    """A call is not to be made, however it is worded."""


class TryLater(Exception):
    """A tool's failure may pass. Its task stops, and the next run makes the call again."""


class NotSent(CallFailed):
    """No request of the call went out, so making it again repeats nothing."""


@dataclass(frozen=True, slots=True)
class Site:
    """Where a call takes place."""

    scope: Scope
    workspace: Path
    """It exists, and is up to date, for a tool of that kind."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    offer: Offer
    run: Callable[[Arguments, Site], Awaitable[str]]
    check: Callable[[Arguments], object]
    """Raises `ToolError`, saying what to correct."""
    kind: AnyKind = "pure"
    function: object = None
    """The user's function, if it is one. Secrets that are bound to it are masked in its errors."""
    version: str = ""
    """A result is reused only while this stays the same."""
    timeout: float | None = TIMEOUT
    max_output: int = MAX_OUTPUT
    """In characters."""
    approve: bool | Callable[[Arguments], object] = False
    default: str | None = None
    """The answer to a request for approval when nobody is there."""
    price: float | None = 0
    """In US dollars a call. None if a call costs money, but not how much."""
    writes: bool = False
    """Whether an external tool leaves files in the workspace."""
    reset: Callable[[], object] | None = None
    """Clears a stateful tool's state."""

    @property
    def name(self) -> str:
        return self.offer.name


def spell(tool: str, arguments: Any) -> str:
    """Write a call for a person to read."""
    pairs = arguments.items() if isinstance(arguments, dict) else [("arguments", arguments)]
    listed = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in pairs)
    return f"{tool}({', '.join(listed)})"


def handle(name: str) -> str:
    """Spell a name as every provider accepts a tool's. Other scripts are spelt by code point."""
    plain = (it for it in unicodedata.normalize("NFKD", name) if not unicodedata.combining(it))
    spelt = "".join(it if it.isascii() or not it.isalnum() else f"{ord(it):x}" for it in plain)
    return re.sub(r"[^A-Za-z0-9_-]+", "_", spelt)[:64]
