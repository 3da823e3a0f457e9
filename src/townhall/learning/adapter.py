"""Merge a LoRA adapter into its base model, and write the file that the runtime loads."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from townhall.models.embedded.catalogue import Entry

RANK = 16
SCALE = 2
"""What an adapter's update is multiplied by: LoRA's alpha divided by its rank."""
WEIGHTS = "adapter_model.safetensors"


def merge(entry: Entry, checkpoint: Path, adapter: Path, target: Path) -> None:
    """Write the checkpoint with the adapter added to its weights, as the GGUF file `target`.

    The result has the size and speed of the untuned model. It appears only when it is complete.
    """
    from safetensors.numpy import load_file

    from townhall.models.embedded.convert import convert

    factors = load_file(adapter / WEIGHTS)

    def add_adapter(name: str, values: NDArray[np.float32]) -> NDArray[np.float32]:
        stem = f"base_model.model.{name.removesuffix('.weight')}"
        if (down := factors.get(f"{stem}.lora_A.weight")) is not None:
            values += SCALE * factors[f"{stem}.lora_B.weight"] @ down
        return values

    draft = target.with_suffix(".part")
    convert(
        checkpoint,
        draft,
        quantisation=entry.quantisation,
        pretokenizer=entry.pretokenizer,
        progress=lambda done, total: None,
        amend=add_adapter,
    )
    draft.replace(target)
