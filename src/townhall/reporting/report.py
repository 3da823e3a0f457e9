"""What the reports of every kind of study have in common."""

import functools
import re
from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from rich.text import Text

from townhall.analysis.groups import group
from townhall.core.clock import Clock
from townhall.core.console import Console
from townhall.core.errors import InputError
from townhall.core.events.common import Called, Intervened, Joined, Missed
from townhall.core.model import total
from townhall.core.text import name_key, printable, suggest_spelling
from townhall.journal import Revision
from townhall.reporting.bars import ChartRequest
from townhall.reporting.memories import Remembrance
from townhall.reporting.roster import Roster
from townhall.reporting.view import Json, NotFound, Placed, ViewSettings

FORMAT = 1
"""Of `results.json`."""
_MOST_FIRED = 100
_ONE_NUMBER = re.compile(r"\D{0,12}\d[\d.,．，'’\s]{0,30}[^\d]{0,12}")
MOST_GROUPS, _LEAST_MEAN_SIZE = 8, 5
"""What makes a trait worth a breakdown that nobody asked for."""

Groups = Mapping[str, Sequence[int]]
"""Positions among a report's people, by label."""
File = str | Iterable[Sequence[object]] | None
"""Its text, or the rows of a CSV file, which are written as they come."""


def model_of(revision: Revision) -> str:
    """Give the model's name for a reader, without the journal's marks."""
    return re.sub(r"^server:|@[0-9a-f]{12}$", "", revision.model)


def format_figure(number: float | None, form: str = ".3f") -> str:
    """Format a number, or return a dash if there is none."""
    return "–" if number is None else format(number, form)


def shown_traits(person: Joined) -> dict[str, str]:
    """Return the traits that may be printed beside a person's words.

    An exact amount, such as a revenue of 3297.31, would find a real customer in their table.
    """
    return {trait: text for trait, text in person.told.items() if text and not _is_exact(text)}


def _is_exact(text: str) -> bool:
    digits = "".join(str(int(character)) for character in text if character.isdecimal())
    return len(digits.strip("0")) > 2 and bool(_ONE_NUMBER.fullmatch(text))


class ResultTable(NamedTuple):
    """A table that `Results` turns into a data frame."""

    columns: Sequence[Any]
    rows: Iterable[Any]
    """Each is a sequence of cells, or a mapping from columns to cells."""

    @classmethod
    def under_header(cls, rows: Iterable[Sequence[Any]]) -> "ResultTable":
        """Return the table whose first row names its columns."""
        header, *body = rows
        return cls(header, body)


