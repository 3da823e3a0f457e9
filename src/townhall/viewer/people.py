"""Who takes part, and what one of them had in mind at each moment.

All that changes has the place in the run `from` which it holds, and `until` which.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from townhall.core.clock import format_time
from townhall.core.events.base import Event, line_types
from townhall.core.events.common import Intervened, Joined, Tick
from townhall.core.events.memory import Faded, Remembered
from townhall.core.events.talk import Said
from townhall.journal import Revision
from townhall.journal.history import deleted_in
from townhall.journal.reader import UNIT
from townhall.people import Person
from townhall.studies.town.events import Intended, Moved, Regarded
from townhall.viewer.library import Json, NotFound, Shown, key_of
from townhall.viewer.transcript import legend_of
from townhall.worlds.directing import addresses

_BY_NAME = "town", "feed", "discussion", "conversation", "team"
"""The kinds of run whose events call people by name, and not by id."""
_MOST_LISTED, _MOST_LINES = 2000, 500
_ACTORS = "speaker", "person", "thinker", "reviewer"


def placed(revision: Revision) -> Iterator[tuple[int, Event]]:
    for position, events in enumerate(revision.units()):
        yield from enumerate(events, position * UNIT)


def cast(run: Shown) -> dict[str, Joined]:
    """Give everyone by their key. An agent who plays no person has only a name."""
    return run.kept("cast", lambda: _cast(run.report().revision))


def _cast(revision: Revision) -> dict[str, Joined]:
    by_name = revision.study["kind"] in _BY_NAME
    joined = {
        it.name if by_name and not it.tester else it.person: it for it in revision.all(Joined)
    }
    for it in revision.all(Said):
        if it.role != "moderator" and it.speaker not in joined:
            joined[it.speaker] = Joined(person="", name=it.speaker, told={})
    return {key_of(handle): it for handle, it in joined.items()}


def someone(run: Shown, key: str) -> Joined:
    if not (found := cast(run).get(key)):
        raise NotFound("There is no such person in this run.")
    return found


def listing(run: Shown) -> Json:
    everyone = cast(run)
    listed = itertools.islice(everyone.items(), _MOST_LISTED)
    return {
        "size": len(everyone),
        "people": [{"key": key, "name": it.label, "traits": it.told} for key, it in listed],
    }


class _Index:
    """Made once, so that a person's page costs no more than their own events."""

    def __init__(self, revision: Revision) -> None:
        events = list(placed(revision))
        self.moments = list(_moments(revision.study["kind"], events))
        self.deleted = deleted_in(revision)
        self.changes = [(at, it) for at, it in events if isinstance(it, Intervened) and it.traits]
        self.by_name: dict[str, list[tuple[int, Event]]] = defaultdict(list)
        called: dict[str, str] = {}
        for at, it in events:
            names = {getattr(it, each, "") for each in _ACTORS}
            if isinstance(it, Remembered | Faded):
                names = {it.owner, called.setdefault(it.owner, getattr(it, "name", ""))}
            for name in names - {""}:
                self.by_name[name].append((at, it))


def person(run: Shown, key: str) -> Json:
    who, index = someone(run, key), run.kept("index", lambda: _Index(run.report().revision))
    names, played = {who.name, who.person} - {""}, Person(id=who.person, name=who.name)
    own = sorted({at: it for name in names for at, it in index.by_name.get(name, ())}.items())
    shown_types = line_types()
    spoken = [(at, it) for at, it in own if isinstance(it, shown_types)][:_MOST_LINES]
    with run.tape() as tape:
        lines = legend_of(run, tape).render(tape, spoken)
    return {
        "name": who.label,
        "traits": who.told,
        "changes": [
            {"from": at, "traits": it.traits} for at, it in index.changes if addresses(it, played)
        ],
        "moments": index.moments,
        "memories": _memories(own, index.deleted),
        "plans": [
            {"from": at, "stays": [(format_time(s.start), s.place, s.doing) for s in it.stays]}
            for at, it in own
            if isinstance(it, Intended)
        ],
        "doings": [
            {"from": at, "text": f"{it.stay.doing} ({it.stay.place})"}
            for at, it in own
            if isinstance(it, Moved)
        ],
        "opinions": [
            {"from": at, "of": it.other, "text": it.opinion}
            for at, it in own
            if isinstance(it, Regarded)
        ],
        "lines": [it for it in lines if it.get("person") == key],
    }


def _moments(kind: str, events: list[tuple[int, Event]]) -> Iterator[Json]:
    """Each has `at` as `--at` takes it, and is just before its place."""
    steps = itertools.count(1)
    for place, it in events:
        if isinstance(it, Tick) and (kind == "town" or it.time):
            at = format_time(it.time) if kind == "town" else f"round {it.time}"
            yield {"at": at, "label": at, "place": place, "time": it.time}
        elif it.is_step and kind in ("discussion", "team"):
            step = next(steps)
            yield {"at": str(step), "label": f"before step {step}", "place": place}


def _memories(events: list[tuple[int, Event]], deleted: set[str]) -> list[Json]:
    found: dict[str, Json] = {}
    for place, it in events:
        ended = it.ids if isinstance(it, Faded) else ()
        if isinstance(it, Remembered) and it.id not in deleted:
            cited = [found[each]["text"] for each in it.cites if each in found]
            own = {"kind": it.kind, "text": it.text, "cites": cited}
            found.setdefault(it.id, own | {"from": 0 if it.carried else place})
        for id_ in (each for each in ended if each in found):
            found[id_].setdefault("until", place)
    return list(found.values())
