"""Where things are in a town, and which places and times a sentence names."""

import functools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from townhall.core.clock import DAY
from townhall.core.text import name_key
from townhall.memory.library import sentences
from townhall.studies.town.events import PlaceDefined

TICK = 10
"""The minutes in one step of a town's clock."""
_NEARBY = 8

_HOURS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_TIME = re.compile(
    rf"(?P<lead>\b(?:at|around|from|by) )?(?<![\w$£€.:])(?P<hour>\d\d?|{'|'.join(_HOURS)}|noon)"
    r"(?:[:.](?P<minute>[0-5]\d))?(?: ?(?P<half>[ap])\.?m\b|(?P<clock> o['’]clock)|\b)"
)
"""What may be a time of day: "at 7", "7:30 pm", "noon"."""
_AFTER_A_TIME = re.compile(
    r" ?([^\w %]|$)| (to|at\b|in\b|on\b|or\b|by\b|this|sharp|for|and|then|until)"
)
"""Matches what may follow a time, which tells `at five, then` from `at five shops`."""
_HALVES = {
    "p": re.compile("tonight|evening|afternoon"),
    "a": re.compile("(this|the|tomorrow) morning"),
}
_ANOTHER_DAY = re.compile(
    r"(mon|tues|wednes|thurs|fri|satur|sun|yester)day|(next|last) (week|night)"
)
"""Matches days that cannot be placed, because a town has no calendar."""


def _split_name(text: str) -> tuple[str, ...]:
    """Split text into words, ignoring case, accents, apostrophes and "the"."""
    plain = (
        character
        for character in unicodedata.normalize("NFKD", text)
        if not unicodedata.combining(character)
    )
    words = re.findall(r"\w+", re.sub("['’]", "", "".join(plain).casefold()))
    return tuple(word for word in words if word != "the")


def find_times(text: str, now: int, hours: tuple[int, int]) -> Iterator[int]:
    """Yield the future times that a sentence names, within the `hours` when the town is awake."""
    text = text.casefold()
    if _ANOTHER_DAY.search(text) and not re.search("today|tonight|tomorrow", text):
        return
    midnight = now - now % DAY
    if "tomorrow" in text and not re.search("today|tonight", text):
        midnight += DAY
    for match in _TIME.finditer(text):
        hour_text = match["hour"].replace("noon", "twelve")
        is_bare_time = match["lead"] and _AFTER_A_TIME.match(text, match.end())
        is_spelt = match["minute"] and (match["lead"] or ":" in match[0])  # 3.50 may be a price.
        if not (is_bare_time or is_spelt or match["half"] or match["clock"]):
            continue
        hour = int(hour_text) if hour_text.isdigit() else _HOURS.index(hour_text) + 1
        readings = [hour] if hour > 12 else [hour % 12, hour % 12 + 12]
        if half := match["half"] or next(
            (name for name, pattern in _HALVES.items() if pattern.search(text)), ""
        ):
            readings = readings[:1] if half == "a" else readings[-1:]
        minutes = (60 * reading + int(match["minute"] or 0) for reading in readings)
        awake = (midnight + minute for minute in minutes if hours[0] <= minute < hours[1])
        yield from [time - time % TICK for time in awake if time > now][:1]


class Layout:
    """A town's map: its places, who lives and works where, and how far apart they are."""

    def __init__(self, places: Sequence[PlaceDefined]) -> None:
        self.places = {place.name: place for place in places}
        self.homes = {name: place.name for place in places for name in place.lives}
        self.workplaces = {name: place.name for place in places for name in place.works}
        self._public = [place.name for place in places if place.is_public]
        self._by_words = {_split_name(name): name for name in self.places}
        self._longest = max(map(len, self._by_words), default=0)
        self._by_last_word: dict[str, list[str]] = defaultdict(list)
        """The public places by what people call them for short: the last word of their name."""
        for name in self._public:
            for word in [word for word in _split_name(name) if not word.isdigit()][-1:]:
                self._by_last_word[word].append(name)

    def travel(self, start: str, end: str) -> int:
        """Return the minutes that it takes to walk between two places, in whole ticks."""
        return 0 if start == end else TICK * max(1, round(self._distance(start, end) / TICK))

    def list_destinations(self, person: str) -> list[str]:
        """List where a person may plan to go: work, the public places near home, and home."""
        home = self.homes[person]
        nearest = sorted(self._public, key=functools.partial(self._distance, home))[:_NEARBY]
        return list(dict.fromkeys([*filter(None, [self.workplaces.get(person)]), *nearest, home]))

    def find_place(self, text: str, near: str) -> str | None:
        """Return the place that a text names in full, or by its last word, as in `the pub`.

        Of several with that last word, it is the one closest to the place `near`.
        """
        words = _split_name(text)
        for size in range(self._longest, 0, -1):
            for start in range(len(words)):
                if name := self._by_words.get(words[start : start + size]):
                    return name
        candidates = next(
            (self._by_last_word[word] for word in words if word in self._by_last_word), []
        )
        return min(candidates, key=functools.partial(self._distance, near), default=None)

    def find_appointment(
        self, text: str, now: int, hours: tuple[int, int], near: str
    ) -> tuple[str, int, str] | None:
        """Return a place and a future time that a text names, with the sentences that name them."""
        parts = list(sentences(text))
        for size in (1, 2):
            for words in (" ".join(parts[start : start + size]) for start in range(len(parts))):
                time = next(find_times(words, now, hours), None)
                if time and (place := self.find_place(words, near)):
                    return place, time, words
        return None

    def objects(self, wanted: str = "") -> Iterator[tuple[str, str, str]]:
        """Yield the place, room and name of each object.

        With `wanted`, such as `oven` or `Café/oven`, yield only the objects of that name.
        """
        key = name_key(re.sub(r"\s*/\s*", "/", wanted))
        for place in self.places.values():
            for room, things in place.rooms.items():
                for thing in things:
                    if key in ("", name_key(thing), name_key(f"{place.name}/{thing}")):
                        yield place.name, room, thing

    def _distance(self, start: str, end: str) -> float:
        return math.dist(self.places[start].at, self.places[end].at)
