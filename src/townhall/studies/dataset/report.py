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
    page = "studies/dataset/report.html"
    file_names = ("records.csv", "records.jsonl")

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.kept = sorted(standing(revision), key=lambda it: int(it.id))
        self.discarded = Counter(it.reason for it in revision.all(Discarded))
        self.doubted = [it for it in self.kept if it.doubted]
        self.fields = list(self.study["fields"])
        quotas = set(map(name_key, self.study["quotas"]))
        self.labels = {
            name: Counter(format_value(it.fields[name]) for it in self.kept)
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
        if len(self.kept) < 2:
            return None
        fields = self.study["fields"].items()
        shape = {name: RecordField(**slot) for name, slot in fields if name not in self.labels}
        texts = [free_text_of(shape, it.fields) for it in self.kept]
        return variety(texts, [it.vector for it in self.kept])

    def findings(self) -> list[tuple[str, str]]:
        made = f"{len(self.kept):,} of {self.study['records']:,}, each valid against the fields."
        if self.missing and self.labels:
            made += " The quotas are not met."
        found = [("Records", made)]
        for name, counts in self.labels.items():
            found.append((name, ", ".join(f"{n:,} {value}" for value, n in counts.most_common())))
        if it := self.variety:
            found.append(("Variety", f"As varied as {it.distinct:.1f} wholly unrelated texts."))
        again = (
            f"{count(self.discarded['duplicate'], 'near-duplicate')}, and "
            f"{self.discarded['label']:,} that did not read as labelled."
        )
        found += [("Thrown out", again)] * bool(self.discarded)
        if self.doubted:
            ids = ", ".join(it.id for it in self.doubted[:20]) + ", ..." * (len(self.doubted) > 20)
            found.append(("To check", f"{len(self.doubted):,} may not read as labelled: {ids}."))
        return found

    def measures(self) -> dict[str, float]:
        return {"records": len(self.kept), **(asdict(self.variety) if self.variety else {})}

    def details(self) -> dict[str, Any]:
        measures = self.variety and {key: round(n, 4) for key, n in asdict(self.variety).items()}
        return {
            "records": len(self.kept),
            "labels": self.labels,
            "variety": measures,
            "discarded": {reason: self.discarded[reason] for reason in ("duplicate", "label")},
            "doubted": [int(it.id) for it in self.doubted],
        }

    def files(self) -> Iterator[str]:
        yield to_csv(
            [self.fields, *([format_cell(it.fields[f]) for f in self.fields] for it in self.kept)]
        )
        yield to_jsonl(it.fields for it in self.kept)

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        return {
            "records": lambda: ResultTable(self.fields, [record.fields for record in self.kept])
        }


def standing(revision: Revision) -> list[Written]:
    """Give the last take of each record, unless it was thrown out."""
    lost = {(it.id, it.take) for it in revision.all(Discarded)}
    last = {it.id: it for it in revision.all(Written)}
    return [it for it in last.values() if (it.id, it.take) not in lost]
