"""Give people the distinct names that a conversation needs, and tell whom a name suits."""

import itertools
import random
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from townhall.core.text import name_key
from townhall.people.person import Person
from townhall.people.words import FEMALE, MALE, sex_of

_WOMEN = "Maria June Priya Ellen Tanya Grace Nadia Ruth Carla Mei Denise Laura"
_MEN = "Walt Marcus Tom Luis Omar Ray Victor Greg Ken Andre Paul Ivan"
_ANYONE = "Alex Sam Jordan Casey Robin Morgan Jamie Pat Lee Dana Chris Terry"
_BY_SEX = {FEMALE: _WOMEN, MALE: _MEN}
_COMMON = {
    FEMALE: f"""{_WOMEN} Abigail Alice Amanda Amelia Amy Anna Ashley Barbara Beatrice Betty Brenda
    Carol Caroline Catherine Charlotte Clara Cynthia Daisy Deborah Diana Diane Donna Doris Dorothy
    Edith Eleanor Elizabeth Ella Emily Emma Evelyn Faith Fatima Fiona Florence Gloria Gwen Hannah
    Harriet Hazel Heather Helen Isabella Jane Janet Jennifer Jessica Joan Julia Julie Karen Kate
    Katherine Kimberly Lily Linda Lisa Lucy Margaret Martha Mary Megan Melissa Michelle Nancy
    Natalie Nicole Nora Olivia Pamela Patricia Paula Penelope Rachel Rebecca Rita Rose Samantha
    Sandra Sarah Sharon Sophia Susan Teresa Tina Valerie Vanessa Vera Victoria Violet""",
    MALE: f"""{_MEN} Aaron Adam Ahmed Albert Andrew Anthony Arthur Benjamin Bill Bob Brian Bruce
    Caleb Carl Carlos Charles Christopher Daniel David Dennis Donald Douglas Edward Eric Ethan
    Frank Fred Gary George Gerald Harold Harry Henry Jack Jacob James Jason John Jose Joseph Joshua
    Keith Kenneth Kevin Larry Leonard Liam Luke Mark Martin Matthew Michael Mohammed Nathan
    Nicholas Noah Patrick Peter Philip Ralph Raymond Richard Robert Ronald Samuel Scott Stephen
    Steven Theodore Thomas Timothy Vincent Walter William""",
}
_SEX_OF = {name.lower(): sex for sex, names in _COMMON.items() for name in names.split()}


def stated_sex(person: Person) -> str | None:
    """Return `Female` or `Male` if a person's traits say so."""
    values = (
        value for trait, value in person.traits.items() if name_key(trait) in ("sex", "gender")
    )
    return sex_of(next(values, ""))


def sex_of_name(name: str) -> str | None:
    """Return the sex of a first name, if it is a common one that leaves no doubt."""
    return _SEX_OF.get(name.lower().partition(" ")[0])


def with_names(
    people: Sequence[Person],
    rng: random.Random,
    taken: Collection[str],
    withheld: Mapping[str, str] = {},
) -> list[Person]:
    """Invent a first name for whoever has none, and number any name that is in use.

    `withheld` has real names by id. Nobody is given their own by chance, nor, in a small group,
    that of anyone else.
    """
    used = {name.casefold() for name in taken}
    stated_names = {person.name.casefold() for person in people}
    real = {part for person in people for part in withheld.get(person.id, "").split()}
    named, rounds_used = [], Counter[tuple[str, ...]]()
    for person in people:
        if person.name:
            pool: tuple[str, ...] = (person.name,)
            order = [person.name]
        else:
            pool = (*_BY_SEX.get(stated_sex(person) or "", _ANYONE).split(),)
            if len(free := tuple(name for name in pool if name not in real)) >= len(pool) / 3:
                pool = free
            else:
                pool = tuple(
                    name for name in pool if name not in withheld.get(person.id, "").split()
                )
            order = rng.sample(pool, len(pool))
        rounds_used[pool], name = next(
            (number, name)
            for number, name in _number_names(order, rounds_used[pool])
            if name.casefold() not in used and (person.name or name.lower() not in stated_names)
        )
        used.add(name.casefold())
        named.append(person.model_copy(update={"name": name}))
    return named


def _number_names(names: Sequence[str], full: int) -> Iterator[tuple[int, str]]:
    """Yield names, then the same with 2, 3 and so on, skipping `full` rounds that are in use."""
    for number in itertools.count(full):
        yield from ((number, f"{name} {number + 1}" if number else name) for name in names)
