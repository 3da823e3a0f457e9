"""A dataset's records, and how varied they are."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

from townhall.analysis.variety import Variety, variety
from townhall.core.text import count, name_key
from townhall.journal import Revision
from townhall.records.events import Discarded, Written
from townhall.records.shapes import RecordField, format_cell, format_value, free_text_of
from townhall.reporting.report import Report, ResultTable
from townhall.reporting.spreadsheet import to_csv, to_jsonl


class DatasetReport(Report):
    """Shows a dataset's records, their labels and their variety, and writes them to files."""

    page = "studies/dataset/report.html"
    file_names = ("records.csv", "records.jsonl")

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.kept = sorted(find_kept_records(revision), key=lambda record: int(record.id))
        self.discarded = Counter(discarded.reason for discarded in revision.all(Discarded))
        self.doubted = [record for record in self.kept if record.doubted]
        self.fields = list(self.study["fields"])
        quotas = set(map(name_key, self.study["quotas"]))
        self.labels = {
            name: Counter(format_value(record.fields[name]) for record in self.kept)
            for name in self.fields
            if name_key(name) in quotas
        }
        self.writers = {person.person: person for person in self.people}

    @property
    def title(self) -> str:
        return str(self.study.get("title") or self.study["task"])

    @property
    def missing(self) -> int:
        return int(self.study["records"]) - len(self.kept)

    @cached_property
    def variety(self) -> Variety | None:
        """How varied the records' free text is, or None if there are fewer than two records."""
        if len(self.kept) < 2:
            return None
        fields = self.study["fields"].items()
        shape = {
            name: RecordField(**setting) for name, setting in fields if name not in self.labels
        }
        texts = [free_text_of(shape, record.fields) for record in self.kept]
        return variety(texts, [record.vector for record in self.kept])

    def findings(self) -> list[tuple[str, str]]:
        made = f"{len(self.kept):,} of {self.study['records']:,}, each valid against the fields."
        if self.missing and self.labels:
            made += " The quotas are not met."
        findings = [("Records", made)]
        for name, counts in self.labels.items():
            values = (f"{times:,} {value}" for value, times in counts.most_common())
            findings.append((name, ", ".join(values)))
        if self.variety:
            distinct = self.variety.distinct
            findings.append(("Variety", f"As varied as {distinct:.1f} wholly unrelated texts."))
        if self.discarded:
            duplicates = count(self.discarded["duplicate"], "near-duplicate")
            mislabelled = f"{self.discarded['label']:,} that did not read as labelled"
            findings.append(("Thrown out", f"{duplicates}, and {mislabelled}."))
        if self.doubted:
            ids = ", ".join(record.id for record in self.doubted[:20])
            if len(self.doubted) > 20:
                ids += ", ..."
            findings.append(("To check", f"{len(self.doubted):,} may not read as labelled: {ids}."))
        return findings

    def measures(self) -> dict[str, float]:
        return {"records": len(self.kept), **(asdict(self.variety) if self.variety else {})}

    def details(self) -> dict[str, Any]:
        measures = self.variety and {
            key: round(value, 4) for key, value in asdict(self.variety).items()
        }
        return {
            "records": len(self.kept),
            "labels": self.labels,
            "variety": measures,
            "discarded": {reason: self.discarded[reason] for reason in ("duplicate", "label")},
            "doubted": [int(record.id) for record in self.doubted],
        }

    def files(self) -> Iterator[str]:
        rows = ([format_cell(record.fields[name]) for name in self.fields] for record in self.kept)
        yield to_csv([self.fields, *rows])
        yield to_jsonl(record.fields for record in self.kept)

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        return {
            "records": lambda: ResultTable(self.fields, [record.fields for record in self.kept])
        }


def find_kept_records(revision: Revision) -> list[Written]:
    """Return the last attempt at each record, unless that attempt was thrown out."""
    thrown_out = {(discarded.id, discarded.take) for discarded in revision.all(Discarded)}
    last = {record.id: record for record in revision.all(Written)}
    return [record for record in last.values() if (record.id, record.take) not in thrown_out]
