"""What people wrote in answer to an open question, by theme."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from townhall.analysis.shares import Estimate, weighted_shares
from townhall.core.events.common import Joined
from townhall.polling.events import Answered
from townhall.studies.survey.coding import OTHER
from townhall.studies.survey.events import Coded

_MOST_QUOTES = 3


@dataclass(frozen=True)
class Cluster:
    title: str
    count: int
    estimate: Estimate
    quotes: list[tuple[Joined, Answered]]

    def as_json(self) -> dict[str, Any]:
        quotes = [{"id": person.public_id, "text": answer.text} for person, answer in self.quotes]
        return {
            "title": self.title,
            "count": self.count,
            **self.estimate.as_json(),
            "quotes": quotes,
        }


def clusters(
    answers: Sequence[tuple[Joined, Answered]], codes: Mapping[str, Coded]
) -> list[Cluster]:
    """Give the largest theme first and the leftovers last, among the answers that have one."""
    coded = [
        (at, codes[it.person], it.weight)
        for at, (it, _) in enumerate(answers)
        if it.person in codes
    ]
    if not coded:
        return []
    themes = np.array([code.theme for _, code, _ in coded], object)
    titles = list(dict.fromkeys(themes))
    estimates = weighted_shares(themes[:, None] == titles, [weight for _, _, weight in coded])
    found = []
    for title, estimate in zip(titles, estimates, strict=True):
        own = sorted((code.fit, at) for at, code, _ in coded if code.theme == title)
        quotes: dict[str, tuple[Joined, Answered]] = {}
        for _, at in reversed(own):
            quotes.setdefault(answers[at][1].text, answers[at])
            if len(quotes) == _MOST_QUOTES:
                break
        found.append(Cluster(title, len(own), estimate, list(quotes.values())))
    return sorted(found, key=lambda it: (it.title == OTHER, -it.estimate.share))
