"""Notice when a folder is run again with functions that are bound to other data.

`partial(address, alice)` and `partial(address, bob)` have the same source, and must not share
results. But bound data also changes by itself, as a list of payments does, and that must not
make a run forget the calls that it made. So data counts as the same if

- its fingerprint is one that an earlier run of the folder began or ended with, or
- it is the very same objects as in this process's last run of the folder, with the same texts
  in them and, if that run finished, the same numbers. Lists are left out of this comparison.

Any other data may be another user's, or the same user's loaded again with a new balance. It
shares no results, and a person is asked before a call is repeated or a chat is continued with it.

The first data that a folder sees gets the empty id, which enters no key. The journal holds
hashes and random ids, and never the values.
"""

import hashlib
import numbers
import threading
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from townhall.core.bound_data import SCALARS, Unreadable, bound_objects, bound_values
from townhall.core.run_context import BOOKKEEPING, RunContext
from townhall.core.text import digest
from townhall.core.users_code import name_of, secret_variables

_MOST_REMEMBERED = 256


@dataclass(frozen=True)
class Binding:
    """Identifies the data that a task's tools and function agents are bound to."""

    data: str = ""
    """A random id, which is empty for the first data that the folder saw."""


@dataclass(frozen=True)
class _Snapshot:
    """The objects that a function is bound to, and three hashes of the values in them."""

    objects: list[object]
    everything: str
    outside_lists: str
    texts: str
    """Of the values outside lists, less the numbers and flags inside objects."""

    @classmethod
    def take(cls, function: object) -> "_Snapshot":
        everything, outside_lists, texts = (hashlib.blake2b(digest_size=16) for _ in range(3))
        variables = secret_variables()  # A key that is renewed in its variable is the same data.
        for name, value, in_list in bound_values(function):
            if isinstance(value, str):
                value = variables.get(value, value)
            line = ascii((name, value)).encode()
            everything.update(line)
            if not in_list and not isinstance(value, Unreadable):
                outside_lists.update(line)
                if not isinstance(value, numbers.Number | None):
                    texts.update(line)
        objects = []
        for name, value in bound_objects(function):
            if not isinstance(value, SCALARS):
                objects.append(value)
            elif isinstance(value, numbers.Number):  # Such as a customer's number.
                texts.update(ascii((name, value)).encode())
        return cls(objects, everything.hexdigest(), outside_lists.hexdigest(), texts.hexdigest())

    def continues(self, earlier: "_Snapshot", *, finished: bool) -> bool:
        """Tell whether this is the data of an earlier run in this process, changed only by use."""
        if [*map(id, self.objects)] != [*map(id, earlier.objects)]:
            return False
        if finished:
            return self.outside_lists == earlier.outside_lists
        return self.texts == earlier.texts


@dataclass(frozen=True)
class _LastRun:
    snapshot: _Snapshot
    data_id: str
    finished: bool


_last_runs: dict[bytes, _LastRun] = {}
"""By folder and function, oldest first."""
_last_runs_lock = threading.Lock()


class BoundFunctions:
    """Some of a study's functions, in one run. Call `identify` before it and `remember` after."""

    def __init__(self, context: RunContext, name: str, functions: Iterable[object]) -> None:
        self._context = context
        self._functions: dict[str, object] = {}
        self._ids: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for function in functions:
            if bound_objects(function):
                label = name_of(function)
                counts[label] += 1
                self._functions[f"{name} / {label} {counts[label]}"] = function

    async def identify(self) -> Binding:
        """Return the id of the data that the functions are bound to now."""
        for slot, function in self._functions.items():
            self._ids[slot] = await self._find_id(slot, _Snapshot.take(function))
        changed = {slot: data_id for slot, data_id in self._ids.items() if data_id}
        return Binding(digest(changed).hex() if changed else "")

    async def remember(self, *, finished: bool) -> None:
        """Record that what the data has become during the run is still the same data."""
        if self._context.mode == "rehearsal":
            return
        for slot, function in self._functions.items():
            snapshot, process_key = _Snapshot.take(function), self._process_key(slot)
            with _last_runs_lock:
                _last_runs.pop(process_key, None)
                _last_runs[process_key] = _LastRun(snapshot, self._ids[slot], finished)
                if len(_last_runs) > _MOST_REMEMBERED:
                    del _last_runs[next(iter(_last_runs))]
            key = digest("data", slot, snapshot.everything)
            await self._context.store(key, BOOKKEEPING, self._ids[slot])

    async def _find_id(self, slot: str, snapshot: _Snapshot) -> str:
        key, seen_key = digest("data", slot, snapshot.everything), digest("seen", slot)
        if (known := self._context.stored(key)) is not None:
            return known
        last_run = _last_runs.get(self._process_key(slot))
        if self._context.stored(seen_key) is None:
            data_id = ""
        elif last_run and snapshot.continues(last_run.snapshot, finished=last_run.finished):
            data_id = last_run.data_id
        else:
            data_id = uuid.uuid4().hex
            self._context.note(
                f"{name_of(self._functions[slot])} is bound to other data than before, so this "
                "folder's results are not used for it. If it is the same user's, bind only "
                "their id, and load the rest inside the function."
            )
        await self._context.store(key, BOOKKEEPING, data_id)
        await self._context.store(seen_key, BOOKKEEPING, "")
        return data_id

    def _process_key(self, slot: str) -> bytes:
        return digest(str(self._context.folder.resolve()), slot)
