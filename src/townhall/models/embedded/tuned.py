"""The folder of a tuned model, as `townhall learn` writes it and `--model` reads it."""

import os
from pathlib import Path

from pydantic import BaseModel, ValidationError

from townhall.core.errors import InputError
from townhall.core.files import read_bytes

WEIGHTS, MANIFEST = "model.gguf", "model.json"
_FORMAT = 1


class Manifest(BaseModel):
    """The contents of a tuned model's `model.json`."""

    format: int = _FORMAT
    name: str
    """The model's name. It is not the folder's, so moving the folder costs no new calls."""
    base: str
    """The catalogue's name of the model that was tuned."""
    adapter: str
    """The digest of the adapter that is merged into the weights."""


def is_folder(spec: str) -> bool:
    """Return whether a model's name is the path of a tuned model's folder."""
    # Unlike those of `Path`, these two raise nothing, whatever the text.
    return os.path.isfile(os.path.expanduser(f"{spec}/{MANIFEST}"))  # noqa: PTH111, PTH113


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest in a tuned model's folder."""
    file = folder / MANIFEST
    try:
        manifest = Manifest.model_validate_json(read_bytes(file, 1))
    except ValidationError:
        raise InputError(
            f"{file} is not as `townhall learn` wrote it. Delete it and run that command again, "
            "or give --model the .gguf file."
        ) from None
    if manifest.format > _FORMAT:
        raise InputError(f"{file} was written by a newer Townhall. Upgrade Townhall to use it.")
    return manifest
