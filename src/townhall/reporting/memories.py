"""What agents remember at the end of a run."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from townhall.core.events.common import Joined
from townhall.core.events.memory import Recalled, Remembered
from townhall.core.text import count
from townhall.journal import Revision
from townhall.journal.history import deleted_in
from townhall.memory.saved import stores_in

_MOST_SHOWN, _MOST_OWNERS = 12, 50


@dataclass(frozen=True)
class Recollection:
    owner: str
    name: str
    held: list[Remembered]
    recalls: int

    @property
    def summary(self) -> str:
        kinds = ", ".join(
            count(n, kind) for kind, n in Counter(it.kind for it in self.held).items()
        )
        carried = sum(it.carried for it in self.held)
        origin = f"; {carried:,} from an earlier run" * bool(carried)
        return f"{kinds}{origin}; drawn on {count(self.recalls, 'time')}"

    @property
    def shown(self) -> list[Remembered]:
        """Give the conclusions first, and the latest of each kind."""
        drawn = [it for it in reversed(self.held) if it.kind != "episode"]
        return sorted(drawn, key=lambda it: it.kind == "fact")[:_MOST_SHOWN]


class Remembrance:
    def __init__(self, revision: Revision) -> None:
        deleted = deleted_in(revision)
        self.by_id = {it.id: it for it in revision.all(Remembered) if it.id not in deleted}
        stores = stores_in(revision)
        recalls = Counter(it.owner for it in revision.all(Recalled))
        aliases = {p.person: p.alias for p in revision.each(Joined) if p.alias} if stores else {}
        self.owners = [
            Recollection(aliases.get(owner, owner), held[-1].name, held, recalls[owner])
            for owner, store in stores.items()
            if (held := list(store.held.values()))
        ]
        self.shown = self.owners[:_MOST_OWNERS]

    def of(self, ids: tuple[str, ...]) -> list[Remembered]:
        return [self.by_id[it] for it in ids if it in self.by_id]

    def details(self) -> dict[str, Any]:
        counts = {it.owner: dict(Counter(one.kind for one in it.held)) for it in self.owners}
        return {"memories": counts} if counts else {}
