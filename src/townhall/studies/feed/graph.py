"""Who follows whom: made up, or read from a list of edges."""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.text import count, name_key
from townhall.people import Panel
from townhall.people.formats import SheetRow, read_sheet
from townhall.people.keys import match_ids

Graph = list[list[int]]
"""For each person, the positions of those whom they follow."""

_SIDES = (
    {"follower", "source", "src", "from", "user"},
    {"followed", "followee", "follows", "following", "target", "dst", "to", "friend"},
)


def generate_graph(size: int, follows: int, rng: random.Random) -> Graph:
    """Return a random graph of `size` people in which each follows `follows` others.

    Half of those followed are neighbours in a ring, and half are drawn by their following.

    That gives both the close circles and the few large accounts that real networks have.
    """
    ring, follows = rng.sample(range(size), size), min(follows, size - 1)
    graph, tickets = [list[int]() for _ in ring], list(ring)
    for place, person in enumerate(ring):
        steps = (sign * distance for distance in range(1, follows + 1) for sign in (1, -1))
        followed = dict.fromkeys(
            [ring[(place + step) % size] for step in steps][: (follows + 1) // 2]
        )
        while len(followed) < follows:
            if (drawn := rng.choice(tickets)) != person and drawn not in followed:
                followed[drawn] = None
                tickets += [drawn] * 3
        graph[person] = list(followed)
    return graph


def read_edges(file: Path, panel: Panel) -> Graph:
    """Read a follow graph from a file.

    Each row is a follower and whom they follow, by id or name. A header is optional.
    """
    rows = [(row.number, keys) for row in read_sheet(file, None).rows if (keys := _keys(row))]
    known = _positions({key for _, keys in rows for key in keys}, panel, file)
    start = next(
        (position for position, (_, keys) in enumerate(rows) if known.keys() & keys), len(rows)
    )
    header = next(
        (position for position in reversed(range(start)) if _columns(rows[position][1])), None
    )
    if header is None and any(len(set(keys) & known.keys()) > 2 for _, keys in rows):
        raise InputError(
            f"{file} has more than two columns that could be people. Head the two that are with "
            "`follower` and `followed`."
        )
    columns = (_columns(rows[header][1]) if header is not None else None) or (0, 1)
    graph, strangers = [set[int]() for _ in panel.listing], []
    for number, keys in rows[0 if header is None else header + 1 :]:
        one, other = (
            known.get(keys[position]) if position < len(keys) else None for position in columns
        )
        if one is not None and other is not None:
            graph[one] |= {other} - {one}
        else:
            strangers.append(number)
    if not any(graph) and panel.is_numbered:
        raise InputError(
            f"{file} has no row that joins two of these people by name, and they have no ids. "
            "Under `people`, set `key` to the column whose values it uses."
        )
    if not any(graph):
        raise InputError(
            f"{file} has no row that joins two of these people. Each row needs a follower and "
            "whom they follow, by the id or the name that they have in `people`."
        )
    if strangers:
        panel.notes.append(
            f"{file.name}: left out {count(len(strangers), 'row')} that did not name two of the "
            f"people, first row {strangers[0]}. The follower is in column {columns[0] + 1}."
        )
    return [*map(sorted, graph)]


def _positions(cells: Collection[str], panel: Panel, file: Path) -> dict[str, int]:
    """Return the position of the person whom each cell names, for the cells that name one."""
    people = panel.listing
    names = [name_key(person.name or panel.withheld_names.get(person.id, "")) for person in people]
    by_name = {name: position for position, name in enumerate(names) if name and name in cells}
    drawn = {name_key(person.id): position for position, person in enumerate(people)}
    everyone = map(name_key, panel.source.ids) if panel.source else drawn
    matched = {} if panel.is_numbered else match_ids(cells, everyone, str(file))
    by_id = {cell: drawn[id_] for cell, id_ in matched.items() if id_ in drawn}
    for name, times in Counter(names).items():
        if times > 1 and name in by_name and name not in by_id:
            raise InputError(f"{file}: {times} of the people are called {name!r}. Use their ids.")
    return by_name | by_id


def _keys(row: SheetRow) -> list[str]:
    """Return the names or ids in a row, of which a comment has none.

    Two ids may stand in one cell, with their attributes in braces after them.
    """
    first = row.cells[0] if row.cells else ""
    cells = (
        row.cells if any(row.cells[1:]) and "{" not in first else first.partition("{")[0].split()
    )
    return [*map(name_key, cells)] if any(cells) and not first.startswith(("#", "%")) else []


def _columns(keys: Sequence[str]) -> tuple[int, int] | None:
    """Find the follower's and the followed's in a header. `user` is whichever the other is not."""
    words = [set(key.split("_")) for key in keys]
    first, second = (
        [position for position, parts in enumerate(words) if parts & side] for side in _SIDES
    )
    if len(first) == 2 and not second:
        first.sort(key=lambda position: words[position] & _SIDES[0] == {"user"})
        return first[0], first[1]
    return next(
        (
            (follower, followed)
            for follower in first
            for followed in second
            if follower != followed and follower not in second
        ),
        None,
    )
