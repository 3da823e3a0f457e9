"""The news that a town or a feed starts with. Only its first holders are given it."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from townhall.analysis.spread import mentions
from townhall.core.clock import format_time, read_time
from townhall.core.data import Data, Filled, Line, Names, mistake, wrap_item
from townhall.core.text import name_key
from townhall.engine.ties import PeopleIndex
from townhall.people import Person
from townhall.society.events import NewsSeeded


def _parse_time(setting: Any) -> str:
    if (time := read_time(str(setting))) is None:
        raise ValueError(f"{setting!r} is no time. Write it like 17:30, 5 pm or day 2 09:00")
    return format_time(time)


Time = Annotated[str, BeforeValidator(_parse_time)]
"""The type of a setting that holds a simulated time, such as `17:30` or `day 2 09:00`."""


def to_minutes(time: str) -> int:
    """Return a time as the number of minutes since the first day's midnight."""
    return read_time(time) or 0


class News(Data):
    """A piece of news that some people know at the start, and whose spread is measured."""

    id: Annotated[Line, Filled]
    """A short name for it, which the report uses."""
    text: Annotated[Line, Filled, Field(max_length=600)]
    """The news, as its first holders know it."""
    known_by: Names | None = None
    """Who knows it at the start, by name or id. Without it, that is the first person in a town, and
    the most followed on a feed. `[]` means nobody.
    """
    words: Names = ()
    """A message counts as passing the news on if it has one of these words. Without it, the id is
    the word.
    """

    @model_validator(mode="after")
    def _check_words(self) -> Self:
        if not mentions(self.words or [self.id], self.text):
            raise mistake(
                f"the text lacks {' or '.join(map(repr, self.words or [self.id]))}, by which its "
                "spread would be followed. Under `words`, give a word that only this news has.",
                "words" if self.words else "id",
            )
        return self

    def make_seed_event(
        self, people: Sequence[Person], position: int, usual: int = 0
    ) -> NewsSeeded:
        """Return the event that records who holds this news at the start.

        `position` is its index in the study's list, for error messages. `usual` is the index of the
        person who holds it if `known_by` is not set.
        """
        names: tuple[str, ...] = (people[usual].name,)
        if self.known_by is not None:
            names = PeopleIndex(people).names(self.known_by, "news", position, "known_by")
        return NewsSeeded(
            id=self.id, text=self.text, words=self.words or (self.id,), known_by=names
        )


def _check_distinct_ids(news: Sequence[News]) -> Sequence[News]:
    ids = [name_key(item.id) for item in news]
    for index, item in enumerate(news):
        if ids.index(ids[index]) < index:
            raise mistake(f"two pieces of news have the id {item.id!r}. Rename one.", index, "id")
    return news


NEWS_LIST = BeforeValidator(wrap_item), Field(max_length=10), AfterValidator(_check_distinct_ids)
"""Annotations for a study's `news` setting: one item or up to ten, with distinct ids."""
