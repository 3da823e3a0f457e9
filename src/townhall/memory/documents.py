"""Read the text of a user's document, and pick the passages that bear most on a question."""

import io
import itertools
import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from townhall.analysis.shares import Array
from townhall.core.errors import InputError
from townhall.core.files import check_unpacked, read_bytes, read_text
from townhall.core.scope import Scope
from townhall.core.text import one_line
from townhall.memory.images import IMAGES
from townhall.memory.vectors import embed_all

_MEGABYTES, _UNPACKED_MEGABYTES = 50, 200
MOST_CHARACTERS, _MOST_PAGES = 1_000_000, 1000
_MOST_TAGS = 1_000_000
_PAGE_MEGABYTES = 10
"""Of a PDF's unpacked instructions for drawing a page, which take seconds a megabyte to read."""
_UNREAD = (".doc", ".rtf", ".odt", ".pages", ".ppt", ".pptx", ".key", ".xls", ".xlsx")
_BLOCKS = ["p", "div", "li", "tr", "br", "dt", "dd", "pre", "section", "article", "blockquote"]
_BLOCKS += ("h1", "h2", "h3", "h4", "h5", "h6")
DOCUMENTS = (".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".pdf", ".docx")


def read_lines(path: Path) -> list[str]:
    """Return the non-empty lines of a PDF, Word, HTML or plain text file."""
    return [line for page in read_pages(path) for line in page]


def read_pages(path: Path, *, headings: bool = False) -> list[list[str]]:
    """Return a PDF's lines page by page, and any other file's as one page.

    With `headings`, those of Word and HTML are marked as Markdown marks them.
    """
    suffix = path.suffix.lower()
    if suffix in _UNREAD + IMAGES:
        raise InputError(f"Cannot read a {suffix} file. Save {path} as PDF, .docx or plain text.")
    parts: Iterator[str]
    mark = "# " if headings else ""
    if suffix in (".pdf", ".docx"):
        data = io.BytesIO(read_bytes(path, _MEGABYTES))
        parts = pdf_pages(data) if suffix == ".pdf" else _word_text(data, mark)
    elif suffix in (".html", ".htm"):
        parts = html_text(read_text(path, _MEGABYTES), mark)
    else:
        parts = iter([read_text(path, _MEGABYTES)])
    pages, size = list[list[str]](), 0
    try:
        for part in parts:
            if (size := size + len(part)) > MOST_CHARACTERS:
                raise ValueError(f"it is over the limit of {MOST_CHARACTERS:,} characters")
            pages.append(list(filter(None, map(one_line, part.splitlines()))))
    except Exception as error:  # The libraries raise all kinds of error on a damaged file.
        raise InputError(f"Cannot read {path}: {error}. Save its text anew, or a part.") from None
    if not any(pages):
        raise InputError(f"{path} holds no text. If it is a scan, run text recognition on it.")
    return pages if suffix == ".pdf" else [[line for part in pages for line in part]]


def pdf_pages(data: io.BytesIO) -> Iterator[str]:
    """Yield the text of each page of a PDF. Raise ValueError if it exceeds a limit."""
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    pages = pypdf.PdfReader(data).pages
    if len(pages) > _MOST_PAGES:
        raise ValueError(f"it is over the limit of {_MOST_PAGES:,} pages")
    total = 0
    for number, page in enumerate(pages, 1):
        size = 0 if (drawing := page.get_contents()) is None else len(drawing.get_data())
        if size > _PAGE_MEGABYTES << 20:
            raise ValueError(f"page {number} unpacks to over the limit of {_PAGE_MEGABYTES} MB")
        if (total := total + size) > _UNPACKED_MEGABYTES << 20:
            raise ValueError(f"it unpacks to more than the limit of {_UNPACKED_MEGABYTES} MB")
    yield from (page.extract_text() for page in pages)


def _check_tags(number: int) -> None:
    if number > _MOST_TAGS:
        raise ValueError(f"it is over the limit of {_MOST_TAGS:,} tags")


def _word_text(data: io.BytesIO, mark: str) -> Iterator[str]:
    import docx

    check_unpacked(data, _UNPACKED_MEGABYTES)
    with zipfile.ZipFile(data) as archive:
        parts = (archive.read(name) for name in archive.namelist() if name.endswith(".xml"))
        _check_tags(sum(part.count(b"<") - part.count(b"</") for part in parts))
    document = docx.Document(data)
    titles = {
        style.style_id for style in document.styles if re.match("Heading|Title", style.name or "")
    }
    # Its own paragraphs are slow to tell their style, and its rows repeat a merged cell.
    for block in document.element.body.xpath("*[self::w:p or self::w:tbl][.//w:t]"):
        if block.tag.endswith("tbl"):
            for row in block.tr_lst:
                yield " | ".join(
                    " ".join(paragraph.text for paragraph in cell.p_lst) for cell in row.tc_lst
                )
        else:
            yield mark + block.text if block.style in titles else block.text


def html_text(text: str, mark: str, address: str = "") -> Iterator[str]:
    """Yield the text of a web page, with `mark` before each heading.

    If the page's `address` is given, each link is followed by its URL.
    """
    import lxml.html

    _check_tags(text.count("<") - text.count("</"))
    # A saved page may hold its images as long texts, and leave many tags open.
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    spaced = re.sub(r"\s{2,}|[^\S ]", " ", text.replace("\n", " "))
    page = lxml.html.document_fromstring(spaced.encode(), parser)
    if any("Excessive depth" in error.message for error in parser.error_log):  # It drops the rest.
        raise ValueError("its tags are nested past the limit of 2,048 levels")
    for hidden in page.xpath("//head | //script | //style | //nav | //template"):
        hidden.drop_tree()
    if address:
        page.make_links_absolute(address, handle_failures="discard")
        for link in page.xpath("//a[starts-with(@href, 'http')]"):
            link.tail = f" ({link.get('href')}){link.tail or ''}"
    for element in page.iter(*_BLOCKS, "td", "th"):
        if element.tag in ("td", "th"):
            if element.getprevious() is not None:
                element.text = f" | {element.text or ''}"
        else:
            is_heading = element.tag[1:].isdigit()
            element.text = f"\n{mark if is_heading else ''}{element.text or ''}"
            element.tail = f"\n{element.tail or ''}"
    yield page.text_content()


async def by_relevance(scope: Scope, passages: Array, queries: Sequence[str]) -> list[int]:
    """Return the positions of embedded passages, the closest to any of the queries first."""
    cosines = passages @ (await embed_all(scope, queries)).T
    return [int(position) for position in np.argsort(-cosines.max(axis=1), kind="stable")]


def select_fitting(passages: Sequence[str], ranked: Sequence[int], size: int) -> list[int]:
    """Return the positions of the top passages that fit in `size` bytes, and at least one."""
    totals = itertools.accumulate(len(passages[position].encode()) + 1 for position in ranked)
    return sorted(ranked[: max(1, sum(total <= size for total in totals))])
