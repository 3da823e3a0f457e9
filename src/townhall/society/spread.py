"""How one piece of news spread, by what was really said."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from townhall.analysis.spread import Spread, Telling, mentions
from townhall.core.text import count
from townhall.reporting.spreadsheet import to_csv
from townhall.society.events import Quizzed, Seeded


class Trail:
    def __init__(
        self,
        news: Seeded,
        people: int,
        heard: Iterable[Telling],
        quizzed: Sequence[Quizzed] = (),
        summons: Collection[str] = (),
    ) -> None:
        """`summons` are sentences that gave its gathering's place and time, in whatever words."""
        self.news = news
        self.people = people
        verdicts: dict[str, bool] = {}

        def tells(text: str) -> bool:
            if text not in verdicts:
                verdicts[text] = mentions(news.words, text) or any(it in text for it in summons)
            return verdicts[text]

        self.spread = Spread.of(news.known_by, (it for it in heard if tells(it.text)))
        self.reached = len(self.spread.hops)
        self.hops = max(self.spread.hops.values(), default=0)
        self.quizzed = [it for it in quizzed if it.news == news.id]
        self.claims = [it for it in self.quizzed if it.claims]
        self.invented = [it for it in self.claims if it.person not in self.spread.hops]
        self.forgot = [it for it in self.quizzed if not it.claims and it.person in self.spread.hops]
        self.know = len(self.claims) - len(self.invented)
        self.baseless = list({(it.teller, it.time): it for it in self.spread.baseless}.values())

    def finding(self) -> str:
        start = len(self.news.known_by)
        found = f"It went from {start:,} to {self.reached:,} of {self.people:,} people"
        found += f" ({self.reached / self.people:.0%})"
        found += f", through up to {count(self.hops, 'telling')}." if self.hops else "."
        if outside := sum(not it.teller for it in self.spread.first.values()):
            found += f" {outside:,} had it from no person, as from an announcement."
        if self.quizzed:
            found += f" Asked at the end, {self.know:,} of them knew it"
            found += (
                f", and {len(self.invented) or 'none'} of the rest claimed to."
                * (self.reached < self.people)
                or "."
            )
        return found

    def measures(self) -> dict[str, float]:
        own = {"share reached": self.reached / self.people, "longest chain": self.hops}
        if self.quizzed:
            own["share who know it when asked"] = self.know / len(self.quizzed)
        return {f"{self.news.id}: {name}": value for name, value in own.items()}

    def about(self, name: str, clock: Callable[[int], object]) -> dict[str, object]:
        """Give someone's cells in `news.csv`."""
        told = self.spread.first.get(name)
        return {
            "news": self.news.id,
            "heard": int(name in self.spread.hops),
            "time": clock(told.time) if told else "",
            "told_by": told.teller if told else "",
            "hops": self.spread.hops.get(name, ""),
        }

    def as_json(self) -> dict[str, Any]:
        told = [
            {
                "name": it.hearer,
                "told_by": it.teller or None,
                "time": it.time,
                "hops": self.spread.hops[it.hearer],
            }
            for it in self.spread.first.values()
        ]
        asked = {
            "asked": len(self.quizzed),
            "know": self.know,
            "invented": [it.person for it in self.invented],
            "forgot": [it.person for it in self.forgot],
        }
        return {
            "known_by": self.news.known_by,
            "reached": self.reached,
            "hops": self.hops,
            **(asked if self.quizzed else {}),
            "baseless_lines": len(self.baseless),
            "told": told,
        }


def table_of(rows: Sequence[dict[str, object]]) -> str | None:
    return to_csv([[*rows[0]], *([*it.values()] for it in rows)]) if rows else None
