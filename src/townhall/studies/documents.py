"""The text of a user's document, and the parts of a text that bear most on a question."""

import io
import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from townhall.analysis.shares import Array
from townhall.analysis.variety import unit
from townhall.core.errors import InputError
from townhall.core.files import check_unpacked, read_bytes, read_text
from townhall.core.scope import Scope
from townhall.core.text import one_line

_MEGABYTES, _UNPACKED_MEGABYTES = 50, 200
MOST_CHARACTERS, _MOST_PAGES = 1_000_000, 1000
_UNREAD = (".doc", ".rtf", ".odt", ".pages", ".ppt", ".pptx", ".key", ".xls", ".xlsx")
_UNREAD_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_BATCH = 96


def read_lines(path: Path) -> list[str]:
    """Give the lines, less the empty ones, of a PDF, Word or plain text file."""
    suffix = path.suffix.lower()
    if suffix in _UNREAD + _UNREAD_IMAGES:
        raise InputError(f"Cannot read a {suffix} file. Save {path} as PDF, .docx or plain text.")
    parts: Iterator[str]
    if suffix in (".pdf", ".docx"):
        parts = (_pdf if suffix == ".pdf" else _word)(io.BytesIO(read_bytes(path, _MEGABYTES)))
    else:
        parts = iter([read_text(path, _MEGABYTES)])
    lines, size = list[str](), 0
    try:
        for part in parts:
            if (size := size + len(part)) > MOST_CHARACTERS:
                raise ValueError(f"it is over the limit of {MOST_CHARACTERS:,} characters")
            lines += filter(None, map(one_line, part.splitlines()))
    except Exception as error:  # Both libraries raise all kinds of error on a damaged file.
        raise InputError(f"Cannot read {path}: {error}. Save its text anew, or a part.") from None
    if not lines:
        raise InputError(f"{path} holds no text. If it is a scan, run text recognition on it.")
    return lines


def _pdf(data: io.BytesIO) -> Iterator[str]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    pages = pypdf.PdfReader(data).pages
    if len(pages) > _MOST_PAGES:
        raise ValueError(f"it is over the limit of {_MOST_PAGES:,} pages")
    yield from (page.extract_text() for page in pages)


def _word(data: io.BytesIO) -> Iterator[str]:
    import docx
    from docx.table import Table

    check_unpacked(data, _UNPACKED_MEGABYTES)
    for block in docx.Document(data).iter_inner_content():
        if isinstance(block, Table):
            yield from (" | ".join(cell.text for cell in row.cells) for row in block.rows)
        else:
            yield block.text


async def embed_all(scope: Scope, texts: Sequence[str]) -> Array:
    """Give unit vectors, asked for in batches that every provider takes."""
    batches = [texts[at : at + _BATCH] for at in range(0, len(texts), _BATCH)]
    return np.vstack([unit((await scope.embed(batch)).vectors) for batch in batches])


async def by_relevance(scope: Scope, passages: Array, queries: Sequence[str]) -> list[int]:
    """Give embedded passages' positions, from the one closest to any of the queries down."""
    cosines = passages @ (await embed_all(scope, queries)).T
    return [int(at) for at in np.argsort(-cosines.max(axis=1), kind="stable")]


def fitting(passages: Sequence[str], ranked: Sequence[int], size: int) -> list[int]:
    """Take as many from the top as fit in `size` bytes, and one at least, in their own order."""
    totals = itertools.accumulate(len(passages[at].encode()) + 1 for at in ranked)
    return sorted(ranked[: max(1, sum(total <= size for total in totals))])
