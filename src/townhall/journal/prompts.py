"""Name a prompt by its contents, at a cost that does not grow with what was named before."""

import functools
import hashlib
from collections.abc import Iterable

from townhall.core.model import Message

Link = tuple[bytes, str, str]
"""A message's role and text, after the hash of the prompt up to and including it."""


def hash_prompt(messages: Iterable[Message]) -> list[Link]:
    links, previous = list[Link](), b""
    for it in messages:
        if it.images:
            previous = _link(previous, "images", " ".join(each.digest for each in it.images))[0]
        links.append(link := _link(previous, it.role, it.text))
        previous = link[0]
    return links


@functools.lru_cache(maxsize=8192)
def _link(previous: bytes, role: str, text: str) -> Link:
    spelt = f"{role}\n{text}".encode(errors="surrogatepass")
    return hashlib.blake2b(spelt, digest_size=16, salt=previous).digest(), role, text


@functools.lru_cache(maxsize=1024)
def text_id(text: str) -> int:
    spelt = text.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(spelt, digest_size=8).digest(), signed=True)
