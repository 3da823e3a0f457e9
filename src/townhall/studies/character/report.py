"""How well each person was kept in character."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from townhall.journal import Revision
from townhall.reporting.report import Report
from townhall.reporting.spreadsheet import to_csv
from townhall.studies.character.events import CharacterChecked

_MEANING = {
    "own voice": "answers were told from another person's, where chance would tell half",
    "holds firm": "false claims about themselves were corrected",
}


class CharacterReport(Report):
    """Shows how many of the tests of staying in character each person passed."""

    page = "studies/character/report.html"
    file_names = ("checks.csv",)

    def __init__(self, revision: Revision) -> None:
        super().__init__(revision)
        self.checks = revision.all(CharacterChecked)
        self.by_person: dict[str, list[CharacterChecked]] = {
            person.person: [] for person in self.people
        }
        for check in self.checks:
            self.by_person[check.person].append(check)

    @property
    def title(self) -> str:
        return self.study.get("title") or "Do they stay in character?"

    @property
    def missing(self) -> int:
        return self.reasons.total()

    def _passed(self, test: str) -> tuple[int, int]:
        """Return how many checks of one test were passed, and how many there were."""
        passes = [check.chance > 0.5 for check in self.checks if check.test == test]
        return sum(passes), len(passes)

    def findings(self) -> list[tuple[str, str]]:
        return [
            (test.capitalize(), "{} of {} {}.".format(*self._passed(test), meaning))
            for test, meaning in _MEANING.items()
        ]

    def details(self) -> dict[str, Any]:
        tests = {
            test: dict(zip(("passed", "n"), self._passed(test), strict=True)) for test in _MEANING
        }
        checks = [
            asdict(check) | {"person": self.people.public_id(check.person)} for check in self.checks
        ]
        return {"tests": tests, "checks": checks}

    def files(self) -> Iterator[str]:
        rows = (
            [check.person, check.test, check.prompt, check.reply, round(check.chance, 6)]
            for check in self.checks
        )
        yield to_csv([["id", "test", "prompt", "reply", "chance"], *rows])
