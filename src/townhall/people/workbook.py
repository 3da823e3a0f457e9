"""A program that reads a workbook, and imports nothing of ours so that it starts at once.

Calamine lays out every cell between a sheet's corners, and ends its process if they do not fit
in memory. So it gets a process of its own, which talks in lines of JSON:

1. It writes whether each sheet is visible, and reads the names of those to choose from.
2. It writes the first rows of each of those, and reads the name of the chosen one.
3. It writes that sheet's size, its merged ranges, whether its number formats could be read, and
   each row that is not empty.

A line that is only a text is an error.
"""

import contextlib
import io
import itertools
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 30, 500
_MEANINGFUL_FORMAT = re.compile(rb'numFmtId="(2|9|10)"|formatCode="(00|0\.0|0%|\\?\(0)')
"""In a workbook's styles. Without one, no format changes what a number says."""
_PADDED_XLSB_FORMAT = re.compile(
    rb"\x2c.{3}[\x02-\x3c]\x00{3}(\\\x00)?(\(\x00)?0\x000\x00", re.DOTALL
)
"""The record of a format: its type, size, id and length, then its code in UTF-16."""
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_TABLE, _OFFICE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{part}:1.0}}" for part in ("table", "office", "text")
)
_MOST_ODS_COLUMNS = 16_384

_Formats = Iterator[list[str | None]]
"""The number formats of a sheet's cells, row by row."""


def _send(value: object) -> None:
    line = json.dumps(value, default=lambda date: str(date).removesuffix(" 00:00:00"))
    sys.stdout.write(f"{line}\n")


def _ask(value: object) -> Any:
    _send(value)
    return json.loads(input())


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Return the rows that are not empty. They start at the first column that is not."""
    for number, cells in enumerate(sheet.iter_rows() if sheet.start else (), 1):
        if cells.count("") < len(cells):
            yield number, cells


def show(value: float, number_format: str) -> float | str:
    """Write a number with the zeros or the percent sign that its format adds. It is not rounded."""
    layout = re.sub(r'[\\"]', "", number_format.partition(";")[0])
    if re.fullmatch(r"0(\.0+)? ?%", layout):
        return f"{(Decimal(f'{value:.15g}') * 100).normalize():f}%"
    if re.fullmatch(r"0\.0+", layout):
        padded = f"{value:.{len(layout) - 2}f}"
        return padded if float(padded) == value else value
    if re.fullmatch(r"[0() -]+", layout) and value >= 0 and value % 1 == 0:
        digits = f"{value:.0f}".zfill(layout.count("0"))
        if len(digits) == layout.count("0"):
            return layout.replace("0", "{}").format(*digits)
    return value


def is_padded_xlsb(path: Path) -> bool:
    """Return whether a file is an .xlsb workbook with a format such as 00000."""
    return bool(_PADDED_XLSB_FORMAT.search(_read_part(path, "xl/styles.bin")))


def is_padded_xlsx(path: Path) -> bool:
    """Return whether a file is an .xlsx workbook with a format such as 00000."""
    return bool(re.search(rb'formatCode="\\?\(?00', _read_part(path, "xl/styles.xml")))


def _read_part(path: Path, name: str) -> bytes:
    """Return one part of a zipped workbook, or nothing if it has no such part."""
    with contextlib.suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as archive:
        return archive.read(name)
    return b""


def _number_formats(path: Path, name: str, left: int) -> _Formats | None:
    """Return each row's formats from the first row on, if any matters, or None on failure."""
    with path.open("rb") as stream:
        if stream.read(len(_XLS_SIGNATURE)) == _XLS_SIGNATURE:
            return _xls_formats(path, name, left)
    if b"opendocument" in _read_part(path, "mimetype"):
        return _ods_formats(path, name, left)
    return _xlsx_formats(path, name, left)


def _xlsx_formats(path: Path, name: str, left: int) -> _Formats | None:
    if not _MEANINGFUL_FORMAT.search(_read_part(path, "xl/styles.xml")):
        return iter(())
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except Exception:  # It is stricter than calamine, and has no error class of its own.
        return None
    book[name].reset_dimensions()  # Some programs state them wrongly.
    return ([cell.number_format for cell in row] for row in book[name].iter_rows(min_col=left + 1))


