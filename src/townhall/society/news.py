"""News that a town or a feed starts with. Only its first holders are ever handed it."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from townhall.analysis.spread import mentions
from townhall.core.clock import format_time, read_time
from townhall.core.data import Data, Filled, Line, Names, mistake, several
from townhall.core.text import name_key
from townhall.engine.ties import Roll
from townhall.people import Person
from townhall.society.events import Seeded


def _time(given: Any) -> str:
    if (time := read_time(str(given))) is None:
        raise ValueError(f"{given!r} is no time. Write it like 17:30, 5 pm or day 2 09:00")
    return format_time(time)


Time = Annotated[str, BeforeValidator(_time)]


def minutes(time: str) -> int:
    return read_time(time) or 0


class News(Data):
    id: Annotated[Line, Filled]
    text: Annotated[Line, Filled, Field(max_length=600)]
    known_by: Names | None = None
    """Without it, the first person in a town, and the most followed on a feed. `[]` is nobody."""
    words: Names = ()
    """A line passes it on if it has one of these. Without it, the id."""

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        if not mentions(self.words or [self.id], self.text):
            raise mistake(
                f"the text lacks {' or '.join(map(repr, self.words or [self.id]))}, by which its "
                "spread would be followed. Under `words`, give a word that only this news has.",
                "words" if self.words else "id",
            )
        return self

    def seeded(self, people: Sequence[Person], position: int, usual: int = 0) -> Seeded:
        names: tuple[str, ...] = (people[usual].name,)
        if self.known_by is not None:
            names = Roll(people).names(self.known_by, "news", position, "known_by")
        return Seeded(id=self.id, text=self.text, words=self.words or (self.id,), known_by=names)


def _distinct(news: Sequence[News]) -> Sequence[News]:
    ids = [name_key(it.id) for it in news]
    for at, it in enumerate(news):
        if ids.index(ids[at]) < at:
            raise mistake(f"two pieces of news have the id {it.id!r}. Rename one.", at, "id")
    return news


LISTED = BeforeValidator(several), Field(max_length=10), AfterValidator(_distinct)
