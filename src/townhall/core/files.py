"""Reading files."""

import hashlib
import io
import zipfile
from pathlib import Path

import charset_normalizer

from townhall.core.errors import InputError
from townhall.core.text import nearest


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
    """Read text as Windows, macOS or Linux saved it, with `\\n` for every kind of line end."""
    matches = charset_normalizer.from_bytes(
        read_bytes(path, megabytes),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=10.0,  # Odd characters are the user's business.
        preemptive_behaviour=False,
    )
    # Its own ranking can put Windows-1252 above valid UTF-8, which is never right.
    match = max(matches, key=lambda m: "utf_8" in m.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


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
