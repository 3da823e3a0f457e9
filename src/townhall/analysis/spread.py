"""Follow a piece of news through what was said."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


def mentions(words: Sequence[str], text: str) -> bool:
    """Tell whether a text has any of these words.

    A word may have an ending, as in `parties` or `mayoral`. It may not be inside another.
    """
    return any(_pattern(word).search(text.casefold()) for word in words)


@functools.lru_cache(maxsize=256)
def _pattern(word: str) -> re.Pattern[str]:
    word = word.casefold().replace("_", " ")
    endings = {"y": "y|ys|ies|ied|ying", "e": "e|es|ed|ing"}.get(word[-1:])
    stem = re.escape(word[:-1] if endings else word)
    return re.compile(rf"(?<![a-z]){stem}(?:{endings or '|s|es|ed|ing|al'})(?![a-z])")


@dataclass(frozen=True, slots=True)
class Telling:
    """One occasion on which someone passed the news to someone else."""

    time: int
    teller: str
    hearer: str
    text: str


@dataclass
class Spread:
    """Who has heard a piece of news, and from whom."""

    hops: dict[str, int]
    """Everyone who has it, and through how many tellings. Those who had it first have 0."""
    first: dict[str, Telling] = field(default_factory=dict)
    """How each of the others came by it."""
    baseless: list[Telling] = field(default_factory=list)
    """From someone who had not heard it. These pass nothing on."""

    @classmethod
    def of(cls, holders: Iterable[str], tellings: Iterable[Telling]) -> "Spread":
        """Trace the news through tellings in order. One with no teller comes from outside."""
        spread = cls(dict.fromkeys(holders, 0))
        for telling in tellings:
            if telling.teller and telling.teller not in spread.hops:
                spread.baseless.append(telling)
            elif telling.hearer not in spread.hops:
                spread.hops[telling.hearer] = spread.hops.get(telling.teller, -1) + 1
                spread.first[telling.hearer] = telling
        return spread
