"""Download files from the model hub, going on from where an interrupted download stopped.

`huggingface_hub` finds the files and handles tokens, mirrors and retries. Its own download
starts again from nothing in a new process, which is too dear for gigabytes, so the partial
file is kept here.
"""

import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import httpx2
import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    http_backoff,
    http_stream_backoff,
    validate_repo_id,
)
from rich import filesize

from townhall.core.console import Bar, Console
from townhall.core.errors import InputError
from townhall.core.files import sha256
from townhall.core.text import one_line

# Otherwise it tells the hub what is installed here and which program is calling.
constants.HF_HUB_DISABLE_TELEMETRY = True

console = Console(stderr=True)
_MB = 1_000_000
_TRIES_WITHOUT_PROGRESS = 3


class NotOnHub(InputError):
    """The hub answered, and does not have the file or will not give it."""


@dataclass(frozen=True)
class _HubFile:
    name: str
    url: str
    size: int
    etag: str


def list_files(repo: str) -> list[str]:
    """Return the names of the files in a repository."""
    with _explain_errors(repo):
        validate_repo_id(repo)
        url = f"{constants.ENDPOINT}/api/models/{repo}"  # `model_info` would try it only once.
        response = http_backoff(
            "GET", url, headers=build_hf_headers(), timeout=60, retry_on_exceptions=()
        )
        hf.hf_raise_for_status(response)
        return [file["rfilename"] for file in response.json().get("siblings") or ()]


def download(repo: str, names: Sequence[str], folder: Path, revision: str | None = None) -> None:
    """Put the files into `folder` under their last names. Each appears only when it is whole."""
    with _explain_errors(repo):
        files = [_locate(repo, name, revision) for name in names]
        files = [file for file in files if not (folder / file.name).exists()]
        if not files:
            return
        total = sum(file.size for file in files)
        done = sum(_size(_partial_path(folder, file)) for file in files)
        if shutil.disk_usage(folder).free < total - done:
            raise InputError(
                f"{repo} needs {filesize.decimal(total - done)} free in {folder}. Make room, or "
                "set TOWNHALL_CACHE to a folder on another disk."
            )
        resumed = f", {filesize.decimal(done)} of it here already" if done else ""
        console.print(f"Downloading {repo}, once: {filesize.decimal(total)}{resumed}.")
        with Bar(console, round(total / _MB), "MB").shown() as bar:
            bar.skip(done / _MB)
            for file in files:
                for grown in _fetch(file, folder):
                    bar.advance(grown / _MB)


def _locate(repo: str, name: str, revision: str | None) -> _HubFile:
    url = hf.hf_hub_url(repo, name, revision=revision)
    try:
        metadata = hf.get_hf_file_metadata(url)
    except (httpx2.ConnectError, httpx2.ConnectTimeout):
        raise  # With no network, say so at once.
    except httpx2.HTTPError:
        metadata = hf.get_hf_file_metadata(url, retry_on_errors=True)
    if metadata.size is None or metadata.etag is None:
        raise NotOnHub(f"The model hub gave no size for {name} in {repo}.")
    return _HubFile(PurePosixPath(name).name, url, metadata.size, re.sub(r"\W", "", metadata.etag))


def _partial_path(folder: Path, file: _HubFile) -> Path:
    """Return where a download grows. The name has the version, so versions are never mixed."""
    return folder / f"{file.name}.{file.etag[:16]}.part"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch(file: _HubFile, folder: Path) -> Iterator[int]:
    """Download one file, yielding the bytes by which it grows."""
    partial, stalls = _partial_path(folder, file), 0
    while (size_so_far := _size(partial)) < file.size:
        try:
            yield from _append(file, partial, size_so_far)
        except httpx2.TransportError:
            time.sleep(stalls)
        stalls = 0 if _size(partial) > size_so_far else stalls + 1
        if stalls == _TRIES_WITHOUT_PROGRESS:
            raise httpx2.ReadError("the download keeps breaking off")
    # The hub names a large file by its SHA-256.
    if _size(partial) != file.size or (len(file.etag) == 64 and sha256(partial) != file.etag):
        partial.unlink()
        raise InputError(f"{file.name} arrived damaged and was deleted. Run the command again.")
    partial.replace(folder / file.name)


def _append(file: _HubFile, partial: Path, size_so_far: int) -> Iterator[int]:
    headers = {
        **build_hf_headers(),
        "Accept-Encoding": "identity",
        "Range": f"bytes={size_so_far}-",
    }
    # A broken connection is left to `_fetch`, which asks for the rest alone.
    with http_stream_backoff(
        "GET", file.url, headers=headers, timeout=60, retry_on_exceptions=()
    ) as response:
        hf.hf_raise_for_status(response)
        # Anything but 206 means that the server ignored the range and starts at the top.
        with partial.open("ab" if response.status_code == 206 else "wb") as stream:
            yield stream.tell() - size_so_far
            for chunk in response.iter_bytes():
                yield stream.write(chunk)


@contextmanager
def _explain_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise InputError(f"{repo} cannot name a repository. {one_line(str(error))}") from None
    except (HfHubHTTPError, httpx2.HTTPError, OfflineModeIsEnabled) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise NotOnHub(
                f"The model hub does not offer {repo} or a file of it "
                f"({error.response.status_code}). Check the name; a gated model needs HF_TOKEN."
            ) from None
        raise InputError(
            f"Could not download {repo} from the model hub ({one_line(str(error))[:200]}). Check "
            "the connection and run the command again: it goes on from where it stopped."
        ) from None
