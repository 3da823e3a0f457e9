"""Take real people's ids out of the pages of an export, which is made to be passed on."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping

from townhall.core.events.common import Joined, public_path
from townhall.reporting.spreadsheet import to_csv
from townhall.reporting.view import Json, make_url_key
from townhall.viewer.library import RunHandle
from townhall.viewer.server import to_json_bytes

_KEY = re.compile(r"\b[0-9a-f]{12}\b")


def without_ids(run: RunHandle, pages: Iterable[tuple[str, Json]]) -> Iterator[tuple[str, Json]]:
    """Put aliases in place of ids in a run's tables and in the paths of its calls.

    A page's key is a hash of an id, which would confirm a guess, so the keys are replaced too.
    """
    everyone = run.report().revision.all(Joined)
    aliases = {person.person: person.alias for person in everyone if person.alias}
    keys = {
        make_url_key(id_): make_url_key(f"alias {number}") for number, id_ in enumerate(aliases)
    }

    def replace_keys(text: str) -> str:
        return _KEY.sub(lambda key: keys.get(key[0], key[0]), text)

    for address, page in pages:
        if not aliases:
            yield address, page
            continue
        if address.endswith(".csv"):
            page = {"text": _table_without_ids(page["text"], aliases)}
        for call in page["calls"] if address.startswith("why/") else ():
            call["path"] = public_path(call["path"].split(" / "), aliases)
        yield replace_keys(address), json.loads(replace_keys(to_json_bytes(page).decode()))


def _table_without_ids(text: str, aliases: Mapping[str, str]) -> str:
    """Other things have ids too, so replace only a column that holds nothing but people's."""
    header, *rows = csv.reader(io.StringIO(text.removeprefix("\ufeff")))
    column = header.index("id") if "id" in header else None
    # An id that starts like a formula was written with an apostrophe before it.
    known = {**{f"'{id_}": alias for id_, alias in aliases.items()}, **aliases}
    if column is None or not all(row[column] in known for row in rows):
        return text
    for row in rows:
        row[column] = known[row[column]]
    return to_csv([header, *rows])
