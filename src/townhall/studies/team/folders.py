"""The files and folders that a team is given: for its workspace, or to answer from."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.files import read_bytes
from townhall.core.text import count, one_line
from townhall.memory.library import Library, Passage, cut
from townhall.studies.documents import read_pages
from townhall.tools.workspace import MEGABYTES, MOST_FILES

MOST_PASSAGES = 50_000
_DOCUMENTS = (".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".pdf", ".docx")


def files_under(paths: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """Give each file with its name inside the folder that was given. Hidden ones are left out."""
    number = 0
    for path in paths:
        waiting = [path]
        while waiting:
            if (number := number + 1) > MOST_FILES:
                raise InputError(f"{path} is over the limit of {MOST_FILES:,} files. Give a part.")
            file = waiting.pop()
            if file != path and file.is_symlink():  # It could lead out of where a study may read.
                raise InputError(f"{file} is a link. Put the file itself there, or name it apart.")
            if not file.is_dir():
                yield file.name if file == path else file.relative_to(path).as_posix(), file
            elif not (file / "run.db").exists() or file == path:
                inner = (
                    it for it in file.iterdir() if not it.name.startswith((".", "~$", "__pyc"))
                )
                waiting += sorted(inner, reverse=True)


def starting_files(paths: Sequence[Path]) -> dict[str, bytes]:
    files, size = dict[str, bytes](), 0
    for name, file in files_under(list(dict.fromkeys(paths))):
        content = read_bytes(file, MEGABYTES)
        if files.setdefault(name, content) != content:
            raise InputError(f"Two of the workspace's files are named {name}. Rename one.")
        if (size := size + len(content)) > MEGABYTES << 20:
            raise InputError(f"With {file}, the workspace passes {MEGABYTES} MB. Give fewer files.")
    return files


def read_library(paths: Sequence[Path], notes: list[str]) -> Library:
    """Read documents. In a folder, one that cannot be read is noted and the rest are used."""
    passages, others = list[Passage](), list[str]()
    for name, file in files_under(paths):
        if file not in paths and file.suffix.lower() not in _DOCUMENTS:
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
                f"With {file}, the documents pass {MOST_PASSAGES:,} passages. Give fewer."
            )
    if others:
        shown = ", ".join(others[:5]) + ", ..." * (len(others) > 5)
        notes.append(f"Left out {count(len(others), 'file')} of other kinds: {shown}.")
    if not passages:
        where = ", ".join(map(str, paths))
        raise InputError(f"{where} has no text, Markdown, HTML, PDF or Word file that can be read.")
    return Library(passages)
