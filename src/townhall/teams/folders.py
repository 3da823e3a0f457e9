"""The files and folders that a team is given: for its workspace, or to answer from."""

import re
from collections.abc import Sequence
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.files import files_under, read_bytes
from townhall.core.text import count, one_line
from townhall.memory.documents import DOCUMENTS, read_pages
from townhall.memory.library import Passage, PassageIndex, cut
from townhall.tools.workspace import MEGABYTES

MOST_PASSAGES = 50_000


def starting_files(paths: Sequence[Path]) -> dict[str, bytes]:
    """Read the files that a workspace starts with, by their names in it."""
    files, size = dict[str, bytes](), 0
    for name, file in files_under(list(dict.fromkeys(paths))):
        content = read_bytes(file, MEGABYTES)
        if files.setdefault(name, content) != content:
            raise InputError(f"Two of the workspace's files are named {name}. Rename one.")
        if (size := size + len(content)) > MEGABYTES << 20:
            raise InputError(
                f"With {file}, the workspace exceeds {MEGABYTES} MB. Give fewer files."
            )
    return files


def read_library(paths: Sequence[Path], notes: list[str]) -> PassageIndex:
    """Read documents. In a folder, one that cannot be read is noted and the rest are used."""
    passages, others = list[Passage](), list[str]()
    for name, file in files_under(paths):
        if file not in paths and file.suffix.lower() not in DOCUMENTS:
            others.append(name)
            continue
        try:
            pages = read_pages(file, headings=True)
        except InputError as error:
            if file in paths:
                raise
            notes.append(f"Left out: {error}")
            continue
        name, title = one_line(name), one_line(re.sub(r"[_-]+", " ", file.stem))
        for number, lines in enumerate(pages, 1):
            passages += cut(f"{name}, page {number}" if len(pages) > 1 else name, title, lines)
        if len(passages) > MOST_PASSAGES:
            raise InputError(
                f"With {file}, the documents exceed {MOST_PASSAGES:,} passages. Give fewer."
            )
    if others:
        shown = ", ".join([*others[:5], "..."] if len(others) > 5 else others)
        notes.append(f"Left out {count(len(others), 'file')} of other kinds: {shown}.")
    if not passages:
        where = ", ".join(map(str, paths))
        raise InputError(f"{where} has no text, Markdown, HTML, PDF or Word file that can be read.")
    return PassageIndex(passages)
