"""Notice when a folder is run again with functions that are bound to other data.

`partial(address, alice)` and `partial(address, bob)` have the same source, and must not share
results. But bound data also changes by itself, as a list of payments does, and that must not
make a run forget the calls that it made. So data counts as the same if

- its fingerprint is one that an earlier run of the folder began or ended with, or
- it is the very same objects as in this process's last run of the folder, with the same texts
  in them and, if that run finished, the same numbers. Lists are left out of this comparison.

The first data that a folder sees gets the empty id, which enters no key. The journal holds
hashes and random ids, and never the values.
"""

import hashlib
import json
import threading
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from townhall.core.bound_data import SCALARS, bound_objects, bound_values
from townhall.core.run_context import BOOKKEEPING, RunContext
from townhall.core.text import digest
from townhall.core.users_code import name_of, secret_variables

_MOST_REMEMBERED = 256


@dataclass(frozen=True)
class Binding:
    data: str = ""
    """Identifies the data that a task's tools and function agents are bound to."""
    job: str = ""
    """Changes when a finished study is run again with other data, so that no call is a repeat."""


@dataclass(frozen=True)
class _Snapshot:
    objects: list[object]
    everything: str
    outside_lists: str
    texts: str

    @classmethod
    def of(cls, function: object) -> "_Snapshot":
        everything, outside_lists, texts = (hashlib.blake2b(digest_size=16) for _ in range(3))
        variables = secret_variables()  # A key that is renewed in its variable is the same data.
        for name, value, in_list in bound_values(function):
            is_text = isinstance(value, str)
            line = ascii((name, variables.get(value, value) if is_text else value)).encode()
            everything.update(line)
            if not in_list:
                outside_lists.update(line)
                if is_text:
                    texts.update(line)
        objects = [value for _, value in bound_objects(function) if not isinstance(value, SCALARS)]
        return cls(objects, everything.hexdigest(), outside_lists.hexdigest(), texts.hexdigest())

    def continues(self, earlier: "_Snapshot", *, finished: bool) -> bool:
        if [*map(id, self.objects)] != [*map(id, earlier.objects)]:
            return False
        return (
            self.outside_lists == earlier.outside_lists if finished else self.texts == earlier.texts
        )


_last_runs: dict[bytes, tuple[_Snapshot, str, bool]] = {}
"""For each folder and function: its data, their id and whether the run finished. Oldest first."""
_last_runs_lock = threading.Lock()


class BoundFunctions:
    """Some of a study's functions, in one run. Call `identify` before it and `remember` after."""

    def __init__(self, venue: RunContext, name: str, functions: Iterable[object]) -> None:
        self._venue, self._name = venue, name
        self._functions: dict[str, object] = {}
        self._ids: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for function in functions:
            if bound_objects(function):
                counts[label := name_of(function)] += 1
                self._functions[f"{name} / {label} {counts[label]}"] = function
        self._job_record: dict[str, object] = {}

    async def identify(self, outline: str = "") -> Binding:
        """`outline` is a hash of the study without its functions, which tells if it was edited."""
        if not self._functions:
            return Binding()
        for slot, function in self._functions.items():
            self._ids[slot] = await self._id_of(slot, _Snapshot.of(function))
        changed = {slot: id_ for slot, id_ in self._ids.items() if id_}
        data = digest(changed).hex() if changed else ""
        last = json.loads(self._venue.stored(digest("last job", self._name)) or "{}")
        if (job := self._venue.stored(job_key := digest("job", self._name, data))) is None:
            is_new = last.get("finished") and last["outline"] == outline
            job = data if is_new else last.get("job", "")
            await self._venue.store(job_key, BOOKKEEPING, job)
        self._job_record = {"job": job, "outline": outline}
        await self._store_job(finished=False)
        return Binding(data, job)

    async def remember(self, *, finished: bool) -> None:
        """Record that what the data has become during the run is still the same data."""
        if self._venue.mode == "rehearsal" or not self._functions:
            return
        for slot, function in self._functions.items():
            snapshot = _Snapshot.of(function)
            with _last_runs_lock:
                _last_runs.pop(key := self._process_key(slot), None)
                _last_runs[key] = snapshot, self._ids[slot], finished
                if len(_last_runs) > _MOST_REMEMBERED:
                    del _last_runs[next(iter(_last_runs))]
            await self._venue.store(
                digest("data", slot, snapshot.everything), BOOKKEEPING, self._ids[slot]
            )
        await self._store_job(finished=finished)

    async def _id_of(self, slot: str, snapshot: _Snapshot) -> str:
        key, seen_key = digest("data", slot, snapshot.everything), digest("seen", slot)
        if (known := self._venue.stored(key)) is not None:
            return known
        last_run = _last_runs.get(self._process_key(slot))
        if self._venue.stored(seen_key) is None:
            id_ = ""
        elif last_run and snapshot.continues(last_run[0], finished=last_run[2]):
            id_ = last_run[1]
        else:
            id_ = uuid.uuid4().hex
            self._venue.note(
                f"{name_of(self._functions[slot])} is bound to other data than before, so this "
                "folder's results are not used for it."
            )
        await self._venue.store(key, BOOKKEEPING, id_)
        await self._venue.store(seen_key, BOOKKEEPING, "")
        return id_

    def _process_key(self, slot: str) -> bytes:
        return digest(str(self._venue.folder.resolve()), slot)

    async def _store_job(self, *, finished: bool) -> None:
        record = json.dumps(self._job_record | {"finished": finished})
        await self._venue.store(digest("last job", self._name), BOOKKEEPING, record)
