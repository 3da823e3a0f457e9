"""Write tables: CSV that a spreadsheet opens as data, and JSON Lines."""

import codecs
import csv
import functools
import io
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from typing import IO

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?", re.ASCII)


def to_jsonl(rows: Iterable[object]) -> str:
    return "".join(f"{json.dumps(it, ensure_ascii=False)}\n" for it in rows)


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    stream = io.BytesIO()
    write_csv(rows, stream)
    return stream.getvalue().decode()


def write_csv(rows: Iterable[Sequence[object]], file: IO[bytes]) -> None:
    """Excel needs a byte-order mark to see UTF-8. Some programs trip on it, so ASCII gets none."""
    left, is_ascii = iter(rows), True
    with tempfile.SpooledTemporaryFile(1 << 22) as body:
        while some := list(itertools.islice(left, 2000)):
            stream = io.StringIO()
            csv.writer(stream, lineterminator="\n").writerows(
                [_inert(it) if isinstance(it, str) else it for it in row] for row in some
            )
            is_ascii &= (text := stream.getvalue()).isascii()
            body.write(text.encode())
        file.write(b"" if is_ascii else codecs.BOM_UTF8)
        body.seek(0)
        shutil.copyfileobj(body, file)


@functools.lru_cache(maxsize=1024)
def _inert(cell: str) -> str:
    """An apostrophe makes a spreadsheet take what would be a formula as text."""
    if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
