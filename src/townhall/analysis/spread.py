"""Follow a piece of news through what was said."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


def mentions(words: Sequence[str], text: str) -> bool:
    """A word may have an ending, as in `parties` or `mayoral`. It may not be inside another."""
    return any(_pattern(word).search(text.casefold()) for word in words)


@functools.lru_cache(maxsize=256)
def _pattern(word: str) -> re.Pattern[str]:
    word = word.casefold().replace("_", " ")
    endings = {"y": "y|ys|ies|ied|ying", "e": "e|es|ed|ing"}.get(word[-1:])
    stem = re.escape(word[:-1] if endings else word)
    return re.compile(rf"(?<![a-z]){stem}(?:{endings or '|s|es|ed|ing|al'})(?![a-z])")


@dataclass(frozen=True, slots=True)
class Telling:
    time: int
    teller: str
    hearer: str
    text: str


@dataclass
class Spread:
    hops: dict[str, int]
    """Everyone who has it, and through how many tellings. Those who had it first have 0."""
    first: dict[str, Telling] = field(default_factory=dict)
    """How each of the others came by it."""
    baseless: list[Telling] = field(default_factory=list)
    """From someone who had not heard it. These pass nothing on."""

    @classmethod
    def of(cls, holders: Iterable[str], tellings: Iterable[Telling]) -> "Spread":
        """Take the tellings in the order of time. One with no teller comes from outside."""
        spread = cls(dict.fromkeys(holders, 0))
        for it in tellings:
            if it.teller and it.teller not in spread.hops:
                spread.baseless.append(it)
            elif it.hearer not in spread.hops:
                spread.hops[it.hearer] = spread.hops.get(it.teller, -1) + 1
                spread.first[it.hearer] = it
        return spread
