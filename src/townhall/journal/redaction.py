"""Find erased passages in any text, and put a marker in their place.

A passage is matched by its words, so it is found whatever its spacing, quoting or line breaks.
Only hashes are held. A journal can therefore keep a `Redactor`, and recognise an erased passage
that comes back, without keeping the passage.
"""

import json
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from townhall.core.text import DELETED, digest

_WORD = re.compile(r"\\[nrt]|([^\W_][\w\u0300-\u036f]*)")
"""A line break that is spelt as in JSON is no part of the word after it."""
_LINE_END = re.compile(r'[^\w\n"]*("|\n|\Z)')
_FREE_FORM = ("arguments", "result", "fields")
"""Under these keys a number or a key is what somebody wrote, and not Townhall's own."""


def find_words(text: str) -> list[re.Match[str]]:
    """Return the match of each word in a text."""
    return [match for match in _WORD.finditer(text) if match[1]]


def words_in(text: str) -> list[str]:
    """Return the words of a text, without spacing or punctuation."""
    return [word for word in _WORD.findall(text) if word]


def parse_container(text: str) -> Any:
    """Return the JSON object or array that a text spells, or else None."""
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else None
    except (ValueError, RecursionError):
        return None


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string among JSON-like data, and among any JSON that those spell."""
    if isinstance(value, str):
        yield value
        yield from strings_in(parse_container(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def _fold(word: str) -> str:
    return word.lower() if word.isascii() else unicodedata.normalize("NFC", word).casefold()


def _bucket(word: str) -> int:
    """Hash a passage's first word, with too few bits to give the word away."""
    return zlib.crc32(_fold(word).encode()) & 0x3FF


def _fingerprint(words: Sequence[str]) -> str:
    """Hash a passage. A single word keeps its case, since `May` is a name and `may` is not."""
    return digest(words[0] if len(words) == 1 else " ".join(map(_fold, words))).hex()


class Redactor:
    """Replaces known passages with a marker.

    With `to_line_end`, a passage counts only where a line or a quotation ends with it.
    """

    def __init__(self, passages: Iterable[str] = (), *, to_line_end: bool = False) -> None:
        self._to_line_end = to_line_end
        self._fingerprints: set[str] = set()
        self._lengths = defaultdict[int, set[int]](set)
        """For each bucket of first words, how many words those passages have."""
        self.add(passages)

    def add(self, passages: Iterable[str]) -> None:
        """Add passages to redact."""
        for words in filter(None, map(words_in, passages)):
            self._fingerprints.add(_fingerprint(words))
            self._lengths[_bucket(words[0])].add(len(words))

    def dump(self) -> dict[str, Any]:
        """Return the hashes of the passages as JSON data, for `load`."""
        lengths = {str(bucket): sorted(counts) for bucket, counts in sorted(self._lengths.items())}
        return {"fingerprints": sorted(self._fingerprints), "lengths": lengths}

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> "Redactor":
        """Rebuild a redactor from what `dump` returned."""
        redactor = cls()
        redactor._fingerprints = set(dumped["fingerprints"])
        for bucket, lengths in dumped["lengths"].items():
            redactor._lengths[int(bucket)] = set(lengths)
        return redactor

    def finds(self, text: str) -> bool:
        """Return whether a text holds any of the passages."""
        return self.redact(text) != text

    def redact(self, text: str) -> str:
        """Return a text with its passages replaced. A text that is JSON stays valid JSON."""
        if not self._fingerprints:
            return text
        parsed = parse_container(text)
        if parsed is not None and (clean := self.redact_data(parsed, is_free=True)) != parsed:
            text = json.dumps(clean, ensure_ascii=False)
        parts, kept_from = [], 0
        for start, end in self._spans(text):
            if start >= kept_from:
                parts += [text[kept_from:start], DELETED]
            kept_from = max(kept_from, end)
        return "".join([*parts, text[kept_from:]])

    def redact_data(self, value: Any, *, is_free: bool = False) -> Any:
        """Redact the strings in JSON-like data, and its keys and numbers where it `is_free`."""
        if isinstance(value, str):
            return self.redact(value)
        if isinstance(value, list):
            return [self.redact_data(item, is_free=is_free) for item in value]
        if isinstance(value, dict):
            return {
                self.redact(key) if is_free else key: self.redact_data(
                    item, is_free=is_free or key in _FREE_FORM
                )
                for key, item in value.items()
            }
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return DELETED if is_free and is_number and self.finds(str(value)) else value

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the longest passage that starts at each word. They may overlap."""
        matches = find_words(text)
        words = [match[0] for match in matches]
        for first, word in enumerate(words):
            for length in sorted(self._lengths.get(_bucket(word), ()), reverse=True):
                if first + length > len(words):
                    continue
                end = matches[first + length - 1].end()
                if self._to_line_end and not _LINE_END.match(text, end):
                    continue
                if _fingerprint(words[first : first + length]) in self._fingerprints:
                    yield matches[first].start(), end
                    break