def _xls_formats(path: Path, name: str, left: int) -> _Formats | None:
    import xlrd

    try:
        book = xlrd.open_workbook(
            path, formatting_info=True, on_demand=True, ragged_rows=True, logfile=io.StringIO()
        )
        sheet = book.sheet_by_name(name)
        by_style = {
            index: book.format_map[style.format_key].format_str
            for index, style in enumerate(book.xf_list)
        }
    except Exception:  # It is stricter than calamine, and raises errors of many classes.
        return None
    return ([by_style.get(cell.xf_index) for cell in row[left:]] for row in sheet.get_rows())


def _ods_formats(path: Path, name: str, left: int) -> _Formats:
    from lxml import etree

    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        rows = etree.iterparse(
            content, tag=f"{_TABLE}table-row", resolve_entities=False, recover=True
        )
        for _, row in rows:
            if any(table.get(f"{_TABLE}name") == name for table in row.iterancestors()):
                formats: list[str | None] = []
                for cell in row:
                    repeats = min(_repeats(cell, "columns"), _MOST_ODS_COLUMNS - len(formats))
                    formats += [_ods_format(cell)] * repeats
                yield from itertools.repeat(formats[left:], _repeats(row, "rows"))
            row.clear()


def _repeats(element: Any, direction: str) -> int:
    return int(element.get(f"{_TABLE}number-{direction}-repeated", 1))


def _ods_format(cell: Any) -> str | None:
    """Work out a cell's format from its shown text, which .ods stores beside the number."""
    value_type = cell.get(f"{_OFFICE}value-type")
    if value_type == "percentage":
        return "0%"
    if value_type != "float" or (paragraph := cell.find(f"{_TEXT}p")) is None:
        return None
    shown = "".join(paragraph.itertext()).replace(",", ".")
    if re.fullmatch(r"(0|\(\d+\) ?|\d+-)[\d -]+", shown):
        return re.sub(r"\d", "0", shown)
    if re.fullmatch(r"-?\d+\.\d*0", shown) and float(shown) == float(cell.get(f"{_OFFICE}value")):
        return "0." + "0" * len(shown.partition(".")[2])
    return None


def _send_sheet(path: Path, sheet: Any) -> None:
    _send([sheet.height, sheet.width])
    left = sheet.start[1] if sheet.start else 0
    merges = sheet.merged_cell_ranges or ()
    _send(
        [
            [top + 1, first - left, bottom + 1, last - left]
            for (top, first), (bottom, last) in merges
        ]
    )
    by_row = _number_formats(path, sheet.name, left)
    _send(by_row is not None)
    all_formats = enumerate(by_row or (), 1)
    for number, cells in _rows(sheet):
        formats = next((formats for row, formats in all_formats if row == number), [])
        for position, (value, number_format) in enumerate(zip(cells, formats, strict=False)):
            if type(value) in (int, float) and number_format not in (None, "General"):
                cells[position] = show(value, str(number_format))
        _send([number, cells])


def _main(path: Path) -> None:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as stream:  # Its suffix may be that of another sort of workbook.
            book = CalamineWorkbook.from_filelike(stream)
        listed = [
            metadata for metadata in book.sheets_metadata if metadata.typ == SheetTypeEnum.WorkSheet
        ]
        names = _ask(
            {metadata.name: metadata.visible == SheetVisibleEnum.Visible for metadata in listed}
        )
        previews, sheet = {}, None
        for name in names:
            sheet = book.get_sheet_by_name(name)
            first = itertools.islice(_rows(sheet), _PREVIEW_ROWS)
            previews[name] = [cells[:_PREVIEW_COLUMNS] for _, cells in first]
        chosen = _ask(previews)
        _send_sheet(path, sheet if chosen == names[-1] else book.get_sheet_by_name(chosen))
    except CalamineError as error:
        _send(str(error))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
