"""Read the memories that a run has left, and those that an agent starts with."""

import functools
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from townhall.core.errors import InputError
from townhall.core.events.common import Joined
from townhall.core.events.memory import MemoryEvent, Remembered
from townhall.core.files import files_under
from townhall.core.model import Image
from townhall.core.text import digest, one_line
from townhall.journal import Revision, read_revision
from townhall.journal.history import deleted_in
from townhall.memory.documents import DOCUMENTS, read_lines
from townhall.memory.images import IMAGES, read_image
from townhall.memory.settings import MemorySettings
from townhall.memory.store import Store

MOST_KNOWN = 10_000_000


def stores_in(revision: Revision) -> dict[str, Store]:
    """Rebuild each owner's memories from a revision's events, less what a user deleted."""
    stores, deleted = dict[str, Store](), deleted_in(revision)
    for event in revision.of(*typing.get_args(MemoryEvent)):
        if isinstance(event, Remembered) and event.id in deleted:
            continue
        if isinstance(event, MemoryEvent):
            if event.owner not in stores:
                stores[event.owner] = Store(event.owner)
            stores[event.owner].apply(event)
    return stores


def _rename_owner(memory: Remembered, name: str) -> str:
    if memory.name == name or memory.about:
        return memory.text
    return re.sub(rf"\b{re.escape(memory.name)}\b", lambda _: name, memory.text)


def _carried_citations(
    memory: Remembered, every: Mapping[str, Remembered], store: Store
) -> tuple[str, ...]:
    """Return a memory's citations, following any that is not carried to those behind it."""
    seen, waiting = dict[str, None](), list(memory.cites)
    while waiting:
        if (name := waiting.pop(0)) not in seen:
            seen[name] = None
            waiting += every[name].cites if name in every and not store.get(name) else ()
    return tuple(name for name in seen if store.get(name))


def _carry_over(store: Store, every: Mapping[str, Remembered], date: str) -> list[Remembered]:
    """Return a store's memories as a later run starts with them. `date` is their run's."""
    return [
        replace(
            memory,
            carried=True,
            replaces="",
            cites=_carried_citations(memory, every, store),
            date=memory.date or (date if memory.kind == "fact" else ""),
        )
        for memory in (*store.held.values(), *store.superseded.values())
    ]


@dataclass(frozen=True)
class StartingMemories:
    """What agents with these settings start with, read before any call is made."""

    settings: MemorySettings
    carried: Mapping[str, Sequence[Remembered]]
    told: Mapping[str, dict[str, str]]
    """For each owner who was a person, the traits that the model was told."""
    texts: Sequence[tuple[str, str]]
    images: Sequence[tuple[str, Image]]
    """The known texts and images, each with its file's name."""
    episodic: bool
    """If false, the memory stores no episodes, and holds only lessons and skills."""

    @classmethod
    def of(cls, settings: MemorySettings, *, episodic: bool = True) -> "StartingMemories":
        """Read the carried run and the known files that the settings name."""
        revision = read_revision(settings.carry) if settings.carry else None
        stores = stores_in(revision) if revision else {}
        told = {joined.person: joined.told for joined in revision.all(Joined)} if revision else {}
        every = {memory.id: memory for memory in revision.all(Remembered)} if revision else {}
        date = revision.started[:10] if revision else ""
        carried = {owner: _carry_over(store, every, date) for owner, store in stores.items()}
        texts, images, size = [], [], 0
        for name, file in files_under(settings.knows):
            if file.suffix.lower() in IMAGES:
                images.append((one_line(name), read_image(file)))
            elif file in settings.knows or file.suffix.lower() in DOCUMENTS:
                texts.append((one_line(name), " ".join(read_lines(file))))
                if (size := size + len(texts[-1][1])) > MOST_KNOWN:
                    raise InputError(
                        f"With {file}, `knows` exceeds {MOST_KNOWN:,} characters. Give less."
                    )
        return cls(settings, carried, told, texts, images, episodic)

    def inherited(self, owner: str, name: str) -> list[Remembered]:
        """Return the carried memories of an owner, under the name that they have now.

        An agent in a design, whose id is `design / name`, takes over from a plain team's agent.
        """
        memories = self.carried.get(owner) or self.carried.get(owner.partition(" / ")[2], ())
        return [
            replace(memory, owner=owner, name=name, text=_rename_owner(memory, name))
            for memory in memories
        ]

    @property
    def size(self) -> int:
        """The characters of all the known texts."""
        return sum(len(text) for _, text in self.texts)

    @functools.cached_property
    def key(self) -> str:
        """A hash of the settings and the known files, without the carried memories."""
        settings = self.settings.model_dump(exclude={"carry", "knows"})
        return digest(
            settings,
            self.episodic,
            self.texts,
            [(name, image.digest) for name, image in self.images],
        ).hex()

    def identity(self, *owners: str) -> str:
        """Return a hash of what these owners start with, or of what all owners do."""
        ids = [
            [memory.id for memory in self.carried.get(name, ()) if not memory.superseded_by]
            for name in owners or self.carried
        ]
        return digest(self.key, ids).hex()
