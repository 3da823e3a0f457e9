"""Spot the columns that say who a real person is, or how to reach them."""

import re

from townhall.core.text import name_key
from townhall.people.table import Table

_WHO = "customer|client|member|participant|respondent|person|employee"
_NAME = re.compile(rf"(full|contact|{_WHO})_?name")
_ID = re.compile(rf"(user|{_WHO})_?(id|no\.?|number|#)")
_PHONE = "(tele|cell)?phone|telefon|tel|mobile|cell|whatsapp|fax|contact|ssn"
_DATE_OR_AMOUNT = r"\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4}|\d+\.\d\d?$"
_CONTACTS = {
    r"": r"[^\s@]+@[^\s@]+\.\w+",
    rf"(^|_)({_PHONE})(_|\W|\d|n[our]|$)": rf"(?!{_DATE_OR_AMOUNT})(\W*\d){{7}}.*",
    r"iban": r"(\D*\d){7}.*",
    r"(?<!_at_)(address|street)(_line)?_?\d?$": r"(?=.*\d)(?=.*[^\W\d]).*[ .].*",
}
"""Words in a header, and the form of most cells below it. `phone` alone may be a brand."""
_LOOKED_AT, _LONGEST = 50, 200


def contact_columns(table: Table) -> list[str]:
    found = []
    for index, name in enumerate(table.names):
        cells = _some_cells(table, index)
        forms = (form for header, form in _CONTACTS.items() if re.search(header, name_key(name)))
        if any(2 * sum(bool(re.fullmatch(it, c)) for c in cells) > len(cells) for it in forms):
            found.append(name)
    return found


def name_column(table: Table) -> str | None:
    """Find `name`, or else the only one like `Full name` in which most cells differ."""
    found = [it for it in table.names if name_key(it) == "name"]
    for index, name in enumerate(() if found else table.names):
        cells = _some_cells(table, index) if _NAME.fullmatch(name_key(name)) else []
        found += [name] * (2 * len(set(cells)) > len(cells))
    return found[0] if len(found) == 1 else None


def _some_cells(table: Table, index: int) -> list[str]:
    return [it[:_LONGEST] for row in table.rows[:_LOOKED_AT] if (it := row.cells[index])]


def unused_id(table: Table) -> str | None:
    """Find one like `Customer no.`, in a table whose people are numbered for want of an id."""
    like = (it for it in table.names if _ID.fullmatch(name_key(it)))
    return next(like, None) if table.id_column() is None else None
