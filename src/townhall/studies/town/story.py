"""The story of each day: code picks the events, and the model puts them into prose."""

from collections import defaultdict
from collections.abc import Sequence

from townhall.analysis.spread import mentions
from townhall.core.clock import DAY, spoken
from townhall.core.errors import Unanswered
from townhall.core.events.base import Event
from townhall.core.events.common import Intervened, Missed
from townhall.core.events.talk import Said
from townhall.core.model import Message, Request
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import one_line, shortened
from townhall.models.asking import ask_text
from townhall.society.events import Seeded
from townhall.studies.town.events import Met, Moved, Narrated
from townhall.worlds.directing import NARRATOR

_PROMPTS = load_prompts(__package__, "story")
_MOST_TALKS, _MOST_OTHERS, _MOST_NAMED = 7, 3, 8


class Chronicle:
    def __init__(self, news: Sequence[Seeded]) -> None:
        self._words = [word for it in news for word in it.words]
        self._talks: dict[int, list[tuple[Met, Said]]] = defaultdict(list)
        self._gatherings: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
        self._outside: list[Intervened] = []
        self._met: Met | None = None

    def note(self, event: Event) -> None:
        if isinstance(event, Met):
            self._met = event
        elif isinstance(event, Said) and self._met:
            talks = self._talks[event.time // DAY]
            if not talks or talks[-1][0] is not self._met:
                talks.append((self._met, event))
            elif self._is_news(event) > self._is_news(talks[-1][1]):
                talks[-1] = self._met, event
        elif isinstance(event, Moved) and event.stay.why == "appointment":
            hour = event.stay.start - event.stay.start % 60
            self._gatherings[hour, event.stay.place][event.person] = None
        elif isinstance(event, Intervened) and (event.announce or event.objects):
            self._outside.append(event)

    def _is_news(self, said: Said) -> bool:
        return mentions(self._words, said.text)

    def _outline(self, day: int) -> str:
        talks, lines = self._talks[day], []
        newsy = [it for it in talks if self._is_news(it[1])]
        talks = newsy if len(newsy) >= _MOST_TALKS else talks
        for met, said in talks[:: max(1, -(-len(talks) // _MOST_TALKS))]:
            others = " and ".join(it for it in met.people if it != said.speaker)
            words = {"name": said.speaker, "others": others, "text": shortened(said.text, 160)}
            lines.append((met.time, _PROMPTS["talk"].format(place=met.place, **words)))
        today = [(key, it) for key, it in self._gatherings.items() if key[0] // DAY == day]
        for (time, place), who in sorted(today, key=lambda it: -len(it[1]))[:_MOST_OTHERS]:
            names = ", ".join([*who][:_MOST_NAMED])
            lines.append((time, _PROMPTS["gathering"].format(names=names, place=place)))
        for it in [it for it in self._outside if it.time // DAY == day][:_MOST_OTHERS]:
            text = it.announce or "; ".join(f"{k}: {state}" for k, state in it.objects.items())
            lines.append((it.time, shortened(text, 160)))
        return "\n".join(f"{spoken(time)}: {text}" for time, text in sorted(lines))

    async def tell(self, scope: Scope) -> None:
        for day in sorted(self._talks):
            asked = _PROMPTS["ask"].format(lines=self._outline(day))
            messages = Message("system", _PROMPTS["system"]), Message("user", asked)
            request = Request(messages=messages, max_tokens=400, temperature=0.3)
            try:
                text = await ask_text(scope / f"day {day + 1}", request, _paragraphs)
                scope.emit(Narrated(day=day + 1, text=text))
            except Unanswered as silence:
                scope.emit(Missed(who=NARRATOR, what="story", reason=str(silence)))


def _paragraphs(text: str) -> str:
    return "\n".join(filter(None, map(one_line, text.splitlines())))
