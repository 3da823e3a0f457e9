"""Find people's answers and tools' results again after an erasure has changed their keys.

The key of an answer is a hash of its question, and that of a tool's result is a hash of the call's
arguments. Once an erasure has redacted those, a replay computes another key. So an erasure notes
the former key under the unit and the path, which it never changes, and a replay looks it up there.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from townhall.core.run_context import BOOKKEEPING
from townhall.core.scope import Scope
from townhall.core.text import DELETED, digest
from townhall.journal.redaction import parse_container

_UNIT_KEY_LENGTH = len(digest().hex())
_Events = dict[str, list[dict[str, Any]]]
"""The fields of one unit's events, by their kind."""


async def question_key(scope: Scope, who: str, key: bytes, plays: Iterable[str] = ()) -> bytes:
    """Return the key that a redacted question had when it was asked, or else `key`.

    `plays` are the keys of the earlier plays whose conversation this one continues.
    """
    context, path = scope.context, " / ".join(scope.path)
    candidates = [scope.play.key, *plays]
    for play in candidates:
        if former := context.stored(_note_key(play, "answer", who, path)):
            return bytes.fromhex(json.loads(former)["key"])
    for play in candidates if context.stored(key) is None else ():
        waiting_key = _note_key(play, "waiting", who)
        waiting = json.loads(context.stored(waiting_key) or "{}")
        if waiting and waiting.setdefault("path", list(scope.path)) == list(scope.path):
            # A question's id is the start of its key, and the inbox may hold an answer to that id.
            await context.store(waiting_key, BOOKKEEPING, json.dumps(waiting))
            start = bytes.fromhex(waiting["key"])
            return start + key[len(start) :]
    return key


def call_key(scope: Scope, name: str, plays: Iterable[str] = ()) -> bytes | None:
    """Return the key of what a tool or a function agent gave here before its input was redacted."""
    path = " / ".join(scope.path)
    for play in (scope.play.key, *plays):
        if former := scope.context.stored(_note_key(play, "result", name, path)):
            return bytes.fromhex(json.loads(former)["key"])
    return None


def note_former_keys(db: sqlite3.Connection) -> None:
    """Note the keys in every unit that has a redaction. Call it after rewriting the journal."""
    units = db.execute(
        "SELECT DISTINCT id, key FROM units JOIN events ON id = unit "
        "WHERE key NOTNULL AND kind IN ('Said', 'Used', 'Waiting') AND instr(data, ?)",
        (DELETED,),
    ).fetchall()
    for unit, unit_key in units:
        events: _Events = defaultdict(list)
        for kind, data in db.execute(
            "SELECT kind, data FROM events WHERE unit = ? "
            "AND kind IN ('Called', 'Said', 'Used', 'Waiting', 'Responded') ORDER BY sequence",
            (unit,),
        ):
            events[kind].append(json.loads(data))
        for place, key in [*_question_keys(db, events), *_call_keys(db, events)]:
            db.execute(
                "INSERT INTO effects VALUES (NULL, ?, ?, NULL, NULL, ?) ON CONFLICT (key) "
                "DO UPDATE SET result = excluded.result WHERE json_extract(result, '$.key') != ?",
                (_note_key(unit_key.hex(), *place), *BOOKKEEPING, json.dumps({"key": key}), key),
            )


def _note_key(play: str, *place: str) -> bytes:
    """A play's key is that of its unit, followed by a suffix if the unit was retried."""
    return digest("former key", play[:_UNIT_KEY_LENGTH], place)


def _question_keys(db: sqlite3.Connection, events: _Events) -> Iterator[tuple[list[str], str]]:
    """Yield the place and key of each answered question, and the id of one that still waits."""
    for answer in events["Responded"]:
        start = bytes.fromhex(answer["id"])
        sql = "SELECT key, path FROM effects WHERE key BETWEEN ? AND ? AND form ISNULL"
        for key, path in db.execute(sql, (start, start + b"\xff" * 16)):
            yield ["answer", answer["who"], path], key.hex()
    answered = {answer["id"] for answer in events["Responded"]}
    waiting = defaultdict[str, list[str]](list)
    for question in events["Waiting"]:
        is_redacted = DELETED in json.dumps([question, events["Said"][-1:]])
        if is_redacted and question["id"] not in answered and not question.get("tool"):
            waiting[question["who"]].append(question["id"])
    for who, ids in waiting.items():
        if len(ids) == 1:  # Of several, a replay could not tell which is which.
            yield ["waiting", who], ids[0]


def _call_keys(db: sqlite3.Connection, events: _Events) -> Iterator[tuple[list[str], str]]:
    """Yield the place and key of what a function agent, or a call with redacted arguments, gave."""
    if not events["Called"]:
        return
    names = defaultdict[str, set[str]](set)
    """For the text of each result, the tools or agents that gave it."""
    for used in events["Used"]:
        if DELETED in json.dumps(used["arguments"]):
            # The result of a call that a person changed starts with a line that says so.
            for text in (used["result"], used["result"].partition("\n")[2]):
                names[text].add(used["tool"])
    for said in events["Said"]:
        names[said["text"]].add(said["speaker"])
    task_path = " / ".join([*events["Called"][0]["path"][:2], ""])
    sql = "SELECT key, path, result FROM effects WHERE form ISNULL AND instr(path, ?) = 1"
    for key, path, result in db.execute(f"{sql} ORDER BY id", (task_path,)).fetchall():
        match parse_container(result):
            case [str(), str(text), str(), *_] | {"text": str(text)}:
                for name in names.get(text, ()):
                    yield ["result", name, path], key.hex()
