"""A person's decision on a tool call.

It has its own type, so that no chat text can pass for one.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from townhall.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Whether a tool call may be made, and with which arguments."""

    approved: bool
    arguments: dict[str, Any] | None = None
    """If given, these replace all the arguments of an approved call."""
    reason: str = ""
    """Why the call is refused. The agent is told."""

    def __str__(self) -> str:
        if self.arguments is not None:
            return json.dumps(self.arguments, ensure_ascii=False)
        if self.approved:
            return "yes"
        return f"No: {self.reason}" if self.reason else "no"


def parse_arguments(written: str | Mapping[str, Any]) -> dict[str, Any]:
    """Read a call's arguments from JSON text or a mapping, or raise `InputError`."""
    try:
        arguments = json.loads(written if isinstance(written, str) else json.dumps(dict(written)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise InputError('The arguments must be a JSON object, like {"to": "bo@example.com"}.')
    return arguments
