"""Give a panel's people their memories and strategies."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from townhall.agents import Actor
from townhall.agents.actor import owner_of
from townhall.agents.config import AgentConfig
from townhall.core.inputs import NAMES_ONLY
from townhall.core.text import name_key
from townhall.journal.reader import EventReader
from townhall.memory.long_term import LongTermMemory
from townhall.memory.saved import MOST_KNOWN, MemorySeed
from townhall.people import Panel, Person, SettingError
from townhall.people.keys import match_rows

Traits = dict[str, str]


@dataclass(frozen=True)
class ActorFactory:
    faculties: AgentConfig
    past: MemorySeed | None

    @classmethod
    def of(cls, faculties: AgentConfig, panel: Panel, notes: list[str]) -> "ActorFactory":
        """Raise `SettingError` if memories would go to the wrong people, or to nobody."""
        past = faculties.read_memory_seed()
        if past and past.size * len(panel.people) > MOST_KNOWN:
            raise SettingError(
                f"each person keeps a copy of `knows`, which makes over {MOST_KNOWN:,} characters "
                "in all. Give shorter documents, or fewer people.",
                "memory",
            )
        if past and (run := past.settings.carry):
            past = _with_todays_ids(past, panel, run)
            known = [person for person in panel.people if person.id in past.carried]
            if not known:
                raise SettingError(
                    f"{run} has no memories of these people. Run it with `memory: true`, and use "
                    "the same people and the same `key` in both studies.",
                    "memory",
                )
            _check_same_people(known, past, panel, run, getattr(faculties, "people", None))
            notes.append(f"{len(known):,} of {len(panel.people):,} people remember {run.name}.")
        return cls(faculties, past)

    def mind(self, person: Person) -> LongTermMemory | None:
        return (
            LongTermMemory(self.past, owner_of(person), person.name or "Respondent")
            if self.past
            else None
        )

    def actor(self, person: Person, brief: str) -> Actor:
        return Actor(person, brief).equip(self.faculties.strategy, self.mind(person))

    def identity(self, *people: Person) -> list[object]:
        """Give what to add to a unit's inputs, which is nothing for people who have neither."""
        if not (self.past or self.faculties.strategy):
            return []
        ways = self.faculties.model_dump(mode="json", include={"strategy"}, context=NAMES_ONLY)
        return [ways, self.past and self.past.identity(*map(owner_of, people))]


def _with_todays_ids(past: MemorySeed, panel: Panel, run: Path) -> MemorySeed:
    """Follow ids that were saved another way since, such as `007` as `7`."""
    if panel.is_numbered or not panel.source or past.told.keys() <= set(panel.source.ids):
        return past
    now = match_rows(list(past.told), panel.source.ids, str(run))
    return replace(
        past,
        carried={now.get(owner, owner): memories for owner, memories in past.carried.items()},
        told={now.get(owner, owner): told for owner, told in past.told.items()},
    )


def _check_same_people(
    known: Sequence[Person], past: MemorySeed, panel: Panel, run: Path, people: object
) -> None:
    """Refuse unless each id means the person that it meant in `run`."""
    with EventReader.open(run) as tape:
        earlier_key = name_key((tape.head.study.get("people") or {}).get("key") or "id")
    key = getattr(people, "key", None)
    if key and name_key(key) == earlier_key:
        return
    was_numbered = name_key(key or "id") != earlier_key and all(map(str.isdecimal, past.told))
    before = {id_: _by_key(told) for id_, told in past.told.items()}
    if panel.is_numbered or was_numbered:
        if stranger := _first_unrecognised(known, before, panel):
            raise SettingError(
                f"these people are known only by their position, and number {stranger.id} may not "
                f"be who it was in {run}. Say who each one is in both studies, with an `id` or "
                "with `key` under `people`. To keep these memories, add an `id` that numbers the "
                "people from 1 in the order that they had then.",
                "memory",
            )
    elif stranger := _first_replaced(known, before):
        raise SettingError(
            f"in {run}, the id {stranger.id!r} was someone else's. Use the same people, with ids "
            "that stay theirs when the table is sorted.",
            "memory",
        )


def _first_unrecognised(
    known: Sequence[Person], before: Mapping[str, Traits], panel: Panel
) -> Person | None:
    """A position proves nothing, so each needs the same name or traits, which nobody else has."""
    everyone = panel.source.people() if panel.source else panel.people

    def described(person: Person) -> Traits:
        return _by_key({"name": panel.withheld_names.get(person.id, ""), **person.told()})

    @functools.cache
    def counts(traits: tuple[str, ...]) -> Counter[tuple[str, ...]]:
        return Counter(tuple(own.get(t, "") for t in traits) for own in map(described, everyone))

    source = {person.id: person for person in everyone}
    for person in known:
        now, then = described(source[person.id]), before.get(person.id, {})
        # A name may have been invented for the earlier run.
        shared = tuple(t for t in then if t in now and (t != "name" or person.name))
        if not any(
            all(now[trait] == then.get(trait) for trait in traits)
            and counts(traits)[tuple(now[trait] for trait in traits)] == 1
            for traits in (("name",), shared)
        ):
            return person
    return None


def _first_replaced(known: Sequence[Person], before: Mapping[str, Traits]) -> Person | None:
    """A few traits may change between studies, but people do not trade them with each other."""
    changed = []
    for person in known:
        now, then = _by_key(person.told()), before.get(person.id, {})
        shared = [trait for trait in then if trait in now]
        if 2 * sum(now[trait] == then[trait] for trait in shared) < len(shared):
            return person
        new, old = (tuple(traits[trait] for trait in shared) for traits in (now, then))
        if new != old:
            changed.append((person, new, old))
    earlier = {old for _, _, old in changed}
    traded = [person for person, new, _ in changed if new in earlier]
    are_distinct = len(earlier) > len(changed) / 2
    return traded[0] if are_distinct and len(traded) > max(1, len(known) / 4) else None


def _by_key(told: Mapping[str, str]) -> Traits:
    return {name_key(trait): value for trait, value in told.items()}
