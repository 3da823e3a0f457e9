"""The runs under a folder. A request names one by its key, and never by a path."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, cast

from townhall.api.settings import folder_name
from townhall.core.text import digest
from townhall.engine.reports import report_for
from townhall.journal import inbox, read_revision
from townhall.journal import progress as pulse
from townhall.journal.reader import EventReader
from townhall.journal.schema import FILE
from townhall.reporting.report import Report
from townhall.reporting.view import NotFound
from townhall.tools.workspace import FOLDER as WORKSPACE

T = TypeVar("T")

INTERVIEWS, RATINGS = "interviews", "ratings.jsonl"
_OPENED = FILE, pulse.FILE, pulse.LOCK, inbox.FOLDER, INTERVIEWS, RATINGS, WORKSPACE
_DEEPEST, _MOST_FOLDERS = 3, 10_000
_REPORTS_KEPT = 4


@dataclass(frozen=True)
class Shown:
    """One revision of a run: that with the `number`, or whichever is the latest."""

    key: str
    name: str
    folder: Path
    number: int | None = None
    _known: dict[object, tuple[str, object]] = field(default_factory=dict, compare=False)
    _reading: threading.Lock = field(default_factory=threading.Lock, compare=False)

    def tape(self) -> contextlib.AbstractContextManager[EventReader]:
        return EventReader.open(self.folder, self.number)

    def stamp(self) -> str:
        """Give a text that changes when the journal does. A reader makes an empty log."""
        marks = []
        for name in FILE, f"{FILE}-wal":
            with contextlib.suppress(OSError):
                if (it := (self.folder / name).stat()).st_size:
                    marks.append((it.st_size, it.st_mtime_ns))
        return digest(marks).hex()[:12]

    def kept(self, what: object, find: Callable[[], T]) -> T:
        """Find something out once for each state of the journal."""
        if self._known.get(what, ("",))[0] != (stamp := self.stamp()):
            self._known[what] = stamp, find()
        return cast(T, self._known[what][1])

    def read(self, find: Callable[[EventReader], T]) -> T:
        """Do as `kept` does. The tape is opened after the stamp is taken, so it is never older."""

        def opened() -> T:
            with self.tape() as tape:
                return find(tape)

        return self.kept(find, opened)

    def report(self) -> Report:
        """This reads every event, which the transcript and the status never do."""
        with self._reading:
            return _report(self.folder, self.number, self.stamp())


@functools.lru_cache(_REPORTS_KEPT)
def _report(folder: Path, number: int | None, stamp: str) -> Report:
    return report_for(read_revision(folder, number))


class Library:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._shown: dict[str, Shown] = {}

    def runs(self) -> list[Shown]:
        return [self.add(it) for it in self._folders()]

    def add(self, folder: Path) -> Shown:
        name = folder.relative_to(self.root).as_posix()
        label = os.fsencode(self.root.name if name == "." else name).decode(errors="replace")
        plain = folder_name(label).encode("ascii", "ignore").decode().strip("-") or "run"
        key = f"{plain}-{digest(name).hex()[:6]}"
        return self._shown.setdefault(key, Shown(key, label, folder))

    def find(self, key: str) -> Shown:
        """`KEY~2` is that run's second revision."""
        plain, _, number = key.partition("~")
        if plain not in self._shown:
            self.runs()
        run = self._shown.get(plain)
        if not (run and _is_plain(run.folder) and (not number or _is_small(number))):
            raise NotFound("There is no such run in this folder.")
        own = Shown(key, run.name, run.folder, int(number)) if number else run
        return self._shown.setdefault(key, own)

    def new_folder(self, title: str) -> Path:
        name, number = folder_name(title) or "study", 1
        while True:
            folder = self.root / (name if number == 1 else f"{name}-{number}")
            with contextlib.suppress(FileExistsError):
                if folder.name not in (*_OPENED, "training", "adapter"):
                    folder.mkdir(parents=True)
                    return folder
            number += 1

    def _folders(self) -> Iterator[Path]:
        for _, (name, inner, files) in zip(range(_MOST_FOLDERS), os.walk(self.root), strict=False):
            folder = Path(name)
            is_deep = len(folder.relative_to(self.root).parts) >= _DEEPEST
            own = _OPENED if FILE in files else ()
            inner[:] = sorted(it for it in inner if not (is_deep or it[0] == "." or it in own))
            if FILE in files and _is_plain(folder):
                yield folder


def _is_plain(folder: Path) -> bool:
    """A link could lead out of the folder that was given."""
    return folder.resolve() == folder and not any((folder / it).is_symlink() for it in _OPENED)


def _is_small(number: str) -> bool:
    return number.isascii() and number.isdigit() and len(number) < 7
