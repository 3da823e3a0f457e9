"""Who follows whom: made up, or read from a list of edges."""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.text import count, name_key
from townhall.people import Panel
from townhall.people.formats import Row, read_sheet
from townhall.people.keys import match_ids

Graph = list[list[int]]
"""For each person, the positions of those whom they follow."""

_SIDES = (
    {"follower", "source", "src", "from", "user"},
    {"followed", "followee", "follows", "following", "target", "dst", "to", "friend"},
)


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


def read_edges(file: Path, panel: Panel) -> Graph:
    """Each row is a follower and whom they follow, by id or name. A header is optional."""
    rows = [(it.number, keys) for it in read_sheet(file, None).rows if (keys := _keys(it))]
    known = _positions({key for _, keys in rows for key in keys}, panel, file)
    start = next((at for at, (_, keys) in enumerate(rows) if known.keys() & keys), len(rows))
    header = next((at for at in reversed(range(start)) if _columns(rows[at][1])), None)
    if header is None and any(len(set(keys) & known.keys()) > 2 for _, keys in rows):
        raise InputError(
            f"{file} has more than two columns that could be people. Head the two that are with "
            "`follower` and `followed`."
        )
    columns = (_columns(rows[header][1]) if header is not None else None) or (0, 1)
    graph, strangers = [set[int]() for _ in panel.listing], []
    for number, keys in rows[0 if header is None else header + 1 :]:
        one, other = (known.get(keys[at]) if at < len(keys) else None for at in columns)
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
    found = {name: position for position, name in enumerate(names) if name and name in cells}
    drawn = {name_key(person.id): position for position, person in enumerate(people)}
    everyone = map(name_key, panel.source.ids) if panel.source else drawn
    matched = {} if panel.is_numbered else match_ids(cells, everyone, str(file))
    by_id = {cell: drawn[id_] for cell, id_ in matched.items() if id_ in drawn}
    for name, times in Counter(names).items():
        if times > 1 and name in found and name not in by_id:
            raise InputError(f"{file}: {times} of the people are called {name!r}. Use their ids.")
    return found | by_id


def _keys(row: Row) -> list[str]:
    """A comment has none. Two ids may stand in one cell, with their attributes in braces after."""
    first = row.cells[0] if row.cells else ""
    cells = (
        row.cells if any(row.cells[1:]) and "{" not in first else first.partition("{")[0].split()
    )
    return [*map(name_key, cells)] if any(cells) and not first.startswith(("#", "%")) else []


def _columns(keys: Sequence[str]) -> tuple[int, int] | None:
    """Find the follower's and the followed's in a header. `user` is whichever the other is not."""
    words = [set(it.split("_")) for it in keys]
    first, second = ([at for at, it in enumerate(words) if it & side] for side in _SIDES)
    if len(first) == 2 and not second:
        first.sort(key=lambda at: words[at] & _SIDES[0] == {"user"})
        return first[0], first[1]
    return next(((a, b) for a in first for b in second if a != b and a not in second), None)
