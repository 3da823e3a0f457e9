"""Keep what a person said, approved or was served with the task and the user that it belongs to.

A task's work is stored under its text, and under the data that its functions are bound to. Neither
says for certain whose it is: two customers may open with the same words, and one customer's record
may be loaded again with a new balance.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from townhall.core.events.teams import Waiting
from townhall.core.run_context import BOOKKEEPING, RunContext
from townhall.core.scope import Scope
from townhall.core.text import digest, name_key
from townhall.core.tool import UNREPEATABLE
from townhall.studies.team.tasks import Task, task_key
from townhall.teams.building import tool_kinds_in
from townhall.teams.group import Group
from townhall.teams.member import Member
from townhall.teams.members import Assistant, CustomAgent, Function, UserProxy
from townhall.tools.bindings import Binding
from townhall.tools.oversight import MOST_ASKINGS, OVERSEER, ask_person
from townhall.tools.task_state import get_task_state

OWNERS_KEY = digest("task owners")
"""Names the record of which `id` each task key was given to, or "" for a task with none."""
_SAME, _OTHER = "same person", "another person"
_WHOSE_CHAT = (
    "This task has a chat already, and the data that its functions are bound to has changed since. "
    f'Answer "{_SAME}" to continue that chat, or "{_OTHER}" to begin a new one. To avoid this '
    "question, bind only the person's id, and load the rest inside the function."
)


def talks_to_a_person(team: Member) -> bool:
    """Tell whether a real person may speak in a team's chat, or choose who does."""
    return any(
        (isinstance(member, UserProxy) and member.may_ask)
        or (isinstance(member, Group) and member.speaker == "user")
        for member in team.all_members()
    )


def _is_personal(team: Member) -> bool:
    """Tell whether a team's work holds more than what follows from the text of its task."""
    if talks_to_a_person(team) or not tool_kinds_in(team).isdisjoint(UNREPEATABLE):
        return True
    return any(
        isinstance(member, Function | CustomAgent)
        or (isinstance(member, Assistant) and any(spec.approve for spec in member.tools))
        for member in team.all_members()
    )


async def assign_keys(
    context: RunContext, teams: Sequence[Member], tasks: Sequence[Task]
) -> list[Task]:
    """Return the tasks, each with the key that its `id` and text have had in this folder.

    No task gets a key that another `id` has used, however the rows have been moved or removed.
    """
    if not any(map(_is_personal, teams)):
        return list(tasks)
    owners: dict[str, str] = json.loads(context.stored(OWNERS_KEY) or "{}")
    earlier = dict(owners)
    by_text: dict[str, list[Task]] = {}
    for task in tasks:
        by_text.setdefault(task.text, []).append(task)
    keys: dict[str, str] = {}
    for text, alike in by_text.items():
        keys |= _share_out_keys(text, alike, owners)
    if owners != earlier:
        await context.store(OWNERS_KEY, BOOKKEEPING, json.dumps(owners))
    return [replace(task, key=keys[task.id]) for task in tasks]


def _share_out_keys(text: str, tasks: Sequence[Task], owners: dict[str, str]) -> dict[str, str]:
    """Return the keys of tasks with one text, by task id, and enter them in `owners`."""
    known = itertools.takewhile(owners.__contains__, _keys_for(text))
    key_of = {owners[key]: key for key in known}
    free = (key for key in _keys_for(text) if not owners.get(key))
    keys = {}
    for task in tasks:
        owner = _hash_id(task.id) if task.fields.get("id") else ""
        keys[task.id] = key = key_of[owner] if owner and owner in key_of else next(free)
        owners[key] = owner
    return keys


def _keys_for(text: str) -> Iterator[str]:
    return map(task_key, itertools.repeat(text), itertools.count(1))


def _hash_id(task_id: str) -> str:
    """Hash an id, so that erasing a name from the journal does not free that person's key."""
    return digest(task_id).hex()


def owners_in_order(tasks: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return the record of owners for an older journal, given each task's id and text."""
    owners: dict[str, str] = {}
    keys = {text: _keys_for(text) for _, text in tasks}
    for number, (task_id, text) in enumerate(tasks, 1):
        owners[next(keys[text])] = "" if task_id == str(number) else _hash_id(task_id)
    return owners


async def settle_whose_chat(scope: Scope) -> None:
    """If a task has a chat under other bound data, ask whether this is the same person.

    If it is, the task goes on under the earlier data's id, and so finds all that was said and done.
    """
    desk, context = get_task_state(scope), scope.context
    latest_key = digest("latest chat", desk.task)
    settled_key = digest("chat of", desk.task, desk.binding.data)
    latest, data = context.stored(latest_key), context.stored(settled_key)
    if data is None:
        data = desk.binding.data
        if latest is not None and await _is_same_person(scope):
            data = latest
        await context.store(settled_key, BOOKKEEPING, data)
    if data != latest:
        await context.store(latest_key, BOOKKEEPING, data)
    desk.binding = Binding(data)


async def _is_same_person(scope: Scope) -> bool:
    question = Waiting(id="", who=OVERSEER, text=_WHOSE_CHAT, options=(_SAME, _OTHER))
    for attempt in range(MOST_ASKINGS):
        answer = name_key(await ask_person(scope / f"whose chat {attempt}", question))
        if answer in (name_key(_SAME), name_key(_OTHER)):
            return answer == name_key(_SAME)
    return False
