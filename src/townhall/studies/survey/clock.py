"""A survey's time is the number of the question that is being answered."""

from collections.abc import Sequence

from townhall.core.clock import Clock, EventSource, without_unit
from townhall.core.events.base import Event
from townhall.core.text import name_key
from townhall.polling.events import Answered, Asked, Skipped


class QuestionClock(Clock):
    """Counts questions from 1. A question's id also stands for its time."""

    def __init__(self, question_ids: Sequence[str] = ()) -> None:
        self._numbers = {id_: number for number, id_ in enumerate(question_ids, 1)}

    def parse(self, text: str) -> int | None:
        if (number := super().parse(text)) is not None:
            return number
        numbers = {name_key(id_): number for id_, number in self._numbers.items()}
        return numbers.get(name_key(text), numbers.get(name_key(without_unit(text))))

    def format(self, time: int) -> str:
        return f"question {time}"

    def time_of(self, event: Event) -> int | None:
        if isinstance(event, Answered | Skipped) and event.question in self._numbers:
            return self._numbers[event.question]
        return super().time_of(event)

    def for_run(self, events: EventSource) -> Clock:
        return QuestionClock([asked.id for asked in events.all(Asked)])
