"""The models kept on this machine: one folder each, under the user's cache."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import filelock
import platformdirs

from townhall.core.errors import InputError
from townhall.core.files import sha256
from townhall.core.text import digest, suggest_spelling
from townhall.models.embedded.catalogue import (
    CATALOGUE,
    EMBEDDER,
    HUB_NAME,
    ORIGINAL,
)

_MANIFEST = "model.json"
"""Written last, so that a folder which has it holds a whole model."""


@dataclass(frozen=True)
class Stored:
    """A model's file on this machine, with its hash."""

    file: Path
    sha256: str


def cache_folder() -> Path:
    """Return the folder in which models are kept."""
    return Path(os.environ.get("TOWNHALL_CACHE") or platformdirs.user_cache_path("townhall"))


def _folder(name: str) -> Path:
    if name not in (*CATALOGUE, EMBEDDER) and not HUB_NAME.fullmatch(name):
        hint = "Write hf:OWNER/REPO or hf:OWNER/REPO:FILE.gguf."
        hint = hint if name.startswith("hf:") else suggest_spelling(name, [*CATALOGUE, EMBEDDER])
        raise InputError(f"There is no embedded model {name!r}. {hint}")
    return cache_folder() / "models" / quote(name, safe="")


def sizes() -> dict[str, int]:
    """Return the bytes that each model takes here, whole or partly downloaded."""
    return {
        unquote(folder.name): sum(
            file.stat().st_size for file in folder.rglob("*") if file.is_file()
        )
        for folder in sorted(cache_folder().glob("models/*/"))
    }


def find(name: str) -> Stored | None:
    """Return a model if all of it is on this machine, or else None."""
    manifest = _folder(name) / _MANIFEST
    if not manifest.exists():
        return None
    entry = json.loads(manifest.read_bytes())
    file = manifest.with_name(entry["file"])
    return Stored(file, entry["sha256"]) if file.exists() else None


def fetch(name: str) -> Stored:
    """Return a model, downloading it first if it is not on this machine."""
    if stored := find(name):
        return stored
    from townhall.models.embedded.sources import obtain  # Slow to import.

    with _lock_folder(name) as folder:
        if stored := find(name):  # Another process fetched it while we waited.
            return stored
        file = obtain(name, folder)
        stored = Stored(file, sha256(file))
        draft = folder / f"{_MANIFEST}.part"
        draft.write_text(json.dumps({"file": file.name, "sha256": stored.sha256}), "utf-8")
        draft.replace(folder / _MANIFEST)
        shutil.rmtree(folder / "checkpoint", ignore_errors=True)
        return stored


def fetch_checkpoint(name: str) -> Path:
    """Return the folder of a model's original weights, for tuning. Download them if need be."""
    from townhall.models.embedded.sources import obtain_checkpoint

    with _lock_folder(name) as folder:
        return obtain_checkpoint(CATALOGUE[name], folder / ORIGINAL)


def remove(name: str) -> None:
    """Delete a model from this machine."""
    if not _folder(name).exists():
        raise InputError(f"{name} is not on this machine. `townhall models` lists what is.")
    with _lock_folder(name) as folder:
        shutil.rmtree(folder)


def own_file(path: Path) -> Stored:
    """Identify a user's GGUF file, hashing it only when it has changed."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Check the path given to --model.")
    with path.open("rb") as stream:
        if stream.read(4) != b"GGUF":
            raise InputError(f"{path} is not a GGUF file. Download the model in that format.")
    stat = path.stat()
    version = digest(str(path.resolve()), stat.st_size, stat.st_mtime_ns).hex()
    note = cache_folder() / "digests" / version
    if not note.exists() or note.stat().st_size != 64:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(sha256(path), "ascii")
    return Stored(path, note.read_text("ascii"))


@contextlib.contextmanager
def _lock_folder(name: str) -> Iterator[Path]:
    folder = _folder(name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.with_name(f"{folder.name}.lock")):
            yield folder
    except OSError as error:
        raise InputError(
            f"Cannot store {name} in {folder}: {error.strerror or error}. Make room, or set "
            "TOWNHALL_CACHE to another folder."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()  # Only if nothing at all was fetched.
