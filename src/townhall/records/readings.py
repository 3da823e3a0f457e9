"""What was extracted from a transcript and judged about it, for a report."""

from typing import Any

from townhall.journal import Revision
from townhall.records.events import Extracted, Judged
from townhall.records.shapes import cell, spelt
from townhall.reporting.spreadsheet import to_csv

_MOST_PRINTED = 12


class Readings:
    def __init__(self, revision: Revision) -> None:
        self.claims = revision.all(Judged)
        self.extracts: dict[str, list[Extracted]] = {}
        for it in revision.all(Extracted):
            self.extracts.setdefault(it.name, []).append(it)

    def findings(self) -> list[tuple[str, str]]:
        records = [
            (", ".join(filter(None, [name, it.speaker])), spelt(it.fields))
            for name, own in self.extracts.items()
            for it in own[:_MOST_PRINTED]
        ]
        claims = (
            (it.claim, f"{it.probability:.0%} likely{', from a part only' * bool(it.unread)}")
            for it in self.claims
        )
        return [*records, *claims]

    def details(self) -> dict[str, Any]:
        extracts = {
            name: {it.speaker: it.fields for it in own} if own[0].speaker else own[0].fields
            for name, own in self.extracts.items()
        }
        claims = {it.claim: it.probability for it in self.claims}
        unread = {it.claim: it.unread for it in self.claims if it.unread}
        found = {"extracts": extracts, "claims": claims, "lines_unread": unread}
        return {name: it for name, it in found.items() if it}

    def csv(self) -> str | None:
        records = [it for own in self.extracts.values() for it in own]
        names = list(dict.fromkeys(name for it in records for name in it.fields))
        rows = ([it.name, it.speaker, *(cell(it.fields.get(n)) for n in names)] for it in records)
        return to_csv([["extract", "speaker", *names], *rows]) if records else None
