"""All that the page can read. The server and the static export both answer from here."""

from collections.abc import Callable, Mapping

from townhall.reporting.view import Json, NotFound
from townhall.viewer import charts, interviews, people, ratings, status, transcript, why
from townhall.viewer.library import Shown

_WHOLE: dict[str, Callable[[Shown], Json]] = {
    "head": status.row,
    "cost": status.cost,
    "summary": status.summary,
    "marks": transcript.marks,
    "ratings": ratings.ratings,
    "people": people.listing,
    "world": lambda run: run.report().world(),
}
_PARTS: dict[str, tuple[Callable[..., Json], tuple[str, ...]]] = {
    "lines": (transcript.page, ("words",)),
    "why": (why.why, ()),
    "charts": (charts.charts, ("trait", "group")),
    "people": (people.person, ()),
    "interviews": (interviews.exchanges, ("at",)),
    "files": (status.file, ()),
}
"""Each with what it takes from a query, which a static host cannot pass on."""


def read(run: Shown, address: str, query: Mapping[str, str]) -> Json:
    page, _, part = address.partition("/")
    if part and page in _PARTS:
        function, taken = _PARTS[page]
        return function(run, part, **{it: query[it] for it in taken if it in query})
    if part or page not in _WHOLE:
        raise NotFound("There is no such page.")
    return _WHOLE[page](run)
