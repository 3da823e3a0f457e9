"""The text of a user's document, and the parts of a text that bear most on a question."""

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
    """Give the lines, less the empty ones, of a PDF, Word, HTML or plain text file."""
    return [line for page in read_pages(path) for line in page]


def read_pages(path: Path, *, headings: bool = False) -> list[list[str]]:
    """Give a PDF's lines page by page, and any other file's as one page.

    With `headings`, those of Word and HTML are marked as Markdown marks them.
    """
    suffix = path.suffix.lower()
    if suffix in _UNREAD + IMAGES:
        raise InputError(f"Cannot read a {suffix} file. Save {path} as PDF, .docx or plain text.")
    parts: Iterator[str]
    mark = "# " * headings
    if suffix in (".pdf", ".docx"):
        data = io.BytesIO(read_bytes(path, _MEGABYTES))
        parts = pdf_pages(data) if suffix == ".pdf" else _word(data, mark)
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


def _word(data: io.BytesIO, mark: str) -> Iterator[str]:
    import docx

    check_unpacked(data, _UNPACKED_MEGABYTES)
    with zipfile.ZipFile(data) as archive:
        parts = (archive.read(name) for name in archive.namelist() if name.endswith(".xml"))
        _check_tags(sum(it.count(b"<") - it.count(b"</") for it in parts))
    document = docx.Document(data)
    titles = {it.style_id for it in document.styles if re.match("Heading|Title", it.name or "")}
    # Its own paragraphs are slow to tell their style, and its rows repeat a merged cell.
    for block in document.element.body.xpath("*[self::w:p or self::w:tbl][.//w:t]"):
        if block.tag.endswith("tbl"):
            for row in block.tr_lst:
                yield " | ".join(" ".join(it.text for it in cell.p_lst) for cell in row.tc_lst)
        else:
            yield mark * (block.style in titles) + block.text


def html_text(text: str, mark: str, address: str = "") -> Iterator[str]:
    """With the page's `address`, each link is followed by where it leads."""
    import lxml.html

    _check_tags(text.count("<") - text.count("</"))
    # A saved page may hold its images as long texts, and leave many tags open.
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    spaced = re.sub(r"\s{2,}|[^\S ]", " ", text.replace("\n", " "))
    page = lxml.html.document_fromstring(spaced.encode(), parser)
    if any("Excessive depth" in it.message for it in parser.error_log):  # It drops the rest.
        raise ValueError("its tags are nested past the limit of 2,048 levels")
    for hidden in page.xpath("//head | //script | //style | //nav | //template"):
        hidden.drop_tree()
    if address:
        page.make_links_absolute(address, handle_failures="discard")
        for link in page.xpath("//a[starts-with(@href, 'http')]"):
            link.tail = f" ({link.get('href')}){link.tail or ''}"
    for element in page.iter(*_BLOCKS, "td", "th"):
        if element.tag in ("td", "th"):
            element.text = " | " * (element.getprevious() is not None) + (element.text or "")
        else:
            is_heading = element.tag[1:].isdigit()
            element.text = f"\n{mark * is_heading}{element.text or ''}"
            element.tail = f"\n{element.tail or ''}"
    yield page.text_content()


async def by_relevance(scope: Scope, passages: Array, queries: Sequence[str]) -> list[int]:
    """Give embedded passages' positions, from the one closest to any of the queries down."""
    cosines = passages @ (await embed_all(scope, queries)).T
    return [int(at) for at in np.argsort(-cosines.max(axis=1), kind="stable")]


def fitting(passages: Sequence[str], ranked: Sequence[int], size: int) -> list[int]:
    """Take as many from the top as fit in `size` bytes, and one at least, in their own order."""
    totals = itertools.accumulate(len(passages[at].encode()) + 1 for at in ranked)
    return sorted(ranked[: max(1, sum(total <= size for total in totals))])
