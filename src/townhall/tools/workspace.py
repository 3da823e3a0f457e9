"""A task's files. The journal holds them as they were after every call that could change them.

The folder is only a copy, brought up to date before it is used. So a call that was cut short is
made again on the files as they were before it. The folder is cleared only if the journal has a
snapshot of exactly what it holds. Otherwise the user may have worked in it, and it is set aside.
"""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.files import MOST_FILES, decoded, sha256
from townhall.core.run_context import RunContext
from townhall.core.text import printable
from townhall.core.tool import ToolError
from townhall.core.written import set_aside

FOLDER, _MARK = "workspace", ".townhall"
MEGABYTES, _DEEPEST = 100, 40
LIMITS = f"{MEGABYTES} MB, {MOST_FILES:,} files or {_DEEPEST} levels of folders"
NOT_TEXT = "\ufffd"
"""Stands for the text of a file that is neither empty nor readable."""

Listing = dict[str, tuple[str | None, bool]]
"""Each path's blob, or None for a folder, and whether it is executable."""


class Workspace:
    def __init__(self, venue: RunContext, place: str, files: Mapping[str, bytes]) -> None:
        self._venue, self._place = venue, place
        self.folder = venue.folder.absolute() / FOLDER / place
        self.snapshot = self._kept(
            {name: (venue.add_blob(it), it.startswith(b"#!")) for name, it in files.items()}
        )
        """Names the state that the files are in, whatever the folder holds."""
        self._written = ""
        self._read: tuple[str, Listing] = "", {}

    def listing(self, snapshot: str = "") -> Listing:
        if (snapshot := snapshot or self.snapshot) != self._read[0]:
            self._read = snapshot, json.loads(self._venue.blob(snapshot))
        return self._read[1]

    def names(self) -> list[str]:
        return [name for name, (blob, _) in self.listing().items() if blob]

    def content(self, name: str) -> bytes:
        """Give a file as it is now, or nothing if there is none. It needs no folder."""
        blob, _ = self.listing().get(name, (None, False))
        return self._venue.blob(blob) if blob else b""

    def text(self, name: str) -> str:
        text = decoded(self.content(name))
        return NOT_TEXT if text is None else printable(text)

    def since(self, earlier: str) -> str:
        """Give a snapshot of only what has been written since that one."""
        old = self.listing(earlier)
        return self._kept({name: it for name, it in self.listing().items() if old.get(name) != it})

    def add(self, snapshot: str) -> None:
        self.snapshot = self._kept(self.listing() | self.listing(snapshot))

    def restore(self) -> None:
        if self._written == self.snapshot:
            return
        _claim(self._venue.folder / FOLDER)
        self._clear()
        self.folder.mkdir(parents=True)
        for name, (blob, executable) in self.listing().items():
            file = self.folder / name
            (file.parent if blob else file).mkdir(parents=True, exist_ok=True)
            if blob:
                file.write_bytes(self._venue.blob(blob))
                file.chmod(0o755 if executable else 0o644)
        parents = {it.as_posix() for name in self.listing() for it in Path(name).parents[:-1]}
        self._kept(dict.fromkeys(parents, (None, False)) | self.listing())  # For `_is_journaled`.
        self._written = self.snapshot

    def leave(self, *, keep: bool) -> None:
        """Bring the folder up to date for the user to look at, or clear it away."""
        if keep:
            self.restore()
        elif (self._venue.folder / FOLDER / _MARK).exists():
            self._clear()
            self._written = ""

    def save(self) -> None:
        """Take a snapshot, less links and special files, which could lead out of the folder."""
        self._written = ""
        if is_too_large(self.folder):
            remove(self.folder)
            self.restore()
            raise ToolError(f"The files passed the limit of {LIMITS}, so this call was undone.")
        listing: Listing = {}
        for file, about in list(entries(self.folder)):
            name, mode = file.relative_to(self.folder).as_posix(), about.st_mode
            if printable(name) != name or not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
                remove(file)
            elif stat.S_ISDIR(mode):
                file.chmod(0o755)
                listing[name] = None, False
            else:
                file.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
                listing[name] = self._venue.add_blob(file.read_bytes()), bool(mode & stat.S_IXUSR)
        self._written = self.snapshot = self._kept(listing)

    def _kept(self, listing: Listing) -> str:
        return self._venue.add_blob(_encode(listing))

    def _clear(self) -> None:
        if not os.path.lexists(self.folder):
            return
        if self._is_journaled():
            remove(self.folder)
        else:
            set_aside(self._venue.folder, f"{FOLDER}/{self._place}")

    def _is_journaled(self) -> bool:
        """Tell whether the folder is exactly as it was at some snapshot."""
        if self.folder.is_symlink() or not self.folder.is_dir() or is_too_large(self.folder):
            return False
        listing: Listing = {}
        try:
            for file, about in entries(self.folder):
                name = file.relative_to(self.folder).as_posix()
                if stat.S_ISDIR(about.st_mode):
                    listing[name] = None, False
                elif stat.S_ISREG(about.st_mode):
                    listing[name] = sha256(file), bool(about.st_mode & stat.S_IXUSR)
                else:
                    return False
            if listing:
                self._venue.blob(hashlib.sha256(_encode(listing)).hexdigest())
        except (InputError, OSError):
            return False
        return True


def _encode(listing: Listing) -> bytes:
    return json.dumps(listing, sort_keys=True).encode()


def _claim(folder: Path) -> None:
    """Make sure that a folder is ours, before anything in it is replaced."""
    if not (mark := folder / _MARK).exists():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} was not made by Townhall. Move it, or use another --out.")
        folder.mkdir(exist_ok=True)
        mark.touch()


def entries(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Walk a folder, following no link. Folders that were made unreadable are opened."""
    waiting = [folder]
    while waiting:
        inner = waiting.pop()
        if not os.access(inner, os.R_OK | os.W_OK | os.X_OK):
            inner.chmod(0o755)
        for file in inner.iterdir():
            yield file, (about := file.lstat())
            if stat.S_ISDIR(about.st_mode):
                waiting.append(file)


def is_too_large(folder: Path) -> bool:
    size = 0
    for number, (file, about) in enumerate(entries(folder), 1):
        size += about.st_size * stat.S_ISREG(about.st_mode)
        too_deep = len(file.parts) - len(folder.parts) > _DEEPEST or len(bytes(file)) > 3000
        if too_deep or number > MOST_FILES or size > MEGABYTES << 20:
            return True
    return False


def remove(path: Path) -> None:
    """Delete what code may have left: any depth of folders, with any permissions."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o755)
    while inner := [it for it in path.iterdir() if it.is_dir() and not it.is_symlink()]:
        for folder in inner:  # Moved up a level at a time, since a path has a longest length.
            folder.chmod(0o755)
            for child in folder.iterdir():
                if child.is_dir() and not child.is_symlink():
                    child.chmod(0o755)
                    child.rename(path / os.urandom(8).hex())
            shutil.rmtree(folder)
    shutil.rmtree(path)
