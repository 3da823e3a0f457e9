"""The story of each day: code picks the events, and the model puts them into prose."""

import math
from collections import defaultdict
from collections.abc import Sequence

from townhall.analysis.spread import mentions
from townhall.core.clock import DAY, format_spoken_time
from townhall.core.errors import Unanswered
from townhall.core.events.base import Event
from townhall.core.events.common import Intervened, Missed
from townhall.core.events.talk import Said
from townhall.core.model import Message, Request
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import one_line, shortened
from townhall.models.asking import ask_text
from townhall.society.events import NewsSeeded
from townhall.studies.town.events import Met, Moved, Narrated
from townhall.worlds.directing import NARRATOR

_PROMPTS = load_prompts(__package__, "story")
_MOST_TALKS, _MOST_OTHERS, _MOST_NAMED = 7, 3, 8


class Chronicle:
    """Collects the notable events of a town's days, and has the model narrate each day."""

    def __init__(self, news: Sequence[NewsSeeded]) -> None:
        self._words = [word for item in news for word in item.words]
        self._talks: dict[int, list[tuple[Met, Said]]] = defaultdict(list)
        self._gatherings: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
        self._interventions: list[Intervened] = []
        self._met: Met | None = None

    def note(self, event: Event) -> None:
        """Keep an event if the story may need it.

        Of each conversation it keeps the first line that mentions the news, or else the first line.
        """
        if isinstance(event, Met):
            self._met = event
        elif isinstance(event, Said) and self._met:
            talks = self._talks[event.time // DAY]
            if not talks or talks[-1][0] is not self._met:
                talks.append((self._met, event))
            elif self._mentions_news(event) and not self._mentions_news(talks[-1][1]):
                talks[-1] = self._met, event
        elif isinstance(event, Moved) and event.stay.why == "appointment":
            hour = event.stay.start - event.stay.start % 60
            self._gatherings[hour, event.stay.place][event.person] = None
        elif isinstance(event, Intervened) and (event.announce or event.objects):
            self._interventions.append(event)

    def _mentions_news(self, said: Said) -> bool:
        return mentions(self._words, said.text)

    def _write_outline(self, day: int) -> str:
        """List a sample of a day's conversations, its largest gatherings and its interventions."""
        lines = []
        talks = self._talks[day]
        about_news = [(met, said) for met, said in talks if self._mentions_news(said)]
        if len(about_news) >= _MOST_TALKS:
            talks = about_news
        stride = max(1, math.ceil(len(talks) / _MOST_TALKS))
        for met, said in talks[::stride]:
            others = " and ".join(name for name in met.people if name != said.speaker)
            words = {"name": said.speaker, "others": others, "text": shortened(said.text, 160)}
            lines.append((met.time, _PROMPTS["talk"].format(place=met.place, **words)))

        gatherings = [(time, place) for time, place in self._gatherings if time // DAY == day]
        gatherings.sort(key=lambda gathering: -len(self._gatherings[gathering]))
        for time, place in gatherings[:_MOST_OTHERS]:
            names = ", ".join([*self._gatherings[time, place]][:_MOST_NAMED])
            lines.append((time, _PROMPTS["gathering"].format(names=names, place=place)))

        interventions = [event for event in self._interventions if event.time // DAY == day]
        for event in interventions[:_MOST_OTHERS]:
            changes = "; ".join(f"{thing}: {state}" for thing, state in event.objects.items())
            lines.append((event.time, shortened(event.announce or changes, 160)))
        return "\n".join(f"{format_spoken_time(time)}: {text}" for time, text in sorted(lines))

    async def tell(self, scope: Scope) -> None:
        """Emit the story of each day on which anyone talked."""
        for day in sorted(self._talks):
            asked = _PROMPTS["ask"].format(lines=self._write_outline(day))
            messages = Message("system", _PROMPTS["system"]), Message("user", asked)
            request = Request(messages=messages, max_tokens=400, temperature=0.3)
            try:
                text = await ask_text(scope / f"day {day + 1}", request, _tidy_paragraphs)
                scope.emit(Narrated(day=day + 1, text=text))
            except Unanswered as error:
                scope.emit(Missed(who=NARRATOR, what="story", reason=str(error)))


def _tidy_paragraphs(text: str) -> str:
    return "\n".join(filter(None, map(one_line, text.splitlines())))
