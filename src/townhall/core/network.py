"""Decide whether a request goes straight to its host or through the user's proxy."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def is_local(address: str) -> bool:
    """Tell whether a URL points at this machine."""
    return urlsplit(address).hostname in ("127.0.0.1", "localhost", "::1")


def proxy_for(address: str) -> str | None:
    """Return the proxy that the environment sets for a URL, or None to connect directly.

    aiohttp's `trust_env` would find it too, but would also send the passwords in ~/.netrc.
    """
    url = urlsplit(address)
    is_direct = is_local(address) or proxy_bypass(url.hostname or "")
    return None if is_direct else getproxies().get(url.scheme)
