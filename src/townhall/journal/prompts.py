"""Hash a prompt message by message, so that a prefix that was hashed before costs nothing."""

import functools
import hashlib
from collections.abc import Iterable

from townhall.core.model import Message

Link = tuple[bytes, str, str]
"""The hash of a prompt up to and including a message, and that message's role and text."""


def hash_prompt(messages: Iterable[Message]) -> list[Link]:
    """Return a link for each message. The last link's hash identifies the whole prompt."""
    links, previous = list[Link](), b""
    for message in messages:
        if message.images:
            previous = _link(
                previous, "images", " ".join(image.digest for image in message.images)
            )[0]
        links.append(link := _link(previous, message.role, message.text))
        previous = link[0]
    return links


@functools.lru_cache(maxsize=8192)
def _link(previous: bytes, role: str, text: str) -> Link:
    encoded = f"{role}\n{text}".encode(errors="surrogatepass")
    return hashlib.blake2b(encoded, digest_size=16, salt=previous).digest(), role, text


@functools.lru_cache(maxsize=1024)
def text_id(text: str) -> int:
    """Return the id of a text's row in the journal, which is a hash of the text."""
    encoded = text.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(encoded, digest_size=8).digest(), signed=True)
