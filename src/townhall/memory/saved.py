"""The memories that a run has left, and what an agent starts with."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from townhall.core.errors import InputError
from townhall.core.events import Faded, Joined, Minding, Remembered
from townhall.core.files import files_under
from townhall.core.model import Image
from townhall.core.text import digest, one_line
from townhall.journal import Revision, read_revision
from townhall.memory.documents import DOCUMENTS, read_lines
from townhall.memory.images import IMAGES, read_image
from townhall.memory.settings import Remembering
from townhall.memory.store import Store

_MOST_CHARACTERS = 10_000_000


def stores_in(revision: Revision) -> dict[str, Store]:
    """Leave out what a user deleted. What that superseded does not come back."""
    stores: dict[str, Store] = {}
    for event in revision.events:
        if isinstance(event, Remembered) and event.id in revision.deleted:
            event = Faded(owner=event.owner, ids=(event.replaces,))
        if isinstance(event, Minding):
            if event.owner not in stores:
                stores[event.owner] = Store(event.owner)
            stores[event.owner].apply(event)
    return stores


def drawn_from(memories: Iterable[Remembered], ids: Iterable[str]) -> set[str]:
    """Give these ids, with those of all that was drawn from them in turn."""
    citing = defaultdict(list)
    for it in memories:
        for cited in it.cites:
            citing[cited].append(it.id)
    found, waiting = set[str](), list(ids)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += citing[name]
    return found


@dataclass(frozen=True)
class Past:
    """What agents with these settings start with, read before any call is made."""

    settings: Remembering
    carried: Mapping[str, Sequence[Remembered]]
    told: Mapping[str, dict[str, str]]
    """Who their owners were, if they were people."""
    texts: Sequence[tuple[str, str]]
    images: Sequence[tuple[str, Image]]
    """Each of these two after its file's name."""
    episodic: bool
    """If not, a mind notices nothing, and holds only what it is told to learn."""

    @classmethod
    def of(cls, settings: Remembering, *, episodic: bool = True) -> "Past":
        revision = read_revision(settings.carry) if settings.carry else None
        stores = stores_in(revision) if revision else {}
        told = {it.person: it.told for it in revision.all(Joined)} if revision else {}
        carried = {
            owner: [replace(it, carried=True, replaces="") for it in store.held.values()]
            for owner, store in stores.items()
        }
        texts, images, size = [], [], 0
        for name, file in files_under(settings.knows):
            if file.suffix.lower() in IMAGES:
                images.append((one_line(name), read_image(file)))
            elif file in settings.knows or file.suffix.lower() in DOCUMENTS:
                texts.append((one_line(name), " ".join(read_lines(file))))
                if (size := size + len(texts[-1][1])) > _MOST_CHARACTERS:
                    raise InputError(
                        f"With {file}, `knows` passes {_MOST_CHARACTERS:,} characters. Give less."
                    )
        return cls(settings, carried, told, texts, images, episodic)

    @functools.cached_property
    def _common(self) -> str:
        settings = self.settings.model_dump(exclude={"carry", "knows"})
        return digest(
            settings, self.episodic, self.texts, [(k, it.digest) for k, it in self.images]
        ).hex()

    def identity(self, *owners: str) -> str:
        """Hash what these owners start with, or what all do."""
        ids = [[it.id for it in self.carried.get(name, ())] for name in owners or self.carried]
        return digest(self._common, ids).hex()
