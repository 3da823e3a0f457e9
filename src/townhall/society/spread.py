"""Trace how one piece of news spread, from what was really said."""

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from townhall.analysis.spread import Spread, Telling, mentions
from townhall.core.text import count
from townhall.reporting.spreadsheet import to_csv
from townhall.society.events import AskedAboutNews, NewsSeeded


class NewsTrail:
    """Who heard one piece of news and from whom, and who knew it when asked at the end."""

    def __init__(
        self,
        news: NewsSeeded,
        people: int,
        heard: Iterable[Telling],
        quizzed: Sequence[AskedAboutNews] = (),
        invitations: Collection[str] = (),
    ) -> None:
        """Trace the news through what was `heard`.

        `invitations` are sentences that gave the place and time of its gathering. They count as
        passing it on, whatever their words.
        """
        self.news = news
        self.people = people

        @functools.cache
        def passes_it_on(text: str) -> bool:
            return mentions(news.words, text) or any(words in text for words in invitations)

        tellings = (telling for telling in heard if passes_it_on(telling.text))
        self.spread = Spread.of(news.known_by, tellings)
        holders = self.spread.hops
        self.reached = len(holders)
        self.hops = max(holders.values(), default=0)
        """The length of the longest chain of tellings."""
        self.quizzed = [answer for answer in quizzed if answer.news == news.id]
        self.claims = [answer for answer in self.quizzed if answer.claims]
        self.invented = [answer for answer in self.claims if answer.person not in holders]
        """The answers of those who said that they knew it, but were never told."""
        self.forgot = [
            answer for answer in self.quizzed if not answer.claims and answer.person in holders
        ]
        """The answers of those who were told, but did not know it when asked."""
        self.know = len(self.claims) - len(self.invented)
        """How many were told and still knew it."""
        by_line = {(telling.teller, telling.time): telling for telling in self.spread.baseless}
        self.baseless = list(by_line.values())
        """The lines in which someone spoke of it without having been told."""

    def finding(self) -> str:
        """Return how far the news went, in a few sentences."""
        start = len(self.news.known_by)
        text = f"It went from {start:,} to {self.reached:,} of {self.people:,} people"
        text += f" ({self.reached / self.people:.0%})"
        text += f", through up to {count(self.hops, 'telling')}." if self.hops else "."
        if outside := sum(not telling.teller for telling in self.spread.first.values()):
            text += f" {outside:,} had it from no person, as from an announcement."
        if self.quizzed:
            text += f" Asked at the end, {self.know:,} of them knew it"
            if self.reached < self.people:
                text += f", and {len(self.invented) or 'none'} of the rest claimed to"
            text += "."
        return text

    def measures(self) -> dict[str, float]:
        """Return the figures by which forks are compared, each named after the news."""
        measures = {"share reached": self.reached / self.people, "longest chain": self.hops}
        if self.quizzed:
            measures["share who know it when asked"] = self.know / len(self.quizzed)
        return {f"{self.news.id}: {name}": value for name, value in measures.items()}

    def person_cells(self, name: str, clock: Callable[[int], object]) -> dict[str, object]:
        """Return one person's cells in `news.csv`."""
        told = self.spread.first.get(name)
        return {
            "news": self.news.id,
            "heard": int(name in self.spread.hops),
            "time": clock(told.time) if told else "",
            "told_by": told.teller if told else "",
            "hops": self.spread.hops.get(name, ""),
        }

    def as_json(self) -> dict[str, Any]:
        """Return this piece of news's part of `results.json`."""
        told = [
            {
                "name": telling.hearer,
                "told_by": telling.teller or None,
                "time": telling.time,
                "hops": self.spread.hops[telling.hearer],
            }
            for telling in self.spread.first.values()
        ]
        asked = {
            "asked": len(self.quizzed),
            "know": self.know,
            "invented": [answer.person for answer in self.invented],
            "forgot": [answer.person for answer in self.forgot],
        }
        return {
            "known_by": self.news.known_by,
            "reached": self.reached,
            "hops": self.hops,
            **(asked if self.quizzed else {}),
            "baseless_lines": len(self.baseless),
            "told": told,
        }


def dicts_to_csv(rows: Sequence[dict[str, object]]) -> str | None:
    """Return rows that have the same keys as CSV, or None if there are no rows."""
    return to_csv([[*rows[0]], *([*row.values()] for row in rows)]) if rows else None
