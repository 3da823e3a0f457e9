"""What a meeting made: ranked proposals, or a document with its dissent."""

import re
from collections.abc import Iterator
from typing import Any

from townhall.journal import Revision
from townhall.records.events import Discarded, Written
from townhall.records.shapes import format_cell, format_value
from townhall.reporting.spreadsheet import to_csv
from townhall.studies.discussion.events import Reviewed
from townhall.trials.comparison import ScoreRow
from townhall.trials.report import TrialReport


class Proposals:
    def __init__(self, revision: Revision) -> None:
        self.name: str = revision.study["deliverable"]["name"]
        self.fields = list(revision.study["deliverable"]["fields"])
        self.by_panel = bool((revision.study["deliverable"]["test"] or {}).get("people"))
        self.test = TrialReport(revision, testers=True)
        self.repeats = len(revision.all(Discarded))
        written = {it.id: it for it in revision.all(Written)}
        rows = self.test.comparisons[0].rows if self.test.comparisons else []
        self.ranked: list[tuple[Written, ScoreRow | None]] = [
            *((written.pop(row.offer.id), row) for row in rows),
            *((it, None) for it in written.values()),
        ]

    def findings(self) -> list[tuple[str, str]]:
        top = [
            (f"{n}. {it.author}", format_value(it.fields))
            for n, (it, _) in enumerate(self.ranked[:3], 1)
        ]
        return [*top, *(("Ranking", it.verdict()) for it in self.test.comparisons)]

    def as_json(self) -> dict[str, Any]:
        ranked = [
            {"id": it.id, "author": it.author, "fields": it.fields}
            | (row.score.as_json("score") if row else {})
            for it, row in self.ranked
        ]
        return {"name": self.name, "ranked": ranked, "test": self.test.details()}

    def markdown(self) -> Iterator[str]:
        yield from (_plain(it.verdict()) for it in self.test.comparisons)
        for number, (it, _) in enumerate(self.ranked, 1):
            yield f"## {number}. {_plain(it.id)}"
            yield from (
                _plain(f"{name}: {format_value(value)}")
                for name, value in it.fields.items()
                if value != it.id
            )
            yield f"Proposed by {_plain(it.author)}."

    def csv(self) -> str | None:
        rows = (
            [number, *(format_cell(it.fields[name]) for name in self.fields), it.author]
            + (list(row.score.as_json().values()) if row else [None] * 3)
            for number, (it, row) in enumerate(self.ranked, 1)
        )
        return to_csv([["rank", *self.fields, "author", "score", "low", "high"], *rows])


class Agreement:
    def __init__(self, revision: Revision, members: int) -> None:
        self.name: str = revision.study["deliverable"]["name"]
        self.drafts = revision.all(Written)
        self._unfinished = not revision.complete and bool(self.drafts)
        reviews = {it.take: list[Reviewed]() for it in self.drafts}
        for review in revision.all(Reviewed):
            reviews[review.take].append(review)
        # A rewrite for one person can lose the others, so the draft with most votes stands.
        backing = {take: sum(it.side > 0 for it in own) for take, own in reviews.items()}
        self.final = max(self.drafts[::-1], key=lambda it: backing[it.take], default=None)
        own = reviews[self.final.take] if self.final else []
        self.dissent = [it for it in own if it.side < 0]
        self.supporters = [it.reviewer for it in own if it.side > 0]
        self.agreed = 2 * len(self.supporters) > members
        self._undecided = members - len(self.supporters) - len(self.dissent)
        self._unfinished &= len(own) < members

    @property
    def outcome(self) -> str:
        if not self.final:
            return "Nothing was drafted."
        votes = f"{len(self.supporters)} for, {len(self.dissent)} against"
        if self._unfinished:
            return f"The vote is unfinished: {votes} so far."
        votes += f", {self._undecided} undecided" * bool(self._undecided)
        which = f", on draft {self.final.take} of {len(self.drafts)}" * (len(self.drafts) > 1)
        return f"{'Agreed' if self.agreed else 'Not agreed'}: {votes}{which}."

    def findings(self) -> list[tuple[str, str]]:
        fields = self.final.fields.items() if self.final else ()
        return [
            *((name, format_value(value)) for name, value in fields),
            ("Outcome", self.outcome),
            *((f"{it.reviewer} dissents", it.remark) for it in self.dissent),
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "fields": self.final and self.final.fields,
            "agreed": self.agreed,
            "drafts": len(self.drafts),
            "for": self.supporters,
            "dissent": [{"name": it.reviewer, "text": it.remark} for it in self.dissent],
        }

    def markdown(self) -> Iterator[str]:
        for name, value in self.final.fields.items() if self.final else ():
            yield f"## {_plain(name.replace('_', ' ').capitalize())}"
            items = value if isinstance(value, list) else None
            yield (
                "\n".join(f"- {_plain(format_value(it))}" for it in items)
                if items
                else _plain(format_value(value))
            )
        yield from ("## Outcome", self.outcome)
        if self.dissent:
            yield "## Dissent"
            yield "\n".join(
                _plain(f"{it.reviewer}: {it.remark}").join(["- ", ""]) for it in self.dissent
            )

    def csv(self) -> str | None:
        return None


def markdown(title: str, model: str, made: Proposals | Agreement, *, complete: bool) -> str:
    origin = f"Made by simulated people, played by {_plain(model)}."
    origin += "" if complete else " **This is partial: the run is not finished.**"
    return "\n\n".join([f"# {_plain(title)}", origin, *made.markdown()]) + "\n"


def _plain(text: str) -> str:
    """Keep text from being taken for Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>#|~]|&(?=#?\w+;)", r"\\\g<0>", " ".join(text.split()))
