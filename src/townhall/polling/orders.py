"""Balance the order of options across people, since models favour a position."""

import math
from collections.abc import Collection, Iterable, Iterator

from townhall.core.scope import seeded_random
from townhall.core.text import digest
from townhall.people import Person

Order = tuple[int, ...]


def orders_of(options: int, *, ordinal: bool, pinned: Collection[int] = ()) -> list[Order]:
    """Return every rotation of the options, or a scale's two directions. Pinned ones stay put."""
    free = [index for index in range(options) if index not in pinned]
    moves = [free, free[::-1]] if ordinal else [free[i:] + free[:i] for i in range(len(free) or 1)]
    return [
        tuple(index if index in pinned else next(moved) for index in range(options))
        for moved in map(iter, moves)
    ]


def balanced_orders(
    people: Iterable[Person], orders: list[Order], seed: int, question: str, first: float = math.inf
) -> Iterator[Order]:
    """Yield one of the orders for each person.

    Each gets the order that carries the least weight so far, so that weighted shares balance
    too. Ties fall at random, lest a table that alternates men and women give each sex its own
    order. Nobody's order depends on those after them, so adding people changes no one's.
    After the `first` so many, each gets one at random, whoever came before.
    """
    loads, chance = [0.0] * len(orders), seeded_random(seed, "orders", question).random
    for number, person in enumerate(people):
        if number < first:
            least = min(loads)
            chosen = loads.index(least)
            for _ in range(int(chance() * loads.count(least))):
                chosen = loads.index(least, chosen + 1)
        else:
            chosen = int.from_bytes(digest(seed, person.id, question)) % len(orders)
        loads[chosen] += person.weight
        yield orders[chosen]
