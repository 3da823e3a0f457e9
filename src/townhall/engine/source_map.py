"""Where in a study file each setting was written."""

from dataclasses import dataclass, field

from pydantic import ValidationError

from townhall.core.data import Place, explain
from townhall.core.errors import InputError
from townhall.core.text import name_key

_MOST_SHOWN = 10


@dataclass
class SourceMap:
    """The line of a file on which each setting stands, for messages about mistakes."""

    file: str
    _lines: dict[tuple[str, ...], int] = field(default_factory=dict)

    def note(self, place: Place, line: int) -> None:
        """Record a setting's line, unless it has one already."""
        self._lines.setdefault(_key(place), line)

    def line(self, place: Place) -> int:
        """Return a setting's line, or else that of the nearest setting that contains it."""
        key = _key(place)
        while key and key not in self._lines:
            key = key[:-1]
        return self._lines.get(key, 1)

    def of(self, place: Place) -> str:
        """Return where a setting was written, such as `study.yaml, line 3`."""
        return f"{self.file}, line {self.line(place)}"


def _key(place: Place) -> tuple[str, ...]:
    return tuple(name_key(str(step)) for step in place)


def describe_mistakes(invalid: ValidationError, places: SourceMap, skip: int = 0) -> InputError:
    """Return an error that lists the first few mistakes, each with its line.

    `skip` is the number of leading steps to drop from the path of each setting.
    """
    problems = [(place[skip:], message) for place, message in explain(invalid)]
    problems = sorted(problems, key=lambda item: places.line(item[0]))[:_MOST_SHOWN]
    return InputError("\n".join(f"{places.of(place)}: {message}" for place, message in problems))
