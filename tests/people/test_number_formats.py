"""A number keeps the zeros and the percent sign that its format shows, in every workbook."""

import struct
import zipfile
from pathlib import Path

import pytest
import xlsxwriter
import xlwt

import townhall
from townhall.people import read_table, workbook

SHOWN = [["02131", "3.10", "25%", "1800"], ["10001", "2.50", "50%", "650"]]
HEADER = ["zip", "version", "share", "spend"]
_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text")
)
_ODS_TYPE = "application/vnd.oasis.opendocument.spreadsheet"


def read_rows(name):
    table = read_table(Path(name))
    return [list(row) for row in zip(*map(table.column, range(len(HEADER))), strict=True)]


def ods_cell(value, shown, value_type="float"):
    attributes = f'office:value-type="{value_type}"'
    if value_type != "string":
        attributes += f' office:value="{value}"'
    return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"


def write_ods(name, rows):
    """Write a table that starts at C3, after a sheet with nothing on it."""
    gap = '<table:table-cell table:number-columns-repeated="2"/>'
    empty = f'<table:table-row table:number-rows-repeated="2">{gap}</table:table-row>'
    header = [ods_cell(None, title, "string") for title in HEADER]
    body = "".join(
        f"<table:table-row>{gap}{''.join(row)}</table:table-row>" for row in [header, *rows]
    )
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("mimetype", _ODS_TYPE)
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {_NAMESPACES}><office:body><office:spreadsheet>"
            f'<table:table table:name="Empty">{empty}</table:table>'
            f'<table:table table:name="People">{empty}{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def write_xlsb_styles(name, number_format):
    record = struct.pack("<HI", 164, len(number_format)) + number_format.encode("utf-16-le")
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("xl/styles.bin", bytes([0x2C, len(record)]) + record)
    return Path(name)


def test_xls_gives_numbers_as_they_are_shown():
    book = xlwt.Workbook()
    sheet = book.add_sheet("People")
    styles = [xlwt.easyxf(num_format_str=code) for code in ("00000", "0.00", "0%", "#,##0")]
    for row, values in enumerate([HEADER, [2131, 3.1, 0.25, 1800], [10001, 2.5, 0.5, 650]], 2):
        for column, (value, style) in enumerate(zip(values, styles, strict=True), 2):
            sheet.write(row, column, value, style)
    book.save("people.xls")
    assert read_rows("people.xls") == SHOWN


@pytest.mark.parametrize(("point", "comma"), [".,", ",."])
def test_ods_gives_numbers_as_they_are_shown_in_any_locale(point, comma):
    first = [ods_cell(2131, "02131"), ods_cell(3.1, f"3{point}10")]
    first += [ods_cell(0.25, "25 %", "percentage"), ods_cell(1800, f"1{comma}800")]
    second = [ods_cell(10001, "10001"), ods_cell(2.5, f"2{point}50")]
    second += [ods_cell(0.5, "50 %", "percentage"), ods_cell(650, "650")]
    write_ods("people.ods", [first, second])
    assert read_rows("people.ods") == SHOWN


@pytest.mark.parametrize("number_format", ["00000", r"00000\-0000", r"\(000\)\ 000\-0000"])
def test_xlsb_with_leading_zeros_is_refused(number_format):
    path = write_xlsb_styles("people.xlsb", number_format)
    with pytest.raises(townhall.InputError, match=r"leading zeros.*save it anew as \.xlsx"):
        read_table(path)


@pytest.mark.parametrize("number_format", ["0.000", "#,##0.00", "yyyy-mm-dd"])
def test_xlsb_with_other_formats_is_not_refused(number_format):
    assert not workbook.is_padded_xlsb(write_xlsb_styles("people.xlsb", number_format))


def test_xlsx_is_refused_if_its_leading_zeros_cannot_be_read():
    with xlsxwriter.Workbook("good.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["zip", "age"])
        sheet.write_row(1, 0, [2131, 30], book.add_format({"num_format": "00000"}))
    with zipfile.ZipFile("good.xlsx") as good, zipfile.ZipFile("odd.xlsx", "w") as odd:
        for name in good.namelist():
            odd.writestr(name, good.read(name).replace(b'"gray125"', b'"unheard of"'))
    with pytest.raises(townhall.InputError, match="leading zeros"):
        read_table(Path("odd.xlsx"))
