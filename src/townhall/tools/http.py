"""One request to an address that the user has named."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from townhall.core.errors import CallFailed
from townhall.core.tool import ToolError

MEGABYTES = 5
_MOST_REDIRECTS = 5


@dataclass(frozen=True)
class Response:
    status: int
    kind: str
    """Its media type."""
    text: str


def secret(variable: str) -> str:
    """With no key a call would fail for good, so the task waits until there is one."""
    if not (value := os.environ.get(variable, "").strip()):
        raise CallFailed(f"The environment variable {variable} is not set. Put the key in it.")
    return value


async def request(method: str, address: str, headers: Mapping[str, str], **body: Any) -> Response:
    """Send it as it is encoded. Only a read is redirected, and only within the same origin.

    Raises `CallFailed` if there was no connection, for then nothing can have taken effect.
    """
    url, host = URL(address, encoded=True), urlsplit(address).netloc
    is_local = url.host in ("127.0.0.1", "localhost", "::1")
    async with aiohttp.ClientSession(
        trust_env=not is_local, timeout=aiohttp.ClientTimeout()
    ) as http:
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                async with http.request(
                    method, url, headers=headers, allow_redirects=False, **body
                ) as it:
                    if it.status not in (301, 302, 303, 307, 308) or "Location" not in it.headers:
                        return Response(it.status, it.content_type, await _text(it))
                    moved = url.join(URL(it.headers["Location"]))
            except aiohttp.ClientConnectorError as error:
                raise CallFailed(
                    f"Cannot reach {host}: {error.strerror or 'no connection'}."
                ) from None
            except (aiohttp.ClientError, ValueError) as error:  # Its message may quote the address.
                raise ToolError(f"The request to {host} failed ({type(error).__name__}).") from None
            if method not in ("GET", "HEAD") or (moved.scheme, moved.host, moved.port) != (
                url.scheme,
                url.host,
                url.port,
            ):
                where = moved.with_query(None).with_user(None) if moved.absolute else moved
                return Response(
                    it.status, "text/plain", f"It refers to {where}, which was not followed."
                )
            url = moved
    raise ToolError(f"{host} redirected more than {_MOST_REDIRECTS} times.")


async def _text(response: aiohttp.ClientResponse) -> str:
    data = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        data += chunk
        if len(data) > MEGABYTES << 20:
            raise ToolError(f"The reply is over the limit of {MEGABYTES} MB. Ask for less.")
    if b"\0" in data[:1000]:
        return f"({len(data):,} bytes of {response.content_type}.)"
    return data.decode(response.charset or "utf-8", "replace")
