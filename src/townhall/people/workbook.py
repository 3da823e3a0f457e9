"""A program that reads a workbook, and imports nothing of ours so that it starts at once.

Calamine lays out every cell between a sheet's corners, and ends its process if they do not fit
in memory. So it gets a process of its own. The talk is in lines of JSON: this tells the sheets,
is told which to choose from, and tells the size of its choice, then the rows that are not empty.
"""

import json
import sys
from pathlib import Path


def _tell(value: object) -> None:
    print(json.dumps(value, default=lambda date: str(date).removesuffix(" 00:00:00")))


def _main(path: Path) -> None:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as stream:  # Its suffix may be that of another sort of workbook.
            book = CalamineWorkbook.from_filelike(stream)
        _tell({it.name: it.visible == SheetVisibleEnum.Visible for it in book.sheets_metadata})
        sheets = map(book.get_sheet_by_name, json.loads(input()))
        # A cover or a sheet of notes may come first, so take the one that holds the most.
        sheet = max(sheets, key=lambda it: it.height * it.width)
    except CalamineError as error:
        _tell(str(error))
        return
    _tell([sheet.height, sheet.width])
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if cells.count("") < len(cells):
            _tell([number, cells])


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
