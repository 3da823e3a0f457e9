"""Follow a piece of news through what was said."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


def mentions(words: Sequence[str], text: str) -> bool:
    """A word may have an ending, as in `parties` or `mayoral`. It may not be inside another."""
    stems = (re.sub(r"(?<=\w{3})[ey]$", "", word.casefold().replace("_", " ")) for word in words)
    return any(
        re.search(
            rf"(?<![a-z]){re.escape(stem)}(?:y|ie[sd]|e[sdr]?|s|ing|al)?(?![a-z])", text.casefold()
        )
        for stem in stems
    )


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

    def reached_by(self, time: int) -> int:
        return len(self.hops) - sum(it.time > time for it in self.first.values())
