"""Who managed each task, where the others got stuck, and what went wrong in the software."""

import pprint
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from townhall.analysis.shares import IntervalEstimate, weighted_shares
from townhall.core.events.teams import Posed
from townhall.core.text import count, shortened
from townhall.journal import Revision
from townhall.reporting.report import Report
from townhall.reporting.spreadsheet import to_csv, to_jsonl
from townhall.reporting.view import ViewSettings
from townhall.studies.usability.events import Finished, Stepped, Tried
from townhall.tools.browser import confinement
from townhall.tools.screens import Fault

SORTS = {
    "http": "HTTP error",
    "script": "Script error",
    "dead": "No response",
    "unusable": "Cannot be used",
    "unnamed": "No accessible name",
}
"""The faults that are the software's for certain. A message may be the right answer to a slip."""
_MOST_SHOWN = 100


@dataclass
class Try:
    tried: Tried
    name: str
    steps: list[Stepped] = field(default_factory=list)
    end: Finished | None = None

    @property
    def succeeded(self) -> bool:
        return bool(self.end and self.end.ending in ("done", "claimed"))

    def moves(self, until: int | None = None) -> list[dict[str, Any]]:
        moves = (asdict(it.move) for it in self.steps[1:until] if it.move)
        return [{key: value for key, value in it.items() if value} for it in moves]


@dataclass
class Problem:
    """One fault, with the shortest way to it that anyone took."""

    fault: Fault
    witness: Try
    at: int
    tries: list[Try] = field(default_factory=list)

    @property
    def step(self) -> Stepped:
        return self.witness.steps[self.at]

    @property
    def place(self) -> str:
        """A control with no name is on the page that the step led to."""
        later = [*self.witness.steps[self.at + 1 :], self.witness.end or self.step]
        return later[0].place if self.fault.sort == "unnamed" else self.step.place

    def as_json(self) -> dict[str, Any]:
        failed = sum(not it.succeeded for it in self.tries)
        counts = {"tries": len(self.tries), "failed": failed}
        return asdict(self.fault) | {"place": self.place, "after": self.step.action} | counts


@dataclass(frozen=True)
class Outcome:
    task: Posed
    tries: list[Try]

    @cached_property
    def success(self) -> IntervalEstimate | None:
        won = np.array([[float(it.succeeded)] for it in self.tries])
        return weighted_shares(won, np.ones(len(won)))[0] if self.tries else None

    @property
    def done(self) -> int:
        return sum(it.succeeded for it in self.tries)

    @property
    def steps(self) -> float | None:
        """The median, of those who succeeded."""
        taken = [len(it.steps) - 1 for it in self.tries if it.succeeded]
        return statistics.median(taken) if taken else None

    @property
    def stuck(self) -> dict[str, int]:
        ends = (it.end.place for it in self.tries if it.end and not it.succeeded)
        return dict(Counter(ends).most_common())


class UsabilityReport(Report):
    page = "studies/usability/report.html"
    file_names = ("transcript.jsonl", "tries.csv", "replay.py")
    view = ViewSettings(may_wait=True)
    sorts, most_shown = SORTS, _MOST_SHOWN

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        names = {it.person: it.label for it in self.people}
        self.tries: list[Try] = []
        for event in revision.events:
            if isinstance(event, Tried):
                self.tries.append(Try(event, names[event.person]))
            elif isinstance(event, Stepped):
                self.tries[-1].steps.append(event)
            elif isinstance(event, Finished):
                self.tries[-1].end = event
        self.counted = [it for it in self.tries if it.end and it.end.ending != "silent"]
        self.outcomes = [
            Outcome(task, [it for it in self.counted if it.tried.task == task.task])
            for task in revision.all(Posed)
        ]

    @cached_property
    def _met(self) -> list[Problem]:
        met: dict[Fault, Problem] = {}
        for own in self.tries:
            for at, fault in ((at, it) for at, step in enumerate(own.steps) for it in step.faults):
                problem = met.setdefault(fault, Problem(fault, own, at))
                if at < problem.at:
                    problem.witness, problem.at = own, at
                if not problem.tries or problem.tries[-1] is not own:
                    problem.tries.append(own)
        return sorted(met.values(), key=lambda it: (it.fault.sort == "unnamed", -len(it.tries)))

    @property
    def problems(self) -> list[Problem]:
        return [it for it in self._met if it.fault.sort in SORTS]

    def met(self, sort: str) -> list[Problem]:
        return [it for it in self._met if it.fault.sort == sort]

    @property
    def title(self) -> str:
        return str(self.study.get("title") or "A usability test")

    @property
    def missing(self) -> int:
        return len(self.people) * len(self.outcomes) - len(self.counted)

    def findings(self) -> list[tuple[str, str]]:
        found = [
            (
                shortened(it.task.text, 70),
                f"{it.done} of {len(it.tries)} {'did it' if it.task.scored else 'say they did it'}"
                + ", for the first screen shows it" * (it.steps == 0),
            )
            for it in self.outcomes
        ]
        return found + [
            (SORTS[it.fault.sort], f"{it.fault.text} ({count(len(it.tries), 'try', 'tries')})")
            for it in self.problems[:10]
        ]

    def measures(self) -> dict[str, float]:
        shares = {
            f"{it.task.task}: share done": it.success.share for it in self.outcomes if it.success
        }
        return shares | {"faults": len(self.problems)}

    def details(self) -> dict[str, Any]:
        tasks = {
            it.task.task: {
                "n": len(it.tries),
                "success": it.success and it.success.as_json("share"),
                "checked": it.task.scored,
                "median_steps": it.steps,
                "stuck": it.stuck,
            }
            for it in self.outcomes
        }
        faults, messages = (map(Problem.as_json, it) for it in (self.problems, self.met("message")))
        return {"by_task": tasks, "faults": list(faults), "notices": list(messages)}

    def files(self) -> Iterator[str | None]:
        lines = (
            {"speaker": own.name, "text": it.thought, "task": own.tried.task, "place": it.place}
            | {"action": it.action, "typed": it.move.text if it.move else "", "reply": it.reply}
            | {"faults": [fault.text for fault in it.faults]}
            for own in self.tries
            for it in own.steps
        )
        yield to_jsonl(lines)
        rows = (
            [*asdict(it.tried).values(), it.end.ending, len(it.steps) - 1, it.end.place]
            for it in self.tries
            if it.end
        )
        yield to_csv([["task", "id", "patience", "skill", "ended", "steps", "place"], *rows])
        yield self._replay() if self.study["url"] or self.study["site"] else None

    def _replay(self) -> str:
        cases = [
            {
                "what": f"{SORTS[it.fault.sort]}: {it.fault.text}",
                "moves": it.witness.moves(it.at + 1),
            }
            for it in self.problems
        ]
        cases += (
            {"what": f"{it.name} did not finish task {it.tried.task}.", "moves": it.moves()}
            for it in self.counted
            if not it.succeeded
        )
        url, also = self.study["url"] or "http://localhost:8000/", self.study["also"]
        # A literal that Python writes is one that it reads back as data, whatever text is in it.
        data = {"url": url, "flags": confinement(["http://site:1", *also]), "cases": cases}
        script = (Path(__file__).parent / "replay.txt").read_text("utf-8")
        return script.replace('"DATA"', pprint.pformat(data, width=100, sort_dicts=False))
