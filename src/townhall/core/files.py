"""Reading files."""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import chardet

from townhall.core.errors import InputError
from townhall.core.text import nearest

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
            others = [p.name for p in path.parent.glob("*.*") if p.is_file()]
            hint = nearest(path.name, others) if others else "Check the path."
            raise InputError(f"There is no file {path}. {hint}")
        if path.stat().st_size > megabytes << 20:
            raise InputError(f"{path} is over the limit of {megabytes} MB. Use a part of it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


class Decoded(NamedTuple):
    text: str
    """With `\\n` line ends."""
    encoding: str


def read_text(path: Path, megabytes: int) -> str:
    return read_decoded(path, megabytes).text


def read_decoded(path: Path, megabytes: int) -> Decoded:
    try:
        return decode(read_bytes(path, megabytes))
    except UnicodeError:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.") from None


def decode(data: bytes, encodings: Sequence[str] | None = _ENCODINGS) -> Decoded:
    """Turn bytes into text, or raise UnicodeError. With `encodings` None, any is considered."""
    found = chardet.detect(
        data, max_bytes=len(data) + 1, prefer_superset=True, include_encodings=encodings
    )
    # It names none for what starts like a binary format, as a header of `BMI` does.
    encoding = found["encoding"] or "utf-8"
    text = data.decode(encoding).removeprefix("\ufeff")
    return Decoded(text.replace("\r\n", "\n").replace("\r", "\n"), encoding)


def decoded(data: bytes, encodings: Sequence[str] | None = _ENCODINGS) -> str | None:
    """Give the text in some bytes, or None if they are not text."""
    try:
        return decode(data, encodings).text
    except UnicodeError:
        return None


def write_whole(file: Path, content: bytes) -> None:
    with replacing(file) as stream:
        stream.write(content)


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    """Replace a file in one step, so that it is never half written."""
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
    """Raise ValueError if it is an archive, as office files are, that unpacks to too much."""
    if zipfile.is_zipfile(data):
        unpacked = sum(item.file_size for item in zipfile.ZipFile(data).infolist())
        if unpacked > megabytes << 20:
            raise ValueError(f"it unpacks to more than the limit of {megabytes} MB")
    data.seek(0)


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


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


def folder_of(run: Path) -> Path:
    """A run may be named by its folder or by its journal."""
    return run.parent if run.name == "run.db" else run
