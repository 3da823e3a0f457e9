"""Know each row's person by a key column, and find the same person in another file.

A table with no key has its people numbered by row. Those numbers tell people apart within a run.
They change when the table is sorted, so nothing from another file is ever matched to them.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from townhall.core.errors import InputError
from townhall.people.exports import id_position
from townhall.people.population import SettingError
from townhall.people.table import Table

_WHOLE_DECIMAL = re.compile(r"(\d+)[.,]00?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '])\d{3}(\1\d{3})*")
_ROUNDED = re.compile(r"\d([.,]\d+)?e\+\d\d", re.IGNORECASE)


def find_key(table: Table, key: str | None, *place: str) -> int | None:
    """Return the position of the column `key`, or by default of `id` or a survey tool's id.

    `place` is the setting's path in the study, for the error if there is no such column.
    """
    if key is None:
        id_column = table.find("id")
        return id_position(table.names) if id_column is None else id_column
    if (index := table.find(key)) is None:
        raise SettingError(table.lacks(key), *place, "key")
    return index


def read_ids(table: Table, index: int | None) -> list[str]:
    """Return each row's id from the key column at `index`, or its position if there is none."""
    if index is None:
        return [str(number) for number in range(1, len(table.rows) + 1)]
    rows: dict[str, int] = {}
    for row in table.rows:
        id_ = row.cells[index]
        if id_.endswith((".0", ",0")) and id_[:-2].isdecimal():
            id_ = id_[:-2]
        if not id_ or id_ in rows:
            fault = f"id {id_!r} is also on row {rows[id_]}" if id_ else "the id is empty"
            raise InputError(
                f"{table.source}, row {row.number}: {fault}. Give each person an id of their "
                "own, or delete the row if it is not a person."
            )
        rows[id_] = row.number
    return list(rows)


def normalise_id(id_: str) -> str:
    """Undo what a spreadsheet or a typist does to an id, so that `007`, `7` and `7.0` are equal."""
    text = unicodedata.normalize("NFKC", id_).casefold()
    if whole := _WHOLE_DECIMAL.fullmatch(text):
        text = whole[1]
    elif _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", text)
    return (text.lstrip("0") or "0") if text.isdecimal() else text


def match_ids(ids: Collection[str], known: Iterable[str], source: str) -> dict[str, str]:
    """Map each of the `ids` in `source` to the one of `known` that it certainly means.

    An id that means nobody is left out. One that could mean two people is an error.
    """
    candidates: dict[str, list[str]] = defaultdict(list)
    wanted = {normalise_id(id_) for id_ in ids}
    for id_ in known:
        if (plain := normalise_id(id_)) in wanted:
            candidates[plain].append(id_)
    keeps_zeros = any(re.fullmatch(r"0\d+", id_) for id_ in ids)
    matched = {}
    for id_ in ids:
        people = candidates.get(normalise_id(id_), [])
        # If no id has a leading zero, a spreadsheet may have removed them, and 7 may be 007.
        if id_ in people and (keeps_zeros or not id_.isdecimal()):
            people = [id_]
        if len(people) > 1:
            raise InputError(
                f"{source}: the id {id_!r} could be {people[0]!r} or {people[1]!r} among the "
                "people. Save the ids as text, spelled as the people's are, or give those two "
                "other ids."
            )
        if people:
            matched[id_] = people[0]
    return matched


def match_rows(ids: Sequence[str], known: Iterable[str], source: str) -> dict[str, str]:
    """Do as `match_ids` does for a table's key, in which no two rows are the same person."""
    matched = match_ids(ids, known, source)
    for id_ in ids:
        if id_ not in matched and _ROUNDED.fullmatch(id_):
            raise InputError(
                f"{source}: a spreadsheet has rounded the id {id_!r}. Save the ids as text."
            )
    first_spelling: dict[str, str] = {}
    for id_, person in matched.items():
        if (other := first_spelling.setdefault(person, id_)) != id_:
            raise InputError(
                f"{source}: the ids {other!r} and {id_!r} both mean {person!r}. Keep one of them."
            )
    return matched


def possible_keys(table: Table, ids: Sequence[str] = ()) -> list[str]:
    """List the columns that differ on every row, those that hold most of `ids` first."""
    wanted, overlap = set(map(normalise_id, ids)), {}
    for index, name in enumerate(table.names):
        cells = table.column(index)
        if name and all(cells) and len(set(cells)) == len(cells):
            overlap[name] = len(wanted.intersection(map(normalise_id, cells))) if wanted else 0
    return sorted(overlap, key=lambda name: -overlap[name])
