"""Spot the columns that say who a real person is, or how to reach them."""

import re

from townhall.core.text import name_key
from townhall.people.table import Table

_WHO = "customer|client|member|user|participant|respondent|person|employee|contact"
_NAME = re.compile(rf"(full|{_WHO})_?name")
_ID = re.compile(rf"({_WHO})_?(id|no\.?|number|#)")
_CONTACTS = {
    r"": r"[^\s@]+@[^\s@]+\.\w+",
    r"phone|mobile|\btel\b|fax|ssn|iban": r"(\D*\d){7}.*",
    r"address|street": r"(?=.*\d).*[ .].*",
}
"""Words in a header, and the form of most cells below it. `phone` alone may be a brand."""
_LOOKED_AT, _LONGEST = 50, 200


def contact_columns(table: Table) -> list[str]:
    found = []
    for index, name in enumerate(table.names):
        cells = [it[:_LONGEST] for row in table.rows[:_LOOKED_AT] if (it := row.cells[index])]
        forms = (form for header, form in _CONTACTS.items() if re.search(header, name.lower()))
        if any(2 * sum(bool(re.fullmatch(it, c)) for c in cells) > len(cells) for it in forms):
            found.append(name)
    return found


def name_column(table: Table) -> str | None:
    """Find `name`, or else the only one like `Full name`."""
    own = [it for it in table.names if name_key(it) == "name"]
    found = own or [it for it in table.names if _NAME.fullmatch(name_key(it))]
    return found[0] if len(found) == 1 else None


def unused_id(table: Table) -> str | None:
    """Find one like `Customer no.`, in a table whose people are numbered for want of an id."""
    like = (it for it in table.names if _ID.fullmatch(name_key(it)))
    return next(like, None) if table.id_column() is None else None
