"""A conversation's results: what it made or found, and its transcript."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from townhall.core.events.common import Missed
from townhall.core.events.memory import Reasoned, Recalled
from townhall.core.events.talk import Said, Theme, Thought
from townhall.journal import Revision
from townhall.polling.events import Asked, Voted
from townhall.records.events import Judged
from townhall.records.readings import Readings
from townhall.reporting.report import Report, ResultTable
from townhall.reporting.spreadsheet import to_jsonl
from townhall.reporting.transcript import as_line, transcript_table
from townhall.reporting.view import ViewSettings
from townhall.studies.discussion.ballots import Ballot
from townhall.studies.discussion.deliverable_report import Agreement, Proposals, markdown
from townhall.studies.discussion.events import Briefed
from townhall.trials.charts import PAGE_HELPERS


class DiscussionReport(Report):
    page = "studies/discussion/report.html"
    page_helpers = PAGE_HELPERS
    file_names = ("transcript.jsonl", "deliverable.md", "deliverable.csv", "extracts.csv")
    view = ViewSettings(
        first_tab="transcript", people_by_name=True, shows_times=True, moments_by_step=True
    )

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.transcript = revision.all(Said)
        self.working: list[list[Reasoned | Recalled]] = [[]]
        """What led up to each line."""
        for event in revision.events:
            if isinstance(event, Reasoned | Recalled):
                self.working[-1].append(event)
            elif isinstance(event, Said):
                self.working.append([])
            elif isinstance(event, Thought | Voted):
                self.working[-1] = []
        self.themes = revision.all(Theme)
        self.thoughts = {it.thinker: it.text for it in reversed(revision.all(Thought))}
        self.missed = revision.all(Missed)
        self.briefed = revision.all(Briefed)
        self.format = self.study["format"] if self.study["kind"] == "discussion" else ""
        spoke = [said.speaker for said in self.transcript if said.role == "participant"]
        self.speakers = list(dict.fromkeys([*(person.name for person in self.people), *spoke]))
        self.ballots = [Ballot(asked, revision.all(Voted)) for asked in revision.all(Asked)]
        self.readings = Readings(revision)
        self.made: Proposals | Agreement | None = None
        if wanted := self.study.get("deliverable"):
            self.made = (
                Proposals(revision) if wanted["count"] else Agreement(revision, len(self.people))
            )

    @property
    def title(self) -> str:
        return self.study.get("title") or self.study.get("topic") or "Conversation"

    @property
    def missing(self) -> int:
        if not self.format:
            return len(self.missed)
        rounds: int = self.study["rounds"]
        rounds *= 1 + self.study["follow_ups"] if self.format == "interviews" else 1
        turns = sum(
            it.role == "participant" and not it.aside and it.time <= rounds
            for it in self.transcript
        )
        others = [it for it in self.missed if not it.what.startswith(("round", "background"))]
        return len(self.people) * rounds - turns + len(others)

    def findings(self) -> list[tuple[str, str]]:
        return [
            *(self.made.findings() if self.made else ()),
            *((theme.title, theme.summary) for theme in self.themes),
            *((ballot.asked.text, ballot.finding()) for ballot in self.ballots),
            *self.readings.findings(),
        ]

    def measures(self) -> dict[str, float]:
        own: dict[str, float] = {
            f"{it.asked.id}, {option}: share after": [*it.after.values()].count(option)
            / len(it.after)
            for it in self.ballots
            for option in it.asked.options * bool(it.after)
        }
        own |= {f"{it.claim}: probability": it.probability for it in self.revision.all(Judged)}
        return own | {"words": sum(len(it.text.split()) for it in self.transcript)}

    def details(self) -> dict[str, Any]:
        themes = [
            {"title": t.title, "summary": t.summary, "quotes": [*map(as_line, t.quotes)]}
            for t in self.themes
        ]
        setting: dict[str, Any] = {
            key: self.study[key] for key in ("topic", "rounds") if key in self.study
        }
        return {
            **setting,
            "messages": len(self.transcript),
            "themes": themes,
            **({"deliverable": self.made.as_json()} if self.made else {}),
            **(
                {"poll": {it.asked.id: it.as_json() for it in self.ballots}} if self.ballots else {}
            ),
            **self.readings.details(),
        }

    def files(self) -> Iterator[str | None]:
        yield to_jsonl(map(as_line, self.transcript))
        yield (
            markdown(self.title, self.model, self.made, complete=self.revision.complete)
            if self.made
            else None
        )
        yield self.made.csv() if self.made else None
        yield self.readings.csv()

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        return {"transcript": lambda: transcript_table(self.transcript)}


class ConversationReport(DiscussionReport):
    """A conversation that no study describes, such as a chat. It has no rounds and no forks."""

    view = ViewSettings(first_tab="transcript", people_by_name=True)
