"""Work out from a server's error what to do about it."""

import email.utils
import json
import math
import re
import time
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any

from townhall.core.errors import (
    BLIND_REMEDY,
    CallFailed,
    Denied,
    Halted,
    Overflow,
    RateLimited,
    Transient,
)
from townhall.core.text import one_line
from townhall.models.remote.wire import Json

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|prompt is too long|input tokens? (count|exceed)"
)
"""A server's words for a prompt that is too long."""
_WINDOW = re.compile(
    r'"n_ctx": ?(\d+)|context length is (?:only )?(\d+)|context size \((\d+)|> (\d+) maximum'
    r"|tokens allowed \((\d+)|configured limit of (\d+)"
)
"""The size of the context window, as various servers state it in such an error."""
# One request that is over a whole minute's allowance never succeeds, however long it waits.
_TOO_LARGE = re.compile(r"request too large.{0,200} on (?:input )?tokens per .{0,20}limit (\d+)")
# Gemini's temporary 429 also says "exceeded your current quota", so that phrase decides nothing.
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance|credits are depleted|spend_limit|usage limits|budget limit"
    r'|key limit exceeded|"quotaid": ?"[^"]*perday'
)
_FILTERED = re.compile(r"content_filter|content_policy|moderation|flagged")
_BAD_KEY = re.compile(r"valid api key|api key not valid|api_key_invalid")
_NO_MODEL = re.compile(
    r"model_not_found|(not a valid|invalid|unknown) model|model .{0,100}(not found|not exist)"
)
"""A server's words for a model that it does not have."""
_NO_SYSTEM = re.compile(r"system role|role.{0,20}'system'|roles must alternate|developer instruct")
_NO_EMBEDDINGS = re.compile(r"\bnot?\b.{0,40}embedding|access to model|pooling type")
_NO_IMAGES = re.compile(
    r"image input is not supported|image_url is only supported|not a multimodal model"
    r"|support (image|multimodal|vision)|required for image input"
)
"""A server's words for a model that cannot read images."""
_DROPPABLE = ("logprobs", "reasoning_effort", "seed", "temperature", "response_format", "tools")
_SYNONYMS = {
    "response_format": "response_format|json_schema",
    # Calls that are spelt out in the text need no signed reasoning sent back with them.
    "tools": "tools|tool_choice|thought_signature|reasoning details",
}
_NO_TOOL_ROUTE = re.compile(r"no endpoints found that support [^.]*tool")


@dataclass(frozen=True)
class Failure:
    """An error as the server sent it."""

    status: int
    text: str
    headers: Mapping[str, str]
    key: str = field(default="", repr=False)
    """Some servers quote the key that they refuse, and messages reach the journal."""

    @property
    def filtered(self) -> bool:
        """Whether the provider's content filter refused the request."""
        return self.status in (400, 403) and bool(_FILTERED.search(self.text.lower()))

    @property
    def lacks_embeddings(self) -> bool:
        """Whether this answer to a request for embeddings says that the server has none."""
        unsupported = self.status in (400, 403, 422, 500) and _NO_EMBEDDINGS.search(
            self.text.lower()
        )
        return self.status in (404, 405, 501) or bool(unsupported)

    def lesson(self, body: Json, quirks: Set[str]) -> str | None:
        """Name the quirk that this error shows, if the request can be worded around it."""
        text = self.text.lower()
        if _NO_SYSTEM.search(text) and body["messages"][0]["role"] == "system":
            return "no system"
        if _NO_TOOL_ROUTE.search(text) and "tools" in body:
            return "no tools"
        if self.status not in (400, 403, 422) or _OVERFLOW.search(text):
            return None
        if "output limit was reached" in text:
            return None if "reasons" in quirks else "reasons"
        if "max_completion_tokens" in text and "max_tokens" in body:
            return "no max_tokens"
        if re.search(r"top_logprobs.{0,60}\b5\b", text) and body.get("top_logprobs", 0) > 5:
            return "five logprobs"
        named = [
            name
            for name in _DROPPABLE
            if name in body and re.search(_SYNONYMS.get(name, name), text)
        ]
        return f"no {named[0]}" if named else None

    def error(self, host: str, model: str, key_variable: str) -> CallFailed:
        """Return the exception that stands for this error, with a remedy for the user."""
        text, status, wait = self.text.lower(), self.status, self._wait()
        quoted = f'{host} answered {status}: "{self._message()}".'
        # OpenRouter's 402 with a Retry-After is about calls in flight, and is temporary.
        if _NO_CREDIT.search(text) or (status == 402 and wait is None):
            return Halted(f"{quoted} The account is out of credit or quota: add some, or wait.")
        if (match := _TOO_LARGE.search(text)) and int(match[1]):
            return Overflow(int(match[1]))
        if status in (402, 429):
            return RateLimited(quoted, wait=wait)
        if _OVERFLOW.search(text) or status == 413:
            match = _WINDOW.search(text)
            return Overflow(int(match[match.lastindex or 0]) if match else None)
        if _NO_IMAGES.search(text):
            return Denied(f"{quoted} This model cannot see images. {BLIND_REMEDY}")
        if status in (401, 403) or _BAD_KEY.search(text):
            return Denied(f"{quoted} Set {key_variable} to a key that may use {model!r}.")
        if status in (404, 405) or 300 <= status < 400 or _NO_MODEL.search(text):
            return Denied(
                f"{quoted} Check the model's name, {model!r}, and the server's address, which "
                "usually ends in /v1."
            )
        if status in (408, 409) or status >= 500:
            return Transient(quoted, wait=wait)
        return CallFailed(quoted)

    def _message(self) -> str:
        try:
            data: Any = json.loads(self.text)
            data = data[0] if isinstance(data, list) else data  # Gemini sends a list.
            data = data.get("error", data)  # vLLM may put the fields at the top.
            match data:
                case {"message": message, "metadata": {"raw": raw}} if raw:
                    message = f"{message}: {raw}"  # OpenRouter's own says little.
                case _:
                    message = str(data["message"] if isinstance(data, dict) else data)
        except (ValueError, LookupError, AttributeError):
            message = self.text
        for spelling in filter(None, (self.key, self.key.replace("/", "\\/"))):
            message = re.sub(rf"(?<![A-Za-z]){re.escape(spelling)}", "[key]", message)
        return one_line(message)[:300].rstrip(".")

    def _wait(self) -> float | None:
        """Return the seconds that the server asks us to wait, if it says."""
        if match := re.search(r'"retryDelay": ?"(\d+(\.\d+)?)s"', self.text):
            return float(match[1])
        for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            value = self.headers.get(header, "")
            try:
                if math.isfinite(wait := float(value) * unit):
                    return wait
            except ValueError:
                if date := email.utils.parsedate_tz(value):
                    return email.utils.mktime_tz(date) - time.time()
        return None
