"""Read files within size limits, decode text, and replace files atomically."""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import chardet

from townhall.core.errors import InputError
from townhall.core.text import suggest_spelling

MOST_FILES = 5000
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "cp949", "gb18030", "big5"),
)
"""Unicode, and the code pages that Windows saves in. With rarer ones, short files are misread."""


def read_bytes(path: Path, megabytes: int) -> bytes:
    """Read a file, refusing one that is missing or larger than `megabytes`."""
    try:
        if not path.is_file():
            others = [other.name for other in path.parent.glob("*.*") if other.is_file()]
            hint = suggest_spelling(path.name, others) if others else "Check the path."
            raise InputError(f"There is no file {path}. {hint}")
        if path.stat().st_size > megabytes << 20:
            raise InputError(f"{path} is over the limit of {megabytes} MB. Use a part of it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


class Decoded(NamedTuple):
    """Text, and the encoding that it was read in."""

    text: str
    """Every line ends in `\\n`, whatever the file used."""
    encoding: str


def read_text(path: Path, megabytes: int) -> str:
    """Return the text of a file of at most `megabytes`, in whatever encoding it was saved."""
    return read_decoded(path, megabytes).text


def read_decoded(path: Path, megabytes: int) -> Decoded:
    """Read a file as `read_text` does, and return its encoding too."""
    try:
        return decode(read_bytes(path, megabytes))
    except UnicodeError:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.") from None


def decode(data: bytes, encodings: Sequence[str] | None = _ENCODINGS) -> Decoded:
    """Turn bytes into text, or raise UnicodeError. With `encodings` None, any is considered."""
    detection = chardet.detect(
        data, max_bytes=len(data) + 1, prefer_superset=True, include_encodings=encodings
    )
    # chardet names no encoding for text that starts like a binary format, such as `BMI`.
    encoding = detection["encoding"] or "utf-8"
    text = data.decode(encoding).removeprefix("\ufeff")
    return Decoded(text.replace("\r\n", "\n").replace("\r", "\n"), encoding)


def decoded(data: bytes, encodings: Sequence[str] | None = _ENCODINGS) -> str | None:
    """Return the text in some bytes, or None if they are not text."""
    try:
        return decode(data, encodings).text
    except UnicodeError:
        return None


def write_atomically(file: Path, content: bytes) -> None:
    """Write a file atomically, so that it is never left half written."""
    with open_atomically(file) as stream:
        stream.write(content)


@contextlib.contextmanager
def open_atomically(file: Path) -> Iterator[IO[bytes]]:
    """Yield a stream whose content replaces the file if the block ends without an error."""
    draft = file.with_name(f".{file.name}.part")
    draft.unlink(missing_ok=True)  # It could be a link.
    try:
        with draft.open("wb") as stream:
            yield stream
        draft.replace(file)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def check_unpacked(data: io.BytesIO, megabytes: int) -> None:
    """Raise ValueError if the data is a zip archive that unpacks to more than `megabytes`.

    Word and Excel files are such archives.
    """
    if zipfile.is_zipfile(data):
        unpacked = sum(item.file_size for item in zipfile.ZipFile(data).infolist())
        if unpacked > megabytes << 20:
            raise ValueError(f"it unpacks to more than the limit of {megabytes} MB")
    data.seek(0)


def sha256(path: Path) -> str:
    """Return the SHA-256 digest of a file's content, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def files_under(paths: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """Yield the name and path of each file among `paths`, searching folders recursively.

    A name is relative to the folder that was searched. Hidden files and the folders of runs are
    skipped, and a symbolic link inside a folder is refused.
    """
    visited = 0
    for path in paths:
        waiting = [path]
        while waiting:
            visited += 1
            if visited > MOST_FILES:
                raise InputError(f"{path} is over the limit of {MOST_FILES:,} files. Give a part.")
            file = waiting.pop()
            if file != path and file.is_symlink():  # It could lead out of where a study may read.
                raise InputError(f"{file} is a link. Put the file itself there, or name it apart.")
            if not file.is_dir():
                yield file.name if file == path else file.relative_to(path).as_posix(), file
            elif not (file / "run.db").exists() or file == path:
                children = (
                    child
                    for child in file.iterdir()
                    if not child.name.startswith((".", "~$", "__pyc"))
                )
                waiting += sorted(children, reverse=True)


def folder_of(run: Path) -> Path:
    """Return a run's folder, given either the folder or the `run.db` in it."""
    return run.parent if run.name == "run.db" else run
