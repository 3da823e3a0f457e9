"""Choose the columns that the model is told when a study does not name them."""

import json
import re
import shlex
from collections.abc import Collection, Mapping, Sequence

from townhall.core.text import count, name_key
from townhall.people.exports import id_position, is_bookkeeping
from townhall.people.identifiers import MAYBE_NAMES, NAMES, Finding, is_prose, judge
from townhall.people.population import SettingError
from townhall.people.table import Table
from townhall.people.vocabulary import UNSPACED, is_only

FEWEST_ROWS = 30
"""In a smaller table nearly any column's values all differ, so that proves nothing."""
BOOKKEEPING = Finding("the survey tool's own data")

_FULL_NAME = re.compile(
    "(full|contact|customer|client|member|participant|respondent|person|employee)_?name"
)
"""The header of a column of people's whole names, such as `customer_name`."""


class UnclearColumns(SettingError):
    """The user has to say what is told. `harmless` lists the columns that could be."""

    def __init__(self, cause: str, harmless: Sequence[str]) -> None:
        remedy = "Name the columns to tell the model, with `columns: [...]` under `people`."
        if harmless:
            remedy = (
                "Under `people`, paste this line, and add any column that may be told too:\n"
                f"  {columns_line(harmless)}\n"
                f"With a table on the command line: --columns {shlex.quote(','.join(harmless))}"
            )
        super().__init__(f"{cause} {remedy}", "people")
        self.cause, self.harmless = cause, harmless


def columns_line(names: Sequence[str]) -> str:
    """Write the setting `columns` as YAML."""
    spelled = (
        name if re.fullmatch(r"[^\W\d][\w ]*", name) else json.dumps(name, ensure_ascii=False)
        for name in names
    )
    return f"columns: [{', '.join(spelled)}]"


def find_identifying(table: Table, columns: Collection[int]) -> dict[int, Finding]:
    """Return, by position, what each of these columns holds that could identify someone."""
    is_export, findings = id_position(table.names) is not None, {}
    for index in columns:
        name = table.names[index]
        if is_export and is_bookkeeping(name):
            findings[index] = BOOKKEEPING
            continue
        finding = judge(table.texts.get(index) or name, table.column(index))
        # A file's own labels for its codes are categories, however few rows have each.
        if finding and (finding.is_certain or index not in table.labels):
            findings[index] = finding
    return findings


def describe_findings(table: Table, findings: Mapping[int, Finding]) -> str:
    """List columns for a message, each with what it holds that could identify someone."""
    parts = [
        f"{table.names[index]!r} ({finding.what})"
        for index, finding in findings.items()
        if finding != BOOKKEEPING
    ]
    if bookkeeping := len(findings) - len(parts):
        parts.append(f"the survey tool's own {count(bookkeeping, 'column')}")
    return ", ".join(parts)


def refuse_if_unclear(table: Table, findings: Mapping[int, Finding], told: Collection[int]) -> None:
    """Refuse a small table with a doubtful column, and any table of which nothing is left."""
    doubts = {index: finding for index, finding in findings.items() if not finding.is_certain}
    if doubts and len(table.rows) < FEWEST_ROWS:
        named = find_own_names(table, findings, told)
        raise UnclearColumns(
            f"{table.source} has too few rows to show whether these identify anyone: "
            f"{describe_findings(table, doubts)}.",
            [table.names[index] for index in told if index not in named],
        )
    if not told and any(finding != BOOKKEEPING for finding in findings.values()):
        raise UnclearColumns(
            f"every column of {table.source} could identify someone: "
            f"{describe_findings(table, findings)}.",
            [],
        )


def name_column(table: Table) -> int | None:
    """Find `name`, or else the only column like `Full name` in which most cells differ."""
    candidates = [index for index, name in enumerate(table.names) if name_key(name) == "name"]
    for index, name in enumerate(() if candidates else table.names):
        if _FULL_NAME.fullmatch(name_key(name)):
            cells = [row.cells[index] for row in table.rows[:50] if row.cells[index]]
            if 2 * len(set(cells)) > len(cells):
                candidates.append(index)
    return candidates[0] if len(candidates) == 1 else None


def withheld_names(table: Table, findings: Mapping[int, Finding]) -> list[str]:
    """Return each row's name, put together from the columns of names that are not told."""
    columns = [index for index, finding in findings.items() if finding in (NAMES, MAYBE_NAMES)]
    if (whole := name_column(table)) is not None:
        columns = [whole] if whole in findings else []
    elif headed := [index for index in columns if is_only(table.names[index], "name")]:
        columns = headed
    return [
        " ".join(filter(None, parts)) for parts in zip(*map(table.column, columns), strict=True)
    ]


def find_own_names(
    table: Table, findings: Mapping[int, Finding], columns: Collection[int]
) -> dict[int, Finding]:
    """Find free text that has its person's name, which would be told if `columns` named it."""
    names, with_names = withheld_names(table, findings), {}
    for index in columns if names else ():
        cells = table.column(index)
        if is_prose(cells) and list(map(without_name, cells, names)) != cells:
            with_names[index] = Finding("their names in its text")
    return with_names


def without_name(text: str, name: str) -> str:
    """Replace each part of a person's name in a text about them."""
    for part in (name, *re.findall(r"[^\W\d_]{2,}", name)):
        if UNSPACED.match(part):
            text = text.replace(part, "[name]") if len(part) > 1 else text
        elif part and part.casefold() in text.casefold():
            spellings = "|".join(
                map(re.escape, {part.title(), part.upper(), part} - {part.lower()})
            )
            text = re.sub(rf"(?<![\w\[])(?:{spellings or re.escape(part)})(?!\w)", "[name]", text)
    return text
