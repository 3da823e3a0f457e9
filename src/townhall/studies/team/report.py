"""What each design made of each task, and which did best."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from townhall.analysis.answers import extract_answer
from townhall.analysis.contrasts import paired_lead
from townhall.analysis.shares import IntervalEstimate, weighted_shares
from townhall.core.events.base import Event
from townhall.core.events.common import Called, Missed
from townhall.core.events.memory import Reasoned, Recalled
from townhall.core.events.talk import Said
from townhall.core.events.teams import (
    Began,
    Cited,
    Ended,
    Posed,
    Responded,
    Retrieved,
    Scored,
    Used,
)
from townhall.core.model import NOTHING, Usage
from townhall.core.text import count, shortened
from townhall.journal import Revision
from townhall.reporting.report import Report, ResultTable
from townhall.reporting.spreadsheet import to_csv, to_jsonl
from townhall.reporting.transcript import as_line
from townhall.reporting.view import ViewSettings
from townhall.reporting.waiting import unanswered

_MOST_SHOWN, _MOST_STEPS = 300, 2000
"""Attempts on the page, and steps of each. The files have them all."""


@dataclass
class Attempt:
    """One design on one task."""

    task: Posed
    design: str
    steps: list[Event] = field(default_factory=list)
    usage: Usage = NOTHING
    ended: Ended | None = None
    scored: Scored | None = None

    @property
    def answer(self) -> str:
        return self.ended.answer if self.ended else ""

    @property
    def score(self) -> float | None:
        return self.scored.score if self.scored else None

    @property
    def headline(self) -> str:
        return shortened(re.sub(r"```\w*", "", extract_answer(self.answer)), 160)

    def as_json(self) -> dict[str, Any]:
        ended, cited = self.ended, (it for it in self.steps if isinstance(it, Cited))
        more = {
            "result": ended and ended.result,
            "citations": [{"source": it.source, "quote": it.quote} for it in cited if it.source],
        }
        return {
            "task": self.task.task,
            "design": self.design,
            "answer": self.answer,
            "expected": self.task.expected or None,
            "score": self.score,
            "ended": ended and ended.reason,
            "calls": self.usage.calls,
            "tokens": self.usage.prompt_tokens + self.usage.reply_tokens,
            "cost": self.usage.cost,
            **{key: it for key, it in more.items() if it},
        }


@dataclass(frozen=True)
class Design:
    name: str
    attempts: list[Attempt]
    """Those that are finished."""

    @cached_property
    def scores(self) -> dict[str, float]:
        return {it.task.task: it.score for it in self.attempts if it.score is not None}

    @property
    def correct(self) -> int:
        return sum(score == 1 for score in self.scores.values())

    @cached_property
    def mean(self) -> IntervalEstimate | None:
        scores = np.array([*self.scores.values()])
        return weighted_shares(scores[:, None], np.ones(len(scores)))[0] if self.scores else None

    @property
    def usage(self) -> Usage:
        return sum((it.usage for it in self.attempts), NOTHING)

    @property
    def endings(self) -> dict[str, int]:
        return dict(Counter(it.ended.reason for it in self.attempts if it.ended).most_common())

    def lead(self, other: "Design") -> IntervalEstimate | None:
        """Compare on the tasks that both finished."""
        gaps = [it - other.scores[task] for task, it in self.scores.items() if task in other.scores]
        return paired_lead(gaps) if gaps and other is not self else None


class TeamReport(Report):
    page = "studies/team/report.html"
    file_names = ("transcript.jsonl", "tasks.csv")
    view = ViewSettings(
        first_tab="transcript",
        people_by_name=True,
        shows_rooms=True,
        moments_by_step=True,
        may_wait=True,
    )
    most_steps = _MOST_STEPS

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.tasks = {it.task: it for it in revision.all(Posed)}
        self.attempts: list[Attempt] = []
        for event in revision.events:
            if isinstance(event, Began):
                self.attempts.append(Attempt(self.tasks[event.task], event.design))
            elif self.attempts:
                self._note(self.attempts[-1], event)
        names = [*[self.study["name"]] * bool(self.study["agents"]), *self.study["designs"]]
        names = list(dict.fromkeys([*names, *(it.design for it in self.attempts)]))
        self.designs = [
            Design(name, [it for it in self.attempts if it.design == name and it.scored])
            for name in names
        ]
        self.waiting = unanswered(revision)

    def _note(self, attempt: Attempt, event: Event) -> None:
        if isinstance(event, Called):
            attempt.usage += event.usage
        elif isinstance(event, Scored):
            attempt.scored = event
        elif isinstance(
            event,
            Said | Used | Responded | Retrieved | Cited | Ended | Missed | Reasoned | Recalled,
        ):
            attempt.steps.append(event)
            attempt.ended = event if isinstance(event, Ended) and not event.room else attempt.ended

    @property
    def title(self) -> str:
        only = [it.text for it in self.tasks.values()] * (len(self.tasks) == 1)
        return str(self.study.get("title") or shortened(next(iter(only), "A team at work"), 120))

    @property
    def missing(self) -> int:
        return len(self.tasks) * len(self.designs) - sum(len(it.attempts) for it in self.designs)

    @property
    def shown(self) -> list[Attempt]:
        return self.attempts[:_MOST_SHOWN]

    @cached_property
    def showcase(self) -> Attempt | None:
        """Pick a piece of reasoning to show unfolded: a long one, which succeeded if any did."""
        sizes = [
            sum(len(it.steps) for it in at.steps if isinstance(it, Reasoned)) for at in self.shown
        ]
        ranked = [
            (it.score == 1, size, -at)
            for at, (it, size) in enumerate(zip(self.shown, sizes, strict=True))
            if size
        ]
        return self.shown[-max(ranked)[2]] if ranked else None

    def steps_of(self, attempt: Attempt) -> Iterator[tuple[str, Any, int]]:
        """Give each step's kind and how deep in nested teams it is. A call goes by what follows."""
        depth, steps = 0, []
        for step in reversed(attempt.steps[1:_MOST_STEPS]):
            if isinstance(step, Said | Ended):
                depth = step.room.count(" / ") + 1 if step.room else 0
            steps.append((type(step).__name__, step, min(depth, 4)))
        return reversed(steps)

    def verdict(self) -> str:
        ranked = sorted((it for it in self.designs if it.mean), key=lambda it: -_share(it.mean))
        if len(ranked) < 2:
            return ""
        best, *rest = ranked
        close = [it.name for it in rest if not (lead := best.lead(it)) or lead.low <= 0]
        if not close:
            return f"{best.name} is ahead, by more than the choice of tasks would explain."
        return f"These tasks cannot tell {best.name} from {' or '.join(close)}."

    def findings(self) -> list[tuple[str, str]]:
        found = []
        for design in self.designs:
            if it := design.mean:
                size = f"{design.correct:,} of {count(len(design.scores), 'task')} right"
                found.append(
                    (design.name, f"{it.share:.0%} ({it.low:.0%} to {it.high:.0%}); {size}")
                )
            elif len(self.tasks) > 1:
                found.append((design.name, f"{count(len(design.attempts), 'task')} done"))
            elif design.attempts:
                name = design.name if len(self.designs) > 1 else "Answer"
                found.append((name, design.attempts[0].answer or "(none)"))
        return found + [("Comparison", verdict) for verdict in filter(None, [self.verdict()])]

    def measures(self) -> dict[str, float]:
        own = {f"{it.name}: share scored": it.mean.share for it in self.designs if it.mean}
        return own | {"steps": sum(1 for _ in self.lines()), "calls": self.usage.calls}

    def details(self) -> dict[str, Any]:
        first, designs = self.designs[0], {}
        for it in self.designs:
            lead = it.lead(first)
            designs[it.name] = {
                "finished": len(it.attempts),
                "scored": len(it.scores),
                "correct": it.correct,
                "score": it.mean and it.mean.as_json("estimate"),
                **({"lead_over_first": lead.as_json("estimate")} if lead else {}),
                "endings": it.endings,
                "usage": asdict(it.usage),
            }
        waiting = {"waiting": list(map(asdict, self.waiting))} if self.waiting else {}
        attempts = [it.as_json() for it in self.attempts if it.scored]
        counts = {"tasks": len(self.tasks), "correct": first.correct}
        return {**counts, "designs": designs, **waiting, "attempts": attempts}

    def rows(self) -> list[list[Any]]:
        columns = [
            "task",
            "design",
            "answer",
            "expected",
            "score",
            "ended",
            "calls",
            "tokens",
            "cost",
            "question",
        ]
        finished = (it.as_json() | {"question": it.task.text} for it in self.attempts if it.scored)
        return [columns, *([it[name] for name in columns] for it in finished)]

    def lines(self) -> Iterator[dict[str, Any]]:
        for attempt in self.attempts:
            where = {"task": attempt.task.task, "design": attempt.design}
            for step in attempt.steps:
                if isinstance(step, Said):
                    yield as_line(step) | where
                elif isinstance(step, Used):
                    call = {"tool": step.tool, "arguments": step.arguments, "outcome": step.outcome}
                    call |= {"tries": step.tries} if step.tries > 1 else {}
                    yield (
                        {"speaker": step.agent, "text": step.result, "role": "tool"} | call | where
                    )

    def files(self) -> Iterator[str | None]:
        yield to_jsonl(self.lines())
        yield to_csv(self.rows())

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        columns = ["speaker", "text", "role", "round", "task", "design", "room"]
        columns += ["tool", "arguments", "outcome"]
        return {
            "transcript": lambda: ResultTable(columns, self.lines()),
            "tasks": lambda: ResultTable.under_header(self.rows()),
        }


def _share(estimate: IntervalEstimate | None) -> float:
    return estimate.share if estimate else 0
