"""Give a panel's people their memories and strategies."""

from dataclasses import dataclass

from townhall.agents import Actor
from townhall.agents.actor import owner_of
from townhall.agents.faculties import Faculties
from townhall.core.inputs import NAMES_ONLY
from townhall.core.text import name_key
from townhall.memory.mind import Mind
from townhall.memory.saved import MOST_KNOWN, Past
from townhall.people import Panel, Person, SettingError


@dataclass(frozen=True)
class Endowment:
    faculties: Faculties
    past: Past | None

    @classmethod
    def of(cls, faculties: Faculties, panel: Panel, notes: list[str]) -> "Endowment":
        """Raise `SettingError` if memories would go to the wrong people, or to nobody."""
        past = faculties._past()
        if past and past.size * len(panel.people) > MOST_KNOWN:
            raise SettingError(
                f"each person keeps a copy of `knows`, which makes over {MOST_KNOWN:,} characters "
                "in all. Give shorter documents, or fewer people.",
                "memory",
            )
        if past and (run := past.settings.carry):
            known = [it for it in panel.people if it.id in past.carried]
            for it in known:
                if _is_another(it, past.told.get(it.id, {})):
                    raise SettingError(
                        f"in {run}, the id {it.id!r} was someone else's. Use the same people, "
                        "with an `id` column if their order may change.",
                        "memory",
                    )
            if not known:
                raise SettingError(
                    f"{run} has no memories of these people. Run it with `memory: true`, and use "
                    "the same people here.",
                    "memory",
                )
            notes.append(f"{len(known):,} of {len(panel.people):,} people remember {run.name}.")
        return cls(faculties, past)

    def mind(self, person: Person) -> Mind | None:
        return Mind(self.past, owner_of(person), person.name or "Respondent") if self.past else None

    def actor(self, person: Person, brief: str) -> Actor:
        return Actor(person, brief)._endow(self.faculties.strategy, self.mind(person))

    def identity(self, *people: Person) -> list[object]:
        """Give what to add to a unit's inputs, which is nothing for people who have neither."""
        if not (self.past or self.faculties.strategy):
            return []
        ways = self.faculties.model_dump(mode="json", include={"strategy"}, context=NAMES_ONLY)
        return [ways, self.past and self.past.identity(*map(owner_of, people))]


def _is_another(person: Person, told: dict[str, str]) -> bool:
    """A few traits may change between studies, and a name may have been invented."""
    now = {name_key(trait): it for trait, it in person.told().items()}
    same = [now[key] == it for trait, it in told.items() if (key := name_key(trait)) in now]
    return sum(same) < len(same) / 2
