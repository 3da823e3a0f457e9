"""A town's results: where the news went, who met whom, who came, and each resident's days."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from townhall.analysis.spread import Telling
from townhall.core.clock import DAY, Clock, TimeOfDay, read_time
from townhall.core.events.common import Called, Tick
from townhall.core.events.memory import Remembered
from townhall.core.events.talk import Said
from townhall.core.text import count
from townhall.journal import Revision
from townhall.reporting.report import ResultTable
from townhall.reporting.spreadsheet import to_csv, to_jsonl
from townhall.reporting.view import Json, Placed, ViewSettings
from townhall.society.charts import PAGE_HELPERS, Chart
from townhall.society.events import Quizzed, Seeded, Tied
from townhall.society.report import SocietyReport
from townhall.society.spread import Trail, table_of
from townhall.society.view import playback
from townhall.studies.town.charts import Span, timeline_chart
from townhall.studies.town.events import (
    Appointed,
    Changed,
    Intended,
    Mapped,
    Met,
    Moved,
    Narrated,
    Noticed,
    Regarded,
    Resolved,
)
from townhall.studies.town.view import map_of, plans_and_opinions
from townhall.studies.town.world.layout import TICK

Pair = tuple[str, str]


@dataclass
class Talk:
    met: Met
    lines: list[tuple[int, Said]] = field(default_factory=list)
    """Each after its step's number."""
    outcomes: list[Appointed | Regarded] = field(default_factory=list)


@dataclass(frozen=True)
class Guest:
    name: str
    told: Telling | None
    """How they first heard of it, if that was before it ended."""
    accepted: bool | None
    """None if they never heard its time and place together."""
    came: bool
    on_purpose: bool
    """Whether an appointment took them there, and not their own plan."""


