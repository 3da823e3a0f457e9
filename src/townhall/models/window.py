"""What a run knows of a model's context window, so that one refusal serves every agent and unit.

A request that is sure to be refused is not sent. Its caller gets the `Overflow` that the server
would have given, and the journal keeps it like a real one. A replay therefore takes the same
course, whichever call met the server's refusal first.
"""

import json
from typing import NamedTuple

from townhall.core.errors import Overflow
from townhall.core.model import Request, estimate_tokens, estimate_tool_tokens

USUAL_LIMIT = 32_000
"""The tokens that a prompt is kept to where the window is unknown, if it can be shortened."""


class _Size(NamedTuple):
    text: int
    """The bytes of the messages."""
    extras: int
    """About the bytes of the schema and the tools, which only some servers count."""
    images: int
    reply: int
    """The reply's limit in tokens, which only some servers count."""

    @classmethod
    def of(cls, request: Request) -> "_Size":
        extras = len(json.dumps(request.schema)) if request.schema else 0
        extras += 4 * estimate_tool_tokens(request.tools) if request.tools else 0
        text = sum(len(message.text.encode()) for message in request.messages)
        images = sum(len(message.images) for message in request.messages)
        return cls(text, extras, images, request.max_tokens)

    def covers(self, other: "_Size") -> bool:
        """Return whether this request is at least as large as another in every respect."""
        return all(mine >= theirs for mine, theirs in zip(self, other, strict=True))


class Window:
    """Learns how long a prompt may be from the requests that a server accepts and refuses."""

    def __init__(self, known_tokens: int | None) -> None:
        self._is_given = known_tokens is not None
        self._stated: int | None = None
        """The window in tokens, if a refusal named it."""
        self._refused: list[_Size] = []
        self._longest_accepted = 0
        self._tokens_per_byte = 0.0
        self._extra_tokens: dict[int, float] = {}
        """The least that the server has counted for a schema or for tools, by their size."""

    def note_accepted(self, request: Request, prompt_tokens: int) -> None:
        """Measure the server's tokens on the longest prompt, where its framing counts least."""
        is_longest = prompt_tokens > self._longest_accepted
        has_extras = bool(request.schema or request.tools)
        if not (is_longest or (has_extras and self._stated)) or (size := _Size.of(request)).images:
            return
        if is_longest and not (has_extras and self._stated and self._tokens_per_byte):
            self._longest_accepted, self._extra_tokens = prompt_tokens, {}
            self._tokens_per_byte = (prompt_tokens - 1) / max(size.text + size.extras, 1)
        if has_extras:
            extra = prompt_tokens - 1 - size.text * self._tokens_per_byte
            self._extra_tokens[size.extras] = min(extra, self._extra_tokens.get(size.extras, extra))

    def note_refused(self, request: Request, overflow: Overflow) -> None:
        """Remember the size of a request that the server refused as too long."""
        if overflow.assumed:
            return
        self._stated = overflow.window or self._stated
        size = _Size.of(request)
        if not any(map(size.covers, self._refused)):
            self._refused = [size, *(other for other in self._refused if not other.covers(size))]

    def check(self, request: Request) -> None:
        """Raise `Overflow` if the caller should send its shorter request instead of this one."""
        if not request.shrinkable:
            return
        if not (self._is_given or request.keep_whole) and is_long(request):
            raise Overflow(USUAL_LIMIT, assumed=True)
        if self._refused:
            size = _Size.of(request)
            tokens = size.text * self._tokens_per_byte + self._extra_tokens.get(size.extras, 0)
            is_over = self._stated and tokens > self._stated
            if is_over or any(map(size.covers, self._refused)):
                raise Overflow(self._stated)


def is_long(request: Request) -> bool:
    """Return whether a prompt exceeds the limit that holds where no window is known."""
    return estimate_tokens(request.messages) > USUAL_LIMIT
