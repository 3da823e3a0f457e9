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
from townhall.studies.town.events import Mapped

TICK = 10
"""Minutes. Nothing in a town is shorter."""
_NEARBY = 8

_HOURS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_TIME = re.compile(
    rf"(?P<lead>\b(?:at|around|from|by) )?(?<![\w$£€.:])(?P<hour>\d\d?|{'|'.join(_HOURS)}|noon)"
    r"(?:[:.](?P<minute>[0-5]\d))?(?: ?(?P<half>[ap])\.?m\b|(?P<clock> o['’]clock)|\b)"
)
_AFTER_A_TIME = re.compile(
    r" ?([^\w %]|$)| (to|at\b|in\b|on\b|or\b|by\b|this|sharp|for|and|then|until)"
)
"""Tells `at five, then` from `at five shops`."""
_HALVES = {
    "p": re.compile("tonight|evening|afternoon"),
    "a": re.compile("(this|the|tomorrow) morning"),
}
_ANOTHER_DAY = re.compile(
    r"(mon|tues|wednes|thurs|fri|satur|sun|yester)day|(next|last) (week|night)"
)
"""A town has no calendar."""


def _words(text: str) -> tuple[str, ...]:
    plain = (it for it in unicodedata.normalize("NFKD", text) if not unicodedata.combining(it))
    words = re.findall(r"\w+", re.sub("['’]", "", "".join(plain).casefold()))
    return tuple(it for it in words if it != "the")


def times_in(text: str, now: int, hours: tuple[int, int]) -> Iterator[int]:
    """Give the coming times that a sentence names, within the `hours` when a town is awake."""
    text = text.casefold()
    if _ANOTHER_DAY.search(text) and not re.search("today|tonight|tomorrow", text):
        return
    midnight = now - now % DAY + DAY * ("tomorrow" in text and not re.search("today|tonight", text))
    for it in _TIME.finditer(text):
        said = it["hour"].replace("noon", "twelve")
        is_bare_time = it["lead"] and _AFTER_A_TIME.match(text, it.end())
        is_spelt = it["minute"] and (it["lead"] or ":" in it[0])  # 3.50 may be a price.
        if not (is_bare_time or is_spelt or it["half"] or it["clock"]):
            continue
        hour = int(said) if said.isdigit() else _HOURS.index(said) + 1
        readings = [hour] if hour > 12 else [hour % 12, hour % 12 + 12]
        if half := it["half"] or next((k for k, v in _HALVES.items() if v.search(text)), ""):
            readings = readings[:1] if half == "a" else readings[-1:]
        minutes = (60 * each + int(it["minute"] or 0) for each in readings)
        awake = (midnight + each for each in minutes if hours[0] <= each < hours[1])
        yield from [time - time % TICK for time in awake if time > now][:1]


class Layout:
    def __init__(self, places: Sequence[Mapped]) -> None:
        self.places = {it.name: it for it in places}
        self.homes = {name: it.name for it in places for name in it.lives}
        self.workplaces = {name: it.name for it in places for name in it.works}
        self._public = [it.name for it in places if it.is_public]
        self._named = {_words(name): name for name in self.places}
        self._longest = max(map(len, self._named), default=0)
        self._sorts: dict[str, list[str]] = defaultdict(list)
        """The public places by what people call them for short: the last word of their name."""
        for name in self._public:
            for word in [it for it in _words(name) if not it.isdigit()][-1:]:
                self._sorts[word].append(name)

    def travel(self, start: str, end: str) -> int:
        return 0 if start == end else TICK * max(1, round(self._distance(start, end) / TICK))

    def haunts(self, person: str) -> list[str]:
        """List where someone may plan to go: work, what is nearest to home, and home."""
        home = self.homes[person]
        nearest = sorted(self._public, key=functools.partial(self._distance, home))[:_NEARBY]
        return list(dict.fromkeys([*filter(None, [self.workplaces.get(person)]), *nearest, home]))

    def named_in(self, text: str, near: str) -> str | None:
        """Find a place by its whole name, or else the nearest of its sort, such as `the pub`."""
        words = _words(text)
        for size in range(self._longest, 0, -1):
            for at in range(len(words)):
                if name := self._named.get(words[at : at + size]):
                    return name
        found = next((self._sorts[it] for it in words if it in self._sorts), [])
        return min(found, key=functools.partial(self._distance, near), default=None)

    def rendezvous(
        self, text: str, now: int, hours: tuple[int, int], near: str
    ) -> tuple[str, int, str] | None:
        """Find a place and a coming time in a text, and give the sentences that name them."""
        parts = list(sentences(text))
        for size in (1, 2):
            for words in (" ".join(parts[at : at + size]) for at in range(len(parts))):
                time = next(times_in(words, now, hours), None)
                if time and (place := self.named_in(words, near)):
                    return place, time, words
        return None

    def objects(self, wanted: str = "") -> Iterator[tuple[str, str, str]]:
        """Give each object's place, room and name: all, or those called `oven` or `Café/oven`."""
        key = name_key(re.sub(r"\s*/\s*", "/", wanted))
        for place in self.places.values():
            for room, things in place.rooms.items():
                for thing in things:
                    if key in ("", name_key(thing), name_key(f"{place.name}/{thing}")):
                        yield place.name, room, thing

    def _distance(self, start: str, end: str) -> float:
        return math.dist(self.places[start].at, self.places[end].at)
