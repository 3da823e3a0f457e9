"""Who follows whom: made up, or read from a list of edges."""

import random
from collections.abc import Sequence
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.text import count, name_key
from townhall.people import Person
from townhall.people.formats import read_sheet

Graph = list[list[int]]
"""For each person, the positions of those whom they follow."""

_FOLLOWER = {"follower", "source", "from", "user", "follower_id", "user_id"}
_FOLLOWED = {"followed", "followee", "follows", "following", "target", "to", "followed_id"}
_HEADER_WITHIN = 20


def generated(size: int, each: int, rng: random.Random) -> Graph:
    """Half of those followed are neighbours in a ring, and half are drawn by their following.

    That gives both the close circles and the few large accounts that real networks have.
    """
    ring, each = rng.sample(range(size), size), min(each, size - 1)
    graph, tickets = [list[int]() for _ in ring], list(ring)
    for at, person in enumerate(ring):
        steps = (sign * far for far in range(1, each + 1) for sign in (1, -1))
        own = dict.fromkeys([ring[(at + it) % size] for it in steps][: (each + 1) // 2])
        while len(own) < each:
            if (drawn := rng.choice(tickets)) != person and drawn not in own:
                own[drawn] = None
                tickets += [drawn] * 3
        graph[person] = list(own)
    return graph


def read_edges(file: Path, people: Sequence[Person], notes: list[str]) -> Graph:
    """Each row is a follower and whom they follow, by id or name. A header is optional."""
    known = {
        name_key(getattr(it, key)): at for key in ("name", "id") for at, it in enumerate(people)
    }
    graph, strangers, columns = [dict[int, None]() for _ in people], [], (0, 1)
    for position, row in enumerate(read_sheet(file, None).rows):
        cells = row.cells if any(row.cells[1:]) else row.cells[0].split()
        keys = [name_key(it) for it in cells] + ["", ""]
        if not any(keys) or keys[0].startswith(("#", "%")):
            continue
        pair = [known.get(keys[at]) if at < len(keys) else None for at in columns]
        if pair[0] is not None and pair[1] is not None:
            graph[pair[0]][pair[1]] = None
        elif position < _HEADER_WITHIN and not any(graph) and known.keys().isdisjoint(keys):
            named = [
                [at for at, it in enumerate(keys) if it in own] for own in (_FOLLOWER, _FOLLOWED)
            ]
            if all(named):
                columns = named[0][0], named[1][0]
            elif any(keys) and not keys[0]:  # A data frame's index, or an empty first column.
                columns = 1, 2
        else:
            strangers.append(row.number)
    if not any(graph):
        raise InputError(
            f"{file} has no row that joins two of these people. Each row needs a follower and "
            "whom they follow, by the id or the name that they have in `people`."
        )
    if strangers:
        notes.append(
            f"{file.name}: left out {count(len(strangers), 'row')} naming someone who is not "
            f"among the people, first row {strangers[0]}."
        )
    return [sorted(it for it in own if it != at) for at, own in enumerate(graph)]
