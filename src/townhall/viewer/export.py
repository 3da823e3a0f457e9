"""Write the page with every answer that it may ask for, for a static host to serve."""

from collections.abc import Iterator
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.events.base import line_types
from townhall.core.events.common import Joined
from townhall.core.written import Drafts, read_record, replace_files
from townhall.reporting.view import Json
from townhall.viewer import pages
from townhall.viewer.anonymous import without_ids
from townhall.viewer.charts import EVERYONE
from townhall.viewer.library import Library, Shown
from townhall.viewer.people import cast
from townhall.viewer.server import assets, dumped

MOST_LINES = 15_000
"""With people. Each has a file, and hosts limit the number of files."""


def export(root: Path, out: Path) -> int:
    """Give the number of runs. An earlier export is replaced, and nothing else ever is."""
    library = Library(root)
    rows = {it: pages.read(it, "head", {}) for it in library.runs()}
    for row in (it for it in rows.values() if it["state"] == "unreadable"):
        raise InputError(row["problem"])
    if not rows:
        raise InputError(f"There is no run in {root} to export.")
    if (size := sum(map(_size, rows))) > MOST_LINES:
        raise InputError(
            f"An export holds up to {MOST_LINES:,} lines and people, and this has {size:,}. Export "
            "fewer runs, or forward report.html."
        )
    if out.exists() and any(out.iterdir()) and "site" not in read_record(out):
        raise InputError(f"{out} holds other files. Export to a new folder.")
    heads = [_at_rest(it) for it in rows.values()]
    only = heads[0]["key"] if len(heads) == 1 else None
    with replace_files(out, "site", "Or export to a new folder.") as drafts:
        _write(drafts, "site", {"name": library.root.name, "only": only, "live": False})
        _write(drafts, "runs", {"runs": heads})
        for run, head in zip(rows, heads, strict=True):
            for address, found in without_ids(run, _pages(run, head)):
                _write(drafts, f"runs/{run.key}/{address}", found)
        for name, content in assets().items():
            drafts.add(name, content)
    return len(rows)


def _size(run: Shown) -> int:
    with run.tape() as tape:
        return tape.count([*line_types(), Joined])


def _at_rest(head: Json) -> Json:
    state = "complete" if head["state"] == "complete" else "stopped"
    return head | {"state": state, "running": False, "progress": None, "waiting": []}


def _write(drafts: Drafts, address: str, found: Json) -> None:
    drafts.add(f"api/{address}.json", dumped(found))


def _pages(run: Shown, head: Json) -> Iterator[tuple[str, Json]]:
    def read(address: str) -> tuple[str, Json]:
        return address, pages.read(run, address, {})

    yield "head", head
    yield from map(read, ("cost", "ratings", "people", "files/report.html"))
    yield (summary := read("summary"))
    yield from (read(f"files/{it}") for it in summary[1]["files"])
    yield from (read(f"people/{it}") for it in cast(run))
    starts: list[int] = [0]
    for start in starts:
        yield (page := read(f"lines/{start}"))
        yield from (read(f"why/{it['place']}") for it in page[1]["lines"] if it.get("why"))
        starts += filter(None, [page[1]["next"]])
    yield "marks", {"marks": starts}
    if head["first_tab"] == "map":
        yield read("world")
    if head["first_tab"] == "charts":
        yield (whole := read(f"charts/{EVERYONE}"))
        yield from (read(f"charts/{it['key']}") for it in whole[1]["traits"])
