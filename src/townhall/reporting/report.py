"""What the reports of every kind of study have in common."""

import functools
import re
from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar

from townhall.analysis.groups import group
from townhall.core.clock import format_time
from townhall.core.errors import InputError
from townhall.core.events.common import Called, Intervened, Joined, Missed
from townhall.core.model import total
from townhall.core.text import count, name_key, nearest
from townhall.journal import Revision
from townhall.polling.events import Approach, Verdict
from townhall.reporting.memories import Remembrance
from townhall.reporting.roster import Roster

FORMAT = 1
"""Of `results.json`."""
_MOST_FIRED = 100
MOST_GROUPS, _LEAST_MEAN_SIZE = 8, 5
"""What makes a trait worth a breakdown that nobody asked for."""

Groups = Mapping[str, Sequence[int]]
"""Positions among a report's people, by label."""
File = str | Iterable[Sequence[object]] | None
"""Its text, or the rows of a CSV file, which are written as they come."""


def trust(verdict: Verdict | None) -> str:
    """Give a model's verdict in a sentence."""
    if not verdict:
        return (
            "No backtest has checked this model against real answers, so its shares may be "
            "no better than a guess."
        )
    size = f"{count(verdict.questions, 'question')} and {verdict.people:,} simulated people"
    found = verdict.words.replace("these", "those")
    return f"In a backtest ({verdict.tested_on}; {size}), this model was {found}."


def model_of(revision: Revision) -> str:
    """Give the model's name for a reader, without the journal's marks."""
    return re.sub(r"^server:|@[0-9a-f]{12}$", "", revision.model)


class Report(ABC):
    """One revision, digested. It reads events only, so an old run opens whatever has changed."""

    page: ClassVar[str]
    """Its template in `pages/`."""

    file_names: ClassVar[tuple[str, ...]]
    """Those of `files`, in order."""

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

    @functools.cached_property
    def approach(self) -> Approach | None:
        """A verdict is of the model that a run began with, so it lapses if a fork changes that."""
        first = next(iter(self.revision.all(Approach)), None)
        return first and (
            replace(first, verdict=None) if any(it["model"] for it in self.forks) else first
        )

    @functools.cached_property
    def interventions(self) -> list[str]:
        """Say what fired, and when."""
        unit = "question" if self.study["kind"] == "survey" else "round"
        spell = format_time if self.study["kind"] == "town" else f"{unit} {{}}".format
        fired = Counter((it.time, it.describe()) for it in self.revision.all(Intervened))
        lines = [
            f"At {spell(time)}. {words}" + f" ({times:,} times.)" * (times > 1)
            for (time, words), times in fired.items()
        ]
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
        raise InputError(f"These people have no trait {name!r}. {nearest(name, self.traits)}")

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

    def results(self) -> dict[str, Any]:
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
