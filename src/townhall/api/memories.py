"""List, search and delete what a run's agents remember."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from townhall.core.arguments import check_text, name_of, wrong_type
from townhall.core.errors import InputError
from townhall.core.events.memory import Remembered
from townhall.core.files import folder_of
from townhall.core.text import name_key, suggest_spelling
from townhall.engine.reports import report_for, write_outputs
from townhall.journal import Journal, read_revision
from townhall.journal.schema import FILE
from townhall.memory.deletion import delete_memories
from townhall.memory.saved import stores_in
from townhall.memory.store import Store
from townhall.models.embedded.catalogue import EMBEDDER_NAME
from townhall.people.person import Person

Rows = list[dict[str, Any]]


class Memories:
    """The long-term memories in a run's folder.

    Each memory is a dict of `id`, `who`, `name`, `kind`, `text`, `importance` and `cites`. A fact
    that may be out of date also has `superseded_by`, the id of the newer one, and its own `date`.

    Wherever a method takes `who`, give a person's id or name, or an agent's name.
    """

    def __init__(self, run: str | Path) -> None:
        self._folder = folder_of(Path(run))
        revision = read_revision(self._folder)
        self._stores, self._date = stores_in(revision), revision.started[:10]

    def list(self, who: str | None = None) -> Rows:
        """Return every memory, oldest first. A superseded fact follows the newer one."""
        stores = self._stores_of(who)
        return [
            self._row(memory) for store in stores for memory in store.corrected(store.everything())
        ]

    def search(self, query: str, *, who: str | None = None, number: int = 5) -> Rows:
        """Return the memories that bear most on a query, best first.

        No hosted model is called, so memories that one embedded are searched by their words alone.
        """
        check_text(query, "query")
        if not isinstance(number, int) or number < 1:
            raise wrong_type("number", "a whole number from 1", number)
        memories = [memory for store in self._stores_of(who) for memory in store.everything()]
        if not memories:
            return []
        vector, pooled = np.zeros(0, np.float32), Store("", "exact")
        if {memory.embedder for memory in memories} == {EMBEDDER_NAME}:
            from townhall.models.embedded.embedder import Embedder

            vector = np.array(Embedder(1).embed([query]).vectors[0], np.float32)
        for stored in memories:
            memory = replace(stored, replaces="")  # A superseded fact is marked as such already.
            pooled.apply(memory if len(vector) else replace(memory, embedder="", vector=""))
        results: dict[str, Remembered] = {}
        for memory in pooled.search(query, vector, number, lambda *_: True):
            results |= {related.id: related for related in (pooled.newest(memory), memory)}
        return [self._row(memory) for memory in results.values()][:number]

    def delete(self, *ids: str, who: str | None = None) -> int:
        """Erase these memories, or all of someone's, from the run and its outputs.

        The messages that they were made from go too, and all that was drawn from those. Return how
        many fewer memories there are.
        """
        for memory_id in ids:
            if not isinstance(memory_id, str):
                raise wrong_type(
                    "ids", 'strings, as in delete(memory["id"]) or delete(*ids)', memory_id
                )
        # With neither, this finishes a deletion that was marked and not yet erased.
        if not (ids or who or read_revision(self._folder).deleted):
            raise InputError("Say what to delete: the ids of memories, or whose.")
        before, owners = len(self.list()), {store.owner for store in self._stores_of(who)}
        with Journal.open(self._folder):
            is_compacted = delete_memories(self._folder, ids, None if who is None else owners)
            write_outputs(report_for(revision := read_revision(self._folder)), self._folder)
        self._stores = stores_in(revision)
        if not is_compacted:
            raise InputError(
                f"The memories are deleted, but another program is reading {self._folder / FILE}, "
                "so their old bytes are still in it. Close that, and then finish with: "
                f"townhall memory delete {shlex.quote(str(self._folder))}"
            )
        return before - len(self.list())

    def _row(self, memory: Remembered) -> dict[str, Any]:
        row = {
            "id": memory.id,
            "who": memory.owner,
            "name": memory.name,
            "kind": memory.kind,
            "text": memory.text,
            "importance": memory.importance,
            "cites": [*memory.cites],
        }
        if memory.superseded_by:
            row |= {"superseded_by": memory.superseded_by, "date": memory.date or self._date}
        return row

    def _stores_of(self, who: str | None) -> Iterable[Store]:
        if who is None:
            return self._stores.values()
        if isinstance(who, Person) and who.id:
            who = who.id
        who = str(who) if isinstance(who, int) else name_of(who, "who")
        names = {
            owner: {memory.name for memory in store.held.values()}
            for owner, store in self._stores.items()
        }
        matches = [owner for owner in names if name_key(owner) == name_key(who)]
        matches = matches or [
            owner
            for owner, owner_names in names.items()
            if name_key(who) in map(name_key, owner_names)
        ]
        if len(matches) != 1:
            known = matches or sorted(
                {*names, *(name for owner_names in names.values() for name in owner_names)}
            )
            what = "Several people are" if matches else "Nobody with memories is"
            hint = suggest_spelling(who, known) if known else "Run the study with `memory: true`."
            raise InputError(f"{what} called {who!r} in {self._folder}. {hint}")
        return [self._stores[matches[0]]]