class Report(ABC):
    """The results of one revision of a run, and all about how they are shown.

    Each kind of study has a subclass. It reads only events, so that an old run opens whatever has
    changed since.
    """

    page: ClassVar[str | Path]
    """Its Jinja template: the `Path` of a file, or the name of one inside Townhall's package."""
    page_helpers: ClassVar[Mapping[str, Any]] = {}
    """What its template can use besides `report`. A function also works as a filter."""
    file_names: ClassVar[tuple[str, ...]]
    """The names of its `files`, in order."""
    has_exports: ClassVar[bool] = False
    """Whether it has a `workbook` and `chart_files`."""
    view: ClassVar[ViewSettings] = ViewSettings()
    """How the viewer shows it."""

    clock = Clock()
    """Writes its simulated times. `report_for` sets it to the clock of the run's kind."""

    def __init__(self, revision: Revision, *, testers: bool = False) -> None:
        self.revision = revision
        self.study = revision.study
        self.people = Roster(it for it in revision.each(Joined) if it.tester == testers)
        self._groups: dict[str, Groups] = {}
        self.traits = list(self.people.columns)
        self.usage = total(call.usage for call in revision.each(Called))
        self.reasons = Counter(missed.reason for missed in revision.all(Missed))

        self.forks: list[dict[str, Any]] = self.study.get("forks", [])
        """Those that led to this run, oldest first."""

    @classmethod
    def broken_down(cls, revision: Revision, by: Sequence[str]) -> "Report":
        """Return the report with its results broken down by some traits."""
        kind = revision.study["kind"]
        raise InputError(f"This {kind} cannot be broken down by a trait. Leave --by out.")

    @functools.cached_property
    def interventions(self) -> list[str]:
        """Say what fired, and when."""
        fired = Counter((event.time, event.describe()) for event in self.revision.all(Intervened))
        lines = []
        for (time, words), times in fired.items():
            repeats = f" ({times:,} times.)" if times > 1 else ""
            lines.append(f"At {self.clock.format(time)}. {words}{repeats}")
        return lines[:_MOST_FIRED] + [f"Never fired. {it}" for it in self.unfired]

    @functools.cached_property
    def unfired(self) -> list[str]:
        actions = (
            Intervened(**{key: it for key, it in given.items() if key not in ("at", "when")})
            for given in self.study.get("interventions", ())
        )
        meant = [
            *(it.describe() for it in actions),
            *(it for fork in self.forks for it in fork["interventions"]),
        ]
        fired = {it.describe() for it in self.revision.all(Intervened)}
        return [it for it in meant if it not in fired and self.revision.complete]

    @functools.cached_property
    def memories(self) -> Remembrance:
        return Remembrance(self.revision)

    @property
    def model(self) -> str:
        return model_of(self.revision)

    @property
    def source(self) -> str:
        """Where the people came from, in a sentence."""
        return str((self.study.get("people") or {}).get("source", ""))

    def trait(self, name: str) -> str:
        for trait in self.traits:
            if name_key(trait) == name_key(name):
                return trait
        raise InputError(
            f"These people have no trait {name!r}. {suggest_spelling(name, self.traits)}"
        )

    def grouped(self, trait: str) -> Groups:
        if trait not in self._groups:
            self._groups[trait] = {
                label: array("i", rows) for label, rows in group(self.people.columns[trait]).items()
            }
        return self._groups[trait]

    def grouping_traits(self) -> list[str]:
        most = min(MOST_GROUPS, len(self.people) // _LEAST_MEAN_SIZE)
        fitting = [trait for trait in self.traits if 2 <= len(self.grouped(trait)) <= most]
        self._groups = {trait: self._groups[trait] for trait in fitting}  # Names are no groups.
        return fitting

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def missing(self) -> int:
        """How many answers or turns are lacking, for whatever reason."""

    @abstractmethod
    def findings(self) -> list[tuple[str, str]]:
        """Give the results in a few words each, as a subject and what was found."""

    def measures(self) -> dict[str, float]:
        """Give the figures by which two runs are compared. One that is a share says so last."""
        return {"missing": self.missing}

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """Give this kind's part of `results.json`."""

    @abstractmethod
    def files(self) -> Iterator[File]:
        """Give each file that is particular to this kind, or None if it has none."""

    @property
    def meaning(self) -> str:
        """What its ranges cover, in a sentence, if it has any."""
        return ""

    @property
    def trust(self) -> str:
        """What is known of how well its model does this job, in a sentence or two."""
        return ""

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        """Return, by name, a function that builds each table that `Results` offers."""
        return {}

    def print_findings(self, out: Console) -> None:
        """Print the results at the end of a run."""
        for subject, finding in self.findings():
            lead = f"{subject} " if subject.endswith(("?", ".", "!")) else f"{subject}: "
            out.print(Text.assemble((printable(lead), "bold"), printable(finding)))

    def workbook(self) -> bytes:
        """Return the contents of `results.xlsx`."""
        raise self._no_exports()

    def chart_files(self) -> Iterable[tuple[str, bytes]]:
        """Return the name and the contents of each picture for the `charts` folder."""
        raise self._no_exports()

    def _no_exports(self) -> InputError:
        return InputError(
            f"This {self.study['kind']} has no workbook or charts to export. Leave --excel and "
            "--charts out."
        )

    def charts(self, request: ChartRequest) -> list[Json]:
        """Return the viewer's bar charts for some groups of its people."""
        raise NotFound("This run has no charts.")

    def world(self) -> Json:
        """Return what the viewer's map plays back."""
        raise NotFound("This run has no map.")

    def person_details(self, events: Sequence[Placed]) -> Json:
        """Return the plans, doings and opinions for a person's page, given that person's events."""
        return {"plans": [], "doings": [], "opinions": []}

    def results(self) -> dict[str, Any]:
        """Return the contents of `results.json`."""
        revision = self.revision
        return {
            "format": FORMAT,
            "kind": self.study["kind"],
            "title": self.title,
            "complete": revision.complete,
            **({} if revision.complete else {"problem": revision.problem}),
            "people": len(self.people),
            "missing": self.missing,
            "simulated_by": revision.model,
            "seed": revision.seed,
            **({"forks": self.forks} if self.forks else {}),
            **({"interventions": self.interventions} if self.interventions else {}),
            **self.details(),
            **self.memories.details(),
            "usage": asdict(self.usage),
        }
