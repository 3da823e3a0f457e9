"""Look the words of an answer option up in `vocabulary.toml`, which explains their kinds."""

import functools
import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources

Words = tuple[str, ...]

_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0655]")
_ENDINGS = re.compile(r"(?<=\w\w)(\((a|as|e|es|s)\)|/(a|as|e)\b)")
"""As in "satisfait(e)" and "otro/a"."""
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")
"""Thai, Japanese, Chinese and Korean, where each character is taken as a word."""


def split_words(text: str) -> Words:
    """Split text into words, without letter case, accents or punctuation."""
    text = re.sub("['’‘`´ʼ]", "", text).casefold().replace("ı", "i")
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    characters = (
        character if unicodedata.category(character)[0] in "LMN" else " "
        for character in _ENDINGS.sub("", text)
    )
    return tuple(_UNSPACED.sub(r" \1 ", "".join(characters)).split())


@dataclass(frozen=True)
class Term:
    """A known phrase, or one unknown word."""

    kind: str
    """Empty for an unknown word."""
    text: str


class Vocabulary:
    """The phrases of some kinds, in one language or several."""

    def __init__(self, tables: Iterable[Mapping[str, str]], kinds: Collection[str]) -> None:
        self._phrases: dict[str, str] = {}
        self._stems: dict[str, str] = {}
        self._longest: dict[str, int] = defaultdict(int)
        """The most words in any phrase that starts with a given character."""
        for table in tables:
            for kind in kinds:
                for phrase in filter(str.strip, table.get(kind, "").split(",")):
                    words = split_words(phrase)
                    entries = self._stems if phrase.endswith("*") else self._phrases
                    entries.setdefault(" ".join(words), kind)
                    self._longest[words[0][0]] = max(self._longest[words[0][0]], len(words))
        self._all_stems = tuple(self._stems)

    def kind_of(self, phrase: str) -> str:
        """Return the kind of a phrase whose words have been split and joined by spaces."""
        if phrase in self._phrases or not phrase.startswith(self._all_stems):
            return self._phrases.get(phrase, "")
        ends = range(len(phrase), phrase.rfind(" ") + 1, -1)
        return next((self._stems[phrase[:end]] for end in ends if phrase[:end] in self._stems), "")

    def find_terms(self, words: Sequence[str]) -> list[Term]:
        """Go through the words, taking the longest known phrase at each place."""
        terms, start = [], 0
        while start < len(words):
            term, size = Term("", words[start]), 1
            for length in range(min(self._longest.get(term.text[0], 0), len(words) - start), 0, -1):
                phrase = " ".join(words[start : start + length])
                if kind := self.kind_of(phrase):
                    term, size = Term(kind, phrase), length
                    break
            terms.append(term)
            start += size
        return terms


@functools.cache
def load_languages() -> list[dict[str, str]]:
    """Return each language's table of comma-separated phrases, by kind."""
    text = (resources.files(__package__) / "vocabulary.toml").read_text("utf-8")
    return list(tomllib.loads(text).values())
