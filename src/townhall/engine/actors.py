"""Make the actors who play a panel's people, with their memories and strategies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from townhall.agents import Actor
from townhall.agents.actor import owner_of
from townhall.agents.config import AgentConfig
from townhall.core.inputs import NAMES_ONLY
from townhall.core.text import name_key
from townhall.journal.reader import EventReader
from townhall.memory.long_term import LongTermMemory
from townhall.memory.saved import MOST_KNOWN, StartingMemories
from townhall.people import Panel, Person, Population, SettingError
from townhall.people.keys import match_rows
from townhall.people.recognition import find_replaced, find_unrecognised, normalise_traits


@dataclass(frozen=True)
class ActorFactory:
    """Makes an actor for each person, with the memory and strategies that the study sets."""

    config: AgentConfig
    past: StartingMemories | None
    """The memories that people start with, or None if they have no long-term memory."""

    @classmethod
    def of(cls, config: AgentConfig, panel: Panel, notes: list[str]) -> "ActorFactory":
        """Read the memories that the study gives its people, and return a factory for them.

        Raise `SettingError` if memories would go to the wrong people, or to nobody.
        """
        past = config.read_starting_memories()
        if past and past.size * len(panel.people) > MOST_KNOWN:
            raise SettingError(
                f"each person keeps a copy of `knows`, which makes over {MOST_KNOWN:,} characters "
                "in all. Give shorter documents, or fewer people.",
                "memory",
            )
        if past and (run := past.settings.carry):
            past = _with_current_ids(past, panel, run)
            remembering = [person for person in panel.people if person.id in past.carried]
            if not remembering:
                raise SettingError(
                    f"{run} has no memories of these people. Run it with `memory: true`, and use "
                    "the same people and the same `key` in both studies.",
                    "memory",
                )
            _check_same_people(remembering, past, panel, run, _named_key(config))
            notes.append(
                f"{len(remembering):,} of {len(panel.people):,} people remember {run.name}."
            )
        return cls(config, past)

    def open_memory(self, person: Person) -> LongTermMemory | None:
        """Return a person's long-term memory, or None if the study gives them none."""
        return (
            LongTermMemory(self.past, owner_of(person), person.name or "Respondent")
            if self.past
            else None
        )

    def actor(self, person: Person, brief: str) -> Actor:
        """Return an actor who plays a person, with `brief` as their instructions."""
        return Actor(person, brief).equip(self.config.strategy, self.open_memory(person))

    def identity(self, *people: Person) -> list[object]:
        """Return what memory and strategies add to a unit's inputs, if there are any."""
        if not (self.past or self.config.strategy):
            return []
        strategies = self.config.model_dump(mode="json", include={"strategy"}, context=NAMES_ONLY)
        return [strategies, self.past and self.past.identity(*map(owner_of, people))]


def _named_key(config: AgentConfig) -> str | None:
    """Return the key column that a study names, if `config` is a study with a table of people."""
    people = dict(config).get("people")
    return people.key if isinstance(people, Population) else None


def _with_current_ids(past: StartingMemories, panel: Panel, run: Path) -> StartingMemories:
    """Follow ids that were saved another way since, such as `007` as `7`."""
    if panel.is_numbered or not panel.source or past.told.keys() <= set(panel.source.ids):
        return past
    current_ids = match_rows(list(past.told), panel.source.ids, str(run))
    return replace(
        past,
        carried={
            current_ids.get(owner, owner): memories for owner, memories in past.carried.items()
        },
        told={current_ids.get(owner, owner): told for owner, told in past.told.items()},
    )


def _check_same_people(
    known: Sequence[Person], past: StartingMemories, panel: Panel, run: Path, key: str | None
) -> None:
    """Refuse unless each id means the person that it meant in `run`."""
    with EventReader.open(run) as reader:
        earlier_key = name_key((reader.head.study.get("people") or {}).get("key") or "id")
    was_numbered = name_key(key or "id") != earlier_key and all(map(str.isdecimal, past.told))
    before = {id_: normalise_traits(told) for id_, told in past.told.items()}
    if panel.is_numbered or was_numbered:
        if stranger := find_unrecognised(known, before, panel):
            raise SettingError(
                f"these people are known only by their position, and number {stranger.id} may not "
                f"be who it was in {run}. Say who each one is in both studies, with an `id` or "
                "with `key` under `people`. To keep these memories, add an `id` that numbers the "
                "people from 1 in the order that they had then.",
                "memory",
            )
    elif stranger := find_replaced(known, before, is_key_named=bool(key)):
        raise SettingError(
            f"in {run}, the id {stranger.id!r} was someone else's. Use the same people, with ids "
            "that stay theirs when the table is sorted.",
            "memory",
        )
