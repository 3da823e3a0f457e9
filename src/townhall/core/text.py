"""Small helpers for text that came from users or models."""

import difflib
import functools
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable

DELETED = "[deleted]"
"""Stands where `memory delete` erased something."""
_UNPRINTABLE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # a terminal's colour or cursor code
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]"
)
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def printable(text: str) -> str:
    """Drop control codes and whatever else cannot be stored or shown. Line breaks stay."""
    return text if text.isprintable() else _UNPRINTABLE.sub("", text)


def one_line(text: str) -> str:
    """Give one spelling to text that looks the same: composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", printable(text.replace("\r", "\n"))).split())


def clipped(text: str, most: int) -> str:
    """Keep the start and the end of a long text, for an error is usually at the end."""
    if len(text) <= most:
        return text
    return (
        f"{text[: most // 2]}\n[{len(text) - most:,} characters left out]\n{text[-(most // 2) :]}"
    )


def shortened(text: str, most: int) -> str:
    """Give the start of a text, on one line."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


@functools.lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Let `Family Income`, `family-income` and `family_income` name the same thing."""
    return re.sub(r"[\s_-]+", "_", one_line(name).casefold())


def nearest(word: str, valid: Iterable[str]) -> str:
    """Write the end of an error message: the nearest valid spelling, or else the choices."""
    choices = {name_key(choice): choice for choice in valid}
    if close := difflib.get_close_matches(name_key(word), choices, n=1):
        return f"Did you mean {choices[close[0]]!r}?"
    if not (listed := list(choices.values())):
        return "There is none to choose from."
    return f"Choose from: {', '.join(listed[:30])}{', ...' if len(listed) > 30 else ''}."


def count(number: int, noun: str, plural: str = "") -> str:
    """Write `1 call` or `1,200 calls`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def digest(*parts: object) -> bytes:
    """Hash JSON-like data to 16 bytes, the same on every machine and in every release."""
    encoded = _canonical(parts).encode()
    return hashlib.blake2b(encoded, digest_size=16).digest()
