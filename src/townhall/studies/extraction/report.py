"""The records taken from a transcript, and the claims judged about it."""

from collections.abc import Iterator
from typing import Any

from townhall.core.events.common import Missed
from townhall.journal import Revision
from townhall.records.readings import Readings
from townhall.reporting.report import Report
from townhall.studies.extraction.events import TranscriptImported


class ExtractionReport(Report):
    """Shows the records and the judged claims, above the transcript that they came from."""

    page = "studies/extraction/report.html"
    file_names = ("extracts.csv",)

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.readings = Readings(revision)
        self.transcript = [
            line for quoted in revision.all(TranscriptImported) for line in quoted.lines
        ]
        self.speakers = list(
            dict.fromkeys(said.speaker for said in self.transcript if said.speaker)
        )

    @property
    def title(self) -> str:
        return str(self.study.get("title") or self.study["transcript"])

    @property
    def missing(self) -> int:
        return len(self.revision.all(Missed))

    def findings(self) -> list[tuple[str, str]]:
        return self.readings.findings()

    def details(self) -> dict[str, Any]:
        return {"messages": len(self.transcript), **self.readings.details()}

    def files(self) -> Iterator[str | None]:
        yield self.readings.csv()
