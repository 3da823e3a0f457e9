"""Private votes before and after a discussion, and how far people fell into line."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from townhall.core.text import count
from townhall.polling.events import Asked, Voted


class Ballot:
    def __init__(self, asked: Asked, votes: Sequence[Voted]) -> None:
        self.asked = asked
        self.before, self.after = (
            {
                it.voter: _choice(it.probabilities)
                for it in votes
                if it.question == asked.id and it.when == when
            }
            for when in ("before", "after")
        )
        both = [voter for voter in self.before if voter in self.after]
        self.moves = {voter: (self.before[voter], self.after[voter]) for voter in both}
        leading = Counter(filter(None, self.before.values())).most_common(2)
        tied = len(leading) == 2 and leading[0][1] == leading[1][1]
        self.majority = leading[0][0] if leading and not tied else None
        """The commonest vote beforehand."""
        self.changed = [voter for voter, (old, new) in self.moves.items() if old != new]

    @property
    def joined(self) -> int:
        return sum(self.after[it] == self.majority for it in self.changed) if self.majority else 0

    @property
    def left(self) -> int:
        return sum(self.before[it] == self.majority for it in self.changed) if self.majority else 0

    def agreement(self, side: int) -> float | None:
        """Give the share of pairs who voted alike, before (0) or after (1)."""
        voters, counts = len(self.moves), Counter(move[side] for move in self.moves.values())
        pairs = sum(n * (n - 1) for vote, n in counts.items() if vote)
        return pairs / (voters * (voters - 1)) if voters > 1 else None

    def finding(self) -> str:
        before, after = (
            ", ".join(
                f"{n} {vote or 'undecided'}" for vote, n in Counter(it.values()).most_common()
            )
            for it in (self.before, self.after)
        )
        if not after:
            return f"Before: {before or 'no votes yet'}."
        found = f"Before: {before or 'no votes'}. After: {after}."
        if not self.changed:
            return f"{found} Nobody changed their vote."
        found += f" {count(len(self.changed), 'person', 'people')} changed"
        if self.majority:
            found += f": {self.joined} to the commonest view and {self.left} away from it"
        if (old := self.agreement(0)) is None or (new := self.agreement(1)) is None:
            return f"{found}."
        return f"{found}. Pairs who agree: {old:.0%}, then {new:.0%}."

    def as_json(self) -> dict[str, Any]:
        return {
            "text": self.asked.text,
            "before": self.before,
            "after": self.after,
            "changed": len(self.changed),
            "joined_majority": self.joined,
            "left_majority": self.left,
            "agreement": {"before": self.agreement(0), "after": self.agreement(1)},
        }


def _choice(probabilities: dict[str, float]) -> str | None:
    """Someone whose answer only follows the order of the options is undecided."""
    (option, first), (_, second) = Counter(probabilities).most_common(2)
    return option if first - second > 0.02 else None
