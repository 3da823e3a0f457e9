"""Get rows of text out of CSV, TSV, Excel, JSON Lines, SPSS and Stata files."""

import csv
import functools
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from townhall.core.errors import InputError
from townhall.core.files import check_unpacked, read_bytes, read_text
from townhall.core.text import name_key, nearest, printable
from townhall.people.values import as_text

MEGABYTES = 200
UNPACKED_MEGABYTES = 1000
MOST_CELLS = 50_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".dta")
_RECORDS = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOKS, *_LABELLED, *_RECORDS)
_GUARD = re.compile(r"^'(?=[=+\-@＝＋－＠])")
"""The apostrophe with which a CSV file keeps a spreadsheet from taking text as a formula."""

Spell = Callable[[Any], str]
"""Gives the text of a cell."""


class Row(NamedTuple):
    number: int
    """The line or row, as the user's editor counts it."""
    cells: list[str]


class Codebook(NamedTuple):
    """What a file says of its columns, by their positions."""

    texts: dict[int, str]
    labels: dict[int, list[str]]


class Sheet(NamedTuple):
    rows: list[Row]
    """Without the empty ones."""
    decimal_mark: str | None
    """The one that the format implies, if it does."""
    codebook: Codebook | None = None
    """From a format that names its columns, so that the first row is surely the header."""


def read_sheet(path: Path, sheet: str | None, spell: Spell = as_text) -> Sheet:
    suffix = path.suffix.lower()
    try:
        if suffix in _WORKBOOKS:
            return _workbook(path, sheet, spell)
        if suffix in _LABELLED:
            return _labelled(path)
        text = read_text(path, MEGABYTES)
        if suffix in _RECORDS:
            return from_records(_json_lines(path, text), spell)
        return _delimited(path, text, spell)
    except ValueError as error:
        raise InputError(f"{path}: {error}. Mend the file and run again.") from error


def from_records(records: Iterable[tuple[int, Mapping[Any, Any]]], spell: Spell = as_text) -> Sheet:
    """Lay numbered records out as rows under one header. Records may lack fields."""
    columns: dict[str, int] = {}
    header, rows = Row(0, []), []
    for number, record in records:
        cells = [""] * len(columns)
        for field, value in record.items():
            if (key := name_key(str(field))) not in columns:
                columns[key] = len(columns)
                header.cells.append(as_text(field))
                cells.append("")
            cells[columns[key]] = spell(value)
        rows.append(Row(number, cells))
        _check_size(len(rows), len(columns))
    return Sheet(_filled([header, *rows]), ".", Codebook({}, {}))


def _filled(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if any(row.cells)]


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise ValueError(f"the table spans more than the limit of {MOST_CELLS:,} cells")


def _json_lines(path: Path, text: str) -> Iterator[tuple[int, Mapping[str, Any]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            record = getattr(error, "msg", "nested too deeply")
        if not isinstance(record, dict):
            cause = f" ({record})" if isinstance(record, str) else ""
            cause = " but a list" if line.lstrip().startswith("[") else cause
            raise InputError(
                f"{path}, line {number}: this is not a JSON object{cause}. Write one record a "
                'line, like {"name": "Ana", "age": 34}.'
            )
        yield number, record


def _delimited(path: Path, text: str, spell: Spell) -> Sheet:
    import clevercsv

    lines = [line for line in printable(text[:50_000]).split("\n") if line.strip()][:100]
    dialect = clevercsv.Detector().detect("\n".join(lines), delimiters=[",", ";", "\t", "|"])
    separator = (dialect and dialect.delimiter) or ("\t" if path.suffix.lower() == ".tsv" else ",")
    each_line = (found[0] for found in re.finditer(r".*\n|.+", text))
    reader = csv.reader(each_line, delimiter=separator, skipinitialspace=True, strict=True)
    # Most cells repeat, and then they share one text.
    clean = functools.lru_cache(1 << 14)(lambda cell: _GUARD.sub("", spell(cell)))
    rows, start = [], 1
    try:
        for cells in reader:
            rows.append(Row(start, list(map(clean, cells))))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quote is out of place or never closed ({error}). Mend it, "
            "or save the table again as CSV."
        ) from error
    _check_size(len(rows), max((len(row.cells) for row in rows), default=0))
    return Sheet(_filled(rows), "." if separator == "," else None)


def _workbook(path: Path, name: str | None, spell: Spell) -> Sheet:
    import python_calamine

    data = io.BytesIO(read_bytes(path, MEGABYTES))
    try:
        check_unpacked(data, UNPACKED_MEGABYTES)
        book = python_calamine.CalamineWorkbook.from_filelike(data)
        shown = python_calamine.SheetVisibleEnum.Visible
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if (name_key(sheet.name) == name_key(name) if name else sheet.visible == shown)
        ]
        if not names:
            raise InputError(
                f"{path} has no sheet {name!r}. {nearest(str(name), book.sheet_names)}"
            )
        # A cover or a sheet of notes may come first, so take the one that holds the most.
        sheet = max(map(book.get_sheet_by_name, names), key=lambda s: s.height * s.width)
        _check_size(sheet.total_height, sheet.total_width)
        cells = sheet.to_python(skip_empty_area=False)
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be opened as a workbook ({error}). Remove any password and save it "
            "again as .xlsx or .csv."
        ) from error
    rows = (Row(number, [spell(cell) for cell in row]) for number, row in enumerate(cells, 1))
    return Sheet(_filled(rows), ".")


def _labelled(path: Path) -> Sheet:
    """Read SPSS or Stata, with labels in place of codes and blanks for the missing ones."""
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    data = read_bytes(path, MEGABYTES)
    try:
        _, about = read(io.BytesIO(data), metadataonly=True, output_format="dict")
        most = MOST_CELLS // (about.number_columns or 1) + 1  # The header may not count rows.
        _check_size(about.number_rows or 0, about.number_columns or 0)
        columns, about = read(
            io.BytesIO(data), user_missing=True, output_format="dict", row_limit=most
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"{path} cannot be opened as SPSS or Stata data ({error}). Remove any password and "
            "save it again, or export it as CSV."
        ) from error
    codebook, cells = Codebook({}, {}), []
    for index, (name, values) in enumerate(columns.items()):
        _check_size(len(values), len(columns))
        labels = about.variable_value_labels.get(name, {})
        spelled = {
            code: "" if _is_missing(code, name, about) else as_text(labels.get(code) or code)
            for code in {*labels, *values}
        }
        cells.append([spelled[code] for code in values])
        if text := as_text(about.column_names_to_labels.get(name)):
            codebook.texts[index] = text
        if any(spelled[code] for code in labels):
            # A scale often labels only its ends, so the codes in use count too.
            codes = sorted(code for code, text in spelled.items() if text)
            codebook.labels[index] = list(dict.fromkeys(spelled[code] for code in codes))
    rows = (Row(number, list(row)) for number, row in enumerate(zip(*cells, strict=True), 1))
    return Sheet([Row(0, list(map(as_text, columns))), *_filled(rows)], ".", codebook)


def _is_missing(code: Any, name: str, about: Any) -> bool:
    if isinstance(code, str) and about.readstat_variable_types[name] != "string":
        return True  # Stata's .a to .z
    ranges = about.missing_ranges.get(name, ())
    return code is None or any(
        isinstance(code, type(r["lo"])) and r["lo"] <= code <= r["hi"] for r in ranges
    )
