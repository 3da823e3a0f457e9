"""A feed's results: how far each message went, and how the poll moved."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from townhall.analysis.contrasts import mean_scores
from townhall.analysis.shares import IntervalEstimate
from townhall.analysis.spread import Telling
from townhall.core.events.common import Intervened, Tick
from townhall.core.text import count, name_key
from townhall.journal import Revision
from townhall.polling.events import Asked, Voted
from townhall.reporting.report import ResultTable
from townhall.reporting.spreadsheet import to_csv, to_jsonl
from townhall.reporting.view import Json, ViewSettings
from townhall.society.charts import PAGE_HELPERS
from townhall.society.events import Seeded, Tied
from townhall.society.report import SocietyReport
from townhall.society.spread import Trail, table_of
from townhall.society.view import playback
from townhall.studies.feed.events import ACTS, Browsed, Post


@dataclass(frozen=True)
class Shift:
    """One option's mean probability among those who were polled twice."""

    before: float
    after: float
    change: IntervalEstimate


class FeedReport(SocietyReport):
    """Shows how far each message went on a feed, and how the poll moved."""

    page = "studies/feed/report.html"
    page_helpers: ClassVar = {**PAGE_HELPERS, "acts": ACTS}
    view = ViewSettings(first_tab="map", map="network", people_by_name=True, shows_times=True)
    file_names = ("transcript.jsonl", "actions.csv", "poll.csv", "news.csv")

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.ids = {it.name: it.person for it in self.people}
        self.names = list(self.ids)
        self.posts = {it.id: it for it in revision.all(Post)}
        self.browsed = revision.all(Browsed)
        self.acts = Counter((it.time, it.act) for it in self.browsed)
        self.responses = Counter((it.posts[0][0], it.act) for it in self.browsed)
        self.start, self.end = 0, max((it.time for it in revision.all(Tick)), default=0)
        self.trails = [Trail(it, len(self.names), self._heard()) for it in revision.all(Seeded)]
        self.known = {(it.person, other) for it in revision.all(Tied) for other in it.others}
        self.followed = {
            (it.person, self.posts[it.posts[0][0]].author)
            for it in self.browsed
            if it.act == "follow"
        }
        self.votes = revision.all(Voted)
        self.polls = {it: self._shifts(it) for it in revision.all(Asked)}

    def _heard(self) -> Iterator[Telling]:
        for it in self.revision.events:
            if isinstance(it, Browsed):
                for key, via in it.posts:
                    yield Telling(it.time, via, it.person, self.posts[key].text)
            elif isinstance(it, Intervened):
                wanted = set(map(name_key, it.to))
                for one in self.people:
                    if not wanted or wanted & {name_key(one.name), name_key(one.person)}:
                        yield Telling(it.time, "", one.name, it.announce or it.whisper)

    def _shifts(self, asked: Asked) -> dict[str, Shift]:
        cast = {
            (it.voter, it.when): it.probabilities for it in self.votes if it.question == asked.id
        }
        twice = [
            it for it in self.people if (it.name, "before") in cast and (it.name, "after") in cast
        ]
        if not any(it.weight for it in twice):
            return {}
        before, after = (
            np.array([[cast[it.name, when][option] for option in asked.options] for it in twice])
            for when in ("before", "after")
        )
        weights = [it.weight for it in twice]
        first, second, change = (mean_scores(it, weights) for it in (before, after, after - before))
        return {
            option: Shift(float(first.values[at]), float(second.values[at]), change.estimate(at))
            for at, option in enumerate(asked.options)
        }

    @property
    def title(self) -> str:
        return self.study.get("title") or "A social feed"

    def _done(self) -> dict[str, int]:
        done = Counter(it.act for it in self.browsed)
        return {word: done[act] for act, word in ACTS.items()}  # type: ignore[index]

    def findings(self) -> list[tuple[str, str]]:
        found = [(it.news.text, it.finding()) for it in self.trails]
        for asked, shifts in self.polls.items():
            if shifts:
                option, it = max(shifts.items(), key=lambda item: item[1].change.share)
                span = f"{100 * it.change.low:+.0f} to {100 * it.change.high:+.0f} points"
                sure = "" if it.change.low > 0 else ", which could be no change"
                moved = f"{option} went from {it.before:.0%} to {it.after:.0%} ({span}{sure})."
                found.append((asked.text, moved))
        done = ", ".join(f"{n:,} {word}" for word, n in self._done().items())
        return [*found, (count(len(self.browsed), "look") + " at the feed", f"{done}.")]

    def measures(self) -> dict[str, float]:
        own = {name: value for it in self.trails for name, value in it.measures().items()}
        for asked, shifts in self.polls.items():
            own |= {f"{asked.id}, {option}: share after": it.after for option, it in shifts.items()}
        return own | {f"times {word}": n for word, n in self._done().items()}

    def details(self) -> dict[str, Any]:
        poll = {
            asked.id: {
                option: {
                    "before": round(it.before, 6),
                    "after": round(it.after, 6),
                    **it.change.as_json("change"),
                }
                for option, it in shifts.items()
            }
            for asked, shifts in self.polls.items()
        }
        return {
            "rounds": self.study["rounds"],
            "messages": len(self.posts),
            "news": {it.news.id: it.as_json() for it in self.trails},
            "actions": self._done(),
            "follows": {"before": len(self.known), "after": len(self.known | self.followed)},
            "poll": poll,
        }

    def lines(self) -> Iterator[dict[str, Any]]:
        steps = {key: step for step, key in enumerate(self.posts, 1)}
        for it in self.posts.values():
            parent = {"replies_to": steps[it.replies_to]} if it.replies_to else {}
            yield {"speaker": it.author, "text": it.text, "round": it.time, **parent}

    def files(self) -> Iterator[str | None]:
        yield to_jsonl(self.lines())
        steps = {key: step for step, key in enumerate(self.posts, 1)}
        rows: Sequence[Sequence[object]] = [
            (it.time, self.ids[it.person], it.person, it.act, steps[it.posts[0][0]], it.posts[0][1])
            for it in self.browsed
        ]
        yield to_csv([("round", "id", "name", "action", "post", "via"), *rows])
        rows = [
            (self.ids[it.voter], it.voter, it.question, it.when, *one)
            for it in self.votes
            for one in it.probabilities.items()
        ]
        yield (
            to_csv([("id", "name", "question", "when", "option", "probability"), *rows])
            if rows
            else None
        )
        yield table_of(
            [
                {"id": self.people.public_id(id_), "name": name} | it.about(name, int)
                for it in self.trails
                for name, id_ in self.ids.items()
            ]
        )

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        return {
            "transcript": lambda: ResultTable(
                ["speaker", "text", "round", "replies_to"], self.lines()
            )
        }

    def world(self) -> Json:
        return playback(self)
