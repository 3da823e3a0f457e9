"""Where in a study file each setting was written."""

from dataclasses import dataclass, field

from pydantic import ValidationError

from townhall.core.data import Place, explain
from townhall.core.errors import InputError
from townhall.core.text import name_key

_MOST_SHOWN = 10


@dataclass
class SourceMap:
    file: str
    _lines: dict[tuple[str, ...], int] = field(default_factory=dict)

    def note(self, place: Place, line: int) -> None:
        self._lines.setdefault(_key(place), line)

    def line(self, place: Place) -> int:
        """Give a place's line, or that of the nearest setting around it."""
        key = _key(place)
        while key and key not in self._lines:
            key = key[:-1]
        return self._lines.get(key, 1)

    def of(self, place: Place) -> str:
        return f"{self.file}, line {self.line(place)}"


def _key(place: Place) -> tuple[str, ...]:
    return tuple(name_key(str(step)) for step in place)


def mistakes(invalid: ValidationError, places: SourceMap, skip: int = 0) -> InputError:
    found = [(place[skip:], message) for place, message in explain(invalid)]
    found = sorted(found, key=lambda item: places.line(item[0]))[:_MOST_SHOWN]
    return InputError("\n".join(f"{places.of(place)}: {message}" for place, message in found))