class TownReport(SocietyReport):
    """Shows where a town's news went, who met whom, who came, and each resident's days."""

    page = "studies/town/report.html"
    page_helpers = PAGE_HELPERS
    view = ViewSettings(
        first_tab="map",
        map="places",
        people_by_name=True,
        shows_times=True,
        takes_other_people=False,
    )
    clock: Clock = TimeOfDay()
    tick = TICK
    file_names = ("transcript.jsonl", "timeline.csv", "news.csv")

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.names = [it.name for it in self.people]
        self.places = revision.all(Mapped)
        self.stories = revision.all(Narrated)
        self.changes = revision.all(Changed)
        self.reactions = [it for it in revision.all(Noticed) if it.reacted]
        times = [it.time for it in revision.all(Tick)] or [0]
        self.start, self.end = times[0], times[-1] + TICK
        self.talks: list[Talk] = []
        heard = list(self._listen(revision))
        quizzed, made = revision.all(Quizzed), revision.all(Appointed)
        self.trails = [
            Trail(
                news,
                len(self.names),
                heard,
                quizzed,
                {it.words for it in made if (it.place, it.at) == (news.place, news.at)},
            )
            for news in revision.all(Seeded)
        ]
        self.known = {_pair(it.person, other) for it in revision.all(Tied) for other in it.others}
        self.talked = {_pair(it.teller, it.hearer) for it in heard if it.teller}
        self.spans = self._spans(revision.all(Moved))
        self.guests = {it.news.id: self._guests(it) for it in self.trails if it.news.place}

    def _listen(self, revision: Revision) -> Iterator[Telling]:
        step, awake = 0, set[str]()
        for it in revision.events:
            if isinstance(it, Intended):
                awake.add(it.person)
            elif isinstance(it, Remembered) and it.name not in awake:  # From a run or a document.
                yield Telling(self.start, "", it.name, it.text)
            elif isinstance(it, Met) and it.talked:
                self.talks.append(Talk(it))
            elif isinstance(it, Said):
                (talk := self.talks[-1]).lines.append((step := step + 1, it))
                others = (name for name in talk.met.people if name != it.speaker)
                yield from (Telling(it.time, it.speaker, name, it.text) for name in others)
            elif isinstance(it, Regarded) or (isinstance(it, Appointed) and it.source):
                self.talks[-1].outcomes.append(it)
            elif isinstance(it, Noticed):
                yield Telling(it.time, "", it.person, it.text)

    def _spans(self, moves: Sequence[Moved]) -> dict[str, list[Span]]:
        own: dict[str, list[Moved]] = defaultdict(list)
        for it in moves:
            own[it.person].append(it)
        spans, bedtime = defaultdict(list), read_time(self.study["end"]) or DAY
        for name, moves in own.items():
            for it, end in zip(moves, [*(it.time for it in moves[1:]), self.end], strict=True):
                stay = it.stay
                if (end := min(end, it.time - it.time % DAY + bedtime)) > stay.start:
                    spans[name].append(
                        Span(stay.start, end, stay.place, stay.room, stay.doing, stay.why)
                    )
        return spans

    def _guests(self, trail: Trail) -> list[Guest]:
        news, guests = trail.news, []
        accepted = {
            it.person: it.going
            for it in sorted(self.revision.all(Appointed), key=lambda it: it.going)
            if it.place == news.place and news.at <= it.at < news.until
        }
        for name in (it for it in self.names if it not in news.known_by):
            told = trail.spread.first.get(name)
            told = told if told and told.time < news.until else None
            there = [
                it
                for it in self.spans[name]
                if it.place == news.place and it.start < news.until and it.end > news.at
            ]
            if told or there:
                on_purpose = bool(accepted.get(name)) and any(
                    it.why == "appointment" for it in there
                )
                guests.append(Guest(name, told, accepted.get(name), bool(there), on_purpose))
        return guests

    def turnout(self, id_: str) -> dict[str, int]:
        invited = [it for it in self.guests[id_] if it.told]
        return {
            "invited": len(invited),
            "came": sum(it.came for it in invited),
            "came_because_told": sum(it.on_purpose for it in invited),
            "uninvited": len(self.guests[id_]) - len(invited),
        }

    def density(self, pairs: set[Pair]) -> float:
        return 2 * len(pairs) / max(len(self.names) * (len(self.names) - 1), 1)

    @property
    def calls_each(self) -> float:
        """For a resident and a day, with embeddings and the closing interviews."""
        return len(self.revision.all(Called)) / max(len(self.names), 1) / int(self.study["days"])

    @property
    def title(self) -> str:
        return self.study.get("title") or "A town"

    def _appointments(self) -> dict[str, int]:
        made = sum(it.going for it in self.revision.all(Appointed))
        return {"made": made, "broken": sum(not it.kept for it in self.revision.all(Resolved))}

    def findings(self) -> list[tuple[str, str]]:
        found = []
        for trail in self.trails:
            found.append((trail.news.text, trail.finding()))
            if trail.news.place and trail.news.at < self.end:
                n = self.turnout(trail.news.id)
                came = f"{n['came']} of the {n['invited']} who had been told came"
                came += f", {n['came_because_told']} of them for it." if n["came"] else "."
                came = came if n["invited"] else "Nobody had been told."
                came += f" {n['uninvited']} more happened to be there." * bool(n["uninvited"])
                found.append((f"{trail.news.place}, {self.clock.format(trail.news.at)}", came))
        before, after = self.density(self.known), self.density(self.known | self.talked)
        made, broken = self._appointments().values()
        life = f"{count(len(self.talks), 'conversation')} took the density of who knows whom from "
        life += (
            f"{before:.2f} to {after:.2f}. {count(made, 'appointment')} made, {broken:,} broken."
        )
        return [*found, ("Life in town", life)]

    def measures(self) -> dict[str, float]:
        own: dict[str, float] = {}
        for trail in self.trails:
            own |= trail.measures()
            if trail.news.place:
                own[f"{trail.news.id}: came for it"] = self.turnout(trail.news.id)[
                    "came_because_told"
                ]
        own |= {"conversations": len(self.talks), "appointments": self._appointments()["made"]}
        return own | {"density": self.density(self.known | self.talked)}

    def details(self) -> dict[str, Any]:
        news = {
            it.news.id: it.as_json() | (self.turnout(it.news.id) if it.news.place else {})
            for it in self.trails
        }
        densities = {"before": self.known, "after": self.known | self.talked}
        return {
            "days": self.study["days"],
            "messages": sum(len(it.lines) for it in self.talks),
            "conversations": len(self.talks),
            "news": news,
            "density": {when: round(self.density(it), 4) for when, it in densities.items()},
            "appointments": self._appointments(),
            "story": [it.text for it in self.stories],
            "calls_per_resident_day": round(self.calls_each, 2),
        }

    def lines(self) -> Iterator[dict[str, Any]]:
        for talk in self.talks:
            for _, it in talk.lines:
                others = [name for name in talk.met.people if name != it.speaker]
                where = {"time": self.clock.format(it.time), "place": it.room, "heard_by": others}
                yield {"speaker": it.speaker, "text": it.text} | where

    def files(self) -> Iterator[str | None]:
        yield to_jsonl(self.lines())
        rows = (
            (
                id_,
                name,
                self.clock.format(it.start),
                self.clock.format(it.end),
                it.place,
                it.room,
                it.doing,
                it.why,
            )
            for id_, name in ((it.person, it.name) for it in self.people)
            for it in self.spans[name]
        )
        yield to_csv([("id", "name", "from", "until", "place", "room", "doing", "why"), *rows])
        yield table_of([row for it in self.trails for row in self._news_rows(it)])

    def _news_rows(self, trail: Trail) -> Iterator[dict[str, object]]:
        claims = {it.person: int(it.claims) for it in trail.quizzed}
        guests = {it.name: it for it in self.guests.get(trail.news.id, ())}
        for it in self.people:
            guest = guests.get(it.name)
            is_counted = trail.news.place and it.name not in trail.news.known_by
            yield (
                {"id": it.public_id, "name": it.name}
                | trail.about(it.name, self.clock.format)
                | {
                    "claims": claims.get(it.name, ""),
                    "came": int(bool(guest and guest.came)) if is_counted else "",
                    "came_for_it": int(bool(guest and guest.on_purpose)) if is_counted else "",
                }
            )

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        columns = ["speaker", "text", "time", "place", "heard_by"]
        return {"transcript": lambda: ResultTable(columns, self.lines())}

    def timeline_chart(self) -> Chart | None:
        """Return the chart of where each resident was."""
        return timeline_chart(self, self.places, self.spans, [talk.met for talk in self.talks])

    def world(self) -> Json:
        return playback(self) | map_of(self.names, self.places, self.revision.all(Moved))

    def person_details(self, events: Sequence[Placed]) -> Json:
        return plans_and_opinions(events, self.clock)


def _pair(one: str, other: str) -> Pair:
    return min(one, other), max(one, other)
