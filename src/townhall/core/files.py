"""Reading files."""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import charset_normalizer

from townhall.core.errors import InputError
from townhall.core.text import nearest

MOST_FILES = 5000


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


def read_text(path: Path, megabytes: int) -> str:
    if (text := decoded(read_bytes(path, megabytes))) is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return text


def decoded(data: bytes) -> str | None:
    """Give text as Windows, macOS or Linux saved it, with `\\n` line ends. None if it is not."""
    matches = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=10.0,  # Odd characters are the user's business.
        preemptive_behaviour=False,
    )
    # Its own ranking can put Windows-1252 above valid UTF-8, which is never right.
    match = max(matches, key=lambda m: "utf_8" in m.could_be_from_charset, default=None)
    if match is None:
        return None
    return str(match).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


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
