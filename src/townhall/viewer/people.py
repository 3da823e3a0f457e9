"""Who takes part, and what one of them had in mind at each moment.

Everything that changes has the place in the run `from` which it holds, and may have one `until`.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from townhall.core.events.base import Event, OpaqueEvent, line_types
from townhall.core.events.common import Intervened, Joined, Tick
from townhall.core.events.memory import MemoriesDropped, Remembered
from townhall.core.events.talk import Said
from townhall.journal.history import deleted_in
from townhall.people import Person
from townhall.reporting.report import Report
from townhall.reporting.view import Json, NotFound, Placed, enumerate_events, make_url_key
from townhall.viewer.library import RunHandle
from townhall.viewer.lines import has_begun
from townhall.viewer.transcript import legend_of
from townhall.worlds.directing import addresses

_MOST_LISTED, _MOST_LINES = 2000, 500
_OWNER_FIELDS = "speaker", "person", "thinker", "reviewer"
"""An event belongs to whomever one of these fields names."""


def people_by_key(run: RunHandle) -> dict[str, Joined]:
    """Return everyone in a run by their key. An agent who plays no person has only a name."""
    return run.cached("people", lambda: _index_people(run.report()))


def _index_people(report: Report) -> dict[str, Joined]:
    everyone = {}
    for joined in report.revision.all(Joined):
        by_name = report.view.people_by_name and not joined.tester
        everyone[joined.name if by_name else joined.person] = joined
    names = {joined.name for joined in everyone.values() if not joined.tester}
    for said in report.revision.all(Said):
        if said.role != "moderator" and said.speaker not in names:
            everyone.setdefault(said.speaker, Joined(person="", name=said.speaker, told={}))
    return {make_url_key(handle): joined for handle, joined in everyone.items()}


def find_person(run: RunHandle, key: str) -> Joined:
    """Return the person who has a key."""
    joined = people_by_key(run).get(key)
    if not joined:
        raise NotFound("There is no such person in this run.")
    return joined


def listing(run: RunHandle) -> Json:
    """Return the number of people in a run, and the names and traits of the first of them."""
    everyone = people_by_key(run)
    listed = itertools.islice(everyone.items(), _MOST_LISTED)
    people = [{"key": key, "name": joined.label, "traits": joined.told} for key, joined in listed]
    return {"size": len(everyone), "people": people}


class _EventsByPerson:
    """An index of a run's events, so that a person's page reads only that person's events."""

    def __init__(self, report: Report) -> None:
        events = list(enumerate_events(report.revision))
        self.moments = list(_moments(report, events))
        self.deleted = deleted_in(report.revision)
        self.changes = [
            (place, event)
            for place, event in events
            if isinstance(event, Intervened) and event.traits
        ]
        self.by_handle: dict[str, list[Placed]] = defaultdict(list)
        self._owners_names: dict[str, str] = {}
        for place, event in events:
            for handle in self._owners_of(event) - {""}:
                self.by_handle[handle].append((place, event))

    def _owners_of(self, event: Event) -> set[str]:
        if isinstance(event, Remembered | MemoriesDropped):
            name = event.name if isinstance(event, Remembered) else ""
            return {event.owner, self._owners_names.setdefault(event.owner, name)}
        if isinstance(event, OpaqueEvent):
            return set()
        values = (
            getattr(event, field) for field in _OWNER_FIELDS if field in event.__dataclass_fields__
        )
        return {value for value in values if isinstance(value, str)}


def person(run: RunHandle, key: str) -> Json:
    """Return all that one person's page shows."""
    joined, report = find_person(run, key), run.report()
    index = run.cached("index", lambda: _EventsByPerson(run.report()))
    handles = {joined.name, joined.person} - {""}
    by_place = dict(pair for handle in handles for pair in index.by_handle.get(handle, ()))
    events = sorted(by_place.items())
    shown_types = line_types()
    spoken = [(place, event) for place, event in events if isinstance(event, shown_types)]
    with run.open_reader() as reader:
        lines = legend_of(run, reader).render(reader, spoken[:_MOST_LINES])
    played = Person(id=joined.person, name=joined.name)
    return {
        "name": joined.label,
        "traits": joined.told,
        "changes": [
            {"from": place, "traits": change.traits}
            for place, change in index.changes
            if addresses(change, played)
        ],
        "moments": index.moments,
        "memories": _memories(events, index.deleted),
        **report.person_details(events),
        "lines": [line for line in lines if line.get("person") == key],
    }


def _moments(report: Report, events: Sequence[Placed]) -> Iterator[Json]:
    """Yield the moments at which a person can be looked at. `at` is what `fork --at` takes."""
    steps = itertools.count(1)
    for place, event in events:
        if isinstance(event, Tick) and has_begun(report.clock, event.time):
            label = report.clock.format(event.time)
            yield {"at": label, "label": label, "place": place, "time": event.time}
        elif event.is_step and report.view.moments_by_step:
            step = next(steps)
            yield {"at": str(step), "label": f"before step {step}", "place": place}


def _memories(events: Sequence[Placed], deleted: set[str]) -> list[Json]:
    memories: dict[str, Json] = {}
    for place, event in events:
        if isinstance(event, Remembered) and event.id not in deleted:
            cited = [memories[id_]["text"] for id_ in event.cites if id_ in memories]
            memory: Json = {"kind": event.kind, "text": event.text, "cites": cited}
            memories.setdefault(event.id, memory | {"from": 0 if event.carried else place})
        elif isinstance(event, MemoriesDropped):
            for id_ in memories.keys() & event.ids:
                memories[id_].setdefault("until", place)
    return list(memories.values())
