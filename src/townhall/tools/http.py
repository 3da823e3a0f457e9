"""Send one HTTP request, to an address that the user has named or to a public one."""

import asyncio
import functools
import ipaddress
import json
import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from townhall.core.errors import CallFailed
from townhall.core.files import decoded
from townhall.core.network import proxy_for
from townhall.core.text import shortened
from townhall.core.tool import NotSent, ToolError, TryLater

MEGABYTES = 5
"""The default limit on the size of a reply's body."""
TEMPORARY_STATUSES = (429, 502, 503, 504)
"""The statuses of a failure that may be temporary."""
_MOST_REDIRECTS = 5
_TRANSLATED = ipaddress.ip_network("64:ff9b::/96")
"""The NAT64 prefix. Its addresses end in an IPv4 address, to which a gateway forwards."""


@dataclass(frozen=True)
class Response:
    """A server's whole reply."""

    status: int
    kind: str
    """Its media type."""
    data: bytes
    charset: str | None = None
    address: str = ""
    """Where it came from, after any redirects."""

    @functools.cached_property
    def text(self) -> str:
        """The body as text, or a short description if it is not text."""
        try:
            text: str | None = self.data.decode(self.charset or "", "replace")
        except LookupError:
            # The charset is missing or unknown, so detect it. For HTML, consider every encoding.
            text = decoded(self.data, encodings=None) if "html" in self.kind else decoded(self.data)
        if text is None or "\0" in text[:1000]:
            return f"({len(self.data):,} bytes of {self.kind}.)"
        return text

    def checked(self, service: str, key: str = "") -> "Response":
        """Return this reply if it is a success, or else raise the error that fits its status.

        `key` names the environment variable whose value was sent. A `ToolError` goes to the agent.
        `CallFailed` and `TryLater` stop the task, and the next run repeats the call.
        """
        if self.status == 401 or (key and self.status in (402, 403)):
            remedy = f"Check the key in {key}." if key else "Name a key's variable with `key`."
            raise CallFailed(f"{service} refused the request ({self.status}). {remedy}")
        if self.status in TEMPORARY_STATUSES:
            raise TryLater(f"{service} answered {self.status}.")
        if self.status >= 300:
            said = self.text.replace(secret(key), "[key]") if key else self.text
            raise ToolError(f"{service} answered {self.status}: {shortened(said, 300)}")
        return self

    def json(self) -> Any:
        """Return the body as JSON, or raise `CallFailed` if it is not."""
        try:
            return json.loads(self.data)
        except ValueError:
            raise CallFailed(f"{URL(self.address).host} gave no JSON. Check `url`.") from None


def secret(variable: str) -> str:
    """Return an environment variable's value. If it is not set, stop the task until it is."""
    if not (value := os.environ.get(variable, "").strip()):
        raise NotSent(f"The environment variable {variable} is not set. Put the key in it.")
    return value


def is_public(ip: str) -> bool:
    """Tell whether an IP address is on the public internet."""
    address = ipaddress.ip_address(ip)
    if isinstance(address, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _TRANSLATED else None
        address = address.ipv4_mapped or address.sixtofour or inner or address
    return address.is_global and not address.is_multicast


async def public_numbers(url: URL) -> list[str]:
    """Return a host's IP addresses. Refuse one on this machine or a private network."""
    try:
        entries = await asyncio.get_running_loop().getaddrinfo(
            url.raw_host, url.port, type=socket.SOCK_STREAM
        )
    except (OSError, UnicodeError):
        raise ToolError(f"There is no host {url.host}, or no network.") from None
    ips = [str(socket_address[0]) for *_, socket_address in entries]
    if not all(map(is_public, ips)):
        raise ToolError(f"{url.host} is a private address, which the study does not allow.")
    return ips


class _PinnedResolver(aiohttp.ThreadedResolver):
    """Resolves a host to the addresses that were checked, since a second look-up could differ."""

    def __init__(self, host: str | None, ips: Sequence[str]) -> None:
        super().__init__()
        self._host, self._ips = host, ips

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if not self._ips or host.rstrip(".") != (self._host or "").rstrip("."):
            return await super().resolve(host, port, family)
        families = {ip: socket.AF_INET6 if ":" in ip else socket.AF_INET for ip in self._ips}
        return [
            ResolveResult(hostname=host, host=ip, port=port, family=ip_family, proto=0, flags=0)
            for ip, ip_family in families.items()
        ]


async def request(
    method: str,
    address: str | URL,
    headers: Mapping[str, str],
    *,
    public_only: bool = False,
    megabytes: int = MEGABYTES,
    **body: Any,
) -> Response:
    """Send a request. Only a read is redirected, and only within the same origin.

    The address must be encoded already. If a connection fails, raise `CallFailed`, or its subclass
    `NotSent` if none was ever made.
    """
    url = URL(address, encoded=True) if isinstance(address, str) else address
    host, ips = url.host_port_subcomponent, await public_numbers(url) if public_only else ()
    failure_class: type[CallFailed] = NotSent

    async def connected(*_: object) -> None:
        nonlocal failure_class
        failure_class = CallFailed

    # aiohttp itself connects again if a server hangs up on a PUT or a DELETE.
    trace = aiohttp.TraceConfig()
    trace.on_connection_create_end.append(connected)
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=_PinnedResolver(url.raw_host, ips)),
        proxy=proxy_for(str(url)),
        timeout=aiohttp.ClientTimeout(),
        trace_configs=[trace],
    ) as http:
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                async with http.request(
                    method, url, headers=headers, allow_redirects=False, **body
                ) as response:
                    if (
                        response.status not in (301, 302, 303, 307, 308)
                        or "Location" not in response.headers
                    ):
                        data = await _read_body(response, megabytes)
                        return Response(
                            response.status, response.content_type, data, response.charset, str(url)
                        )
                    moved = url.join(URL(response.headers["Location"]))
            except aiohttp.ClientConnectorError as error:
                raise failure_class(
                    f"Cannot reach {host}: {error.strerror or 'no connection'}."
                ) from None
            except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError):
                raise CallFailed(f"The connection to {host} was lost.") from None
            except (aiohttp.ClientError, ValueError) as error:  # Its message may quote the address.
                raise ToolError(f"The request to {host} failed ({type(error).__name__}).") from None
            if method not in ("GET", "HEAD") or not _is_same_origin(url, moved):
                where = moved.with_query(None).with_user(None) if moved.absolute else moved
                told = f"It refers to {where}, which was not followed."
                return Response(response.status, "text/plain", told.encode())
            url = moved
    raise ToolError(f"{host} redirected more than {_MOST_REDIRECTS} times.")


def _is_same_origin(url: URL, moved: URL) -> bool:
    destination = moved.scheme, moved.port
    is_upgrade = url.port == 80 and destination == ("https", 443)
    return moved.host == url.host and (destination == (url.scheme, url.port) or is_upgrade)


async def _read_body(response: aiohttp.ClientResponse, megabytes: int) -> bytes:
    data = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        data += chunk
        if len(data) > megabytes << 20:
            raise ToolError(f"The reply is over the limit of {megabytes} MB. Ask for less.")
    return bytes(data)
