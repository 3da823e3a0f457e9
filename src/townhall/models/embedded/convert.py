"""Convert a Llama or Granite checkpoint from safetensors to GGUF, with numpy alone.

Tensors are read, quantised and written one at a time, so memory stays near the size of the
largest tensor rather than that of the model.
"""

import json
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "granite": gguf.MODEL_ARCH.GRANITE}


@dataclass(frozen=True)
class _Tensor:
    name: str
    shape: tuple[int, ...]
    file: Path
    offset: int

    def read(self) -> NDArray[np.float32]:
        halves = np.fromfile(self.file, "<u2", count=int(np.prod(self.shape)), offset=self.offset)
        # bfloat16 is the upper half of a float32.
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(self.shape)


def convert(
    source: Path,
    target: Path,
    *,
    quantisation: str,
    pretokenizer: str,
    progress: Callable[[int, int], None],
    amend: Callable[[str, NDArray[np.float32]], NDArray[np.float32]] = lambda name, values: values,
) -> None:
    """Write the checkpoint in folder `source` to the GGUF file `target`.

    Each tensor passes through `amend` before it is quantised.
    """
    config = _read_json(source / "config.json")
    architecture = _ARCHITECTURES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _add_shape(writer, config)
    _add_tokenizer(writer, source, config, pretokenizer)

    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    tensors = [(tensor, _storage_type(tensor, quantisation)) for tensor in _list_tensors(source)]
    for tensor, kind in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight",))
        if name is None:
            raise ValueError(f"tensor {tensor.name} has no place in a {architecture.name} model")
        shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
        writer.add_tensor_info(name, shape, np.dtype(np.uint8), int(np.prod(shape)), kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for done, (tensor, kind) in enumerate(tensors, 1):
        values = amend(tensor.name, tensor.read())
        if tensor.name.endswith("q_proj.weight"):
            values = _interleave(values, config["num_attention_heads"])
        elif tensor.name.endswith("k_proj.weight"):
            values = _interleave(values, config["num_key_value_heads"])
        writer.write_tensor_data(gguf.quantize(values, kind))
        progress(done, len(tensors))
    writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _list_tensors(source: Path) -> Iterator[_Tensor]:
    for file in sorted(source.glob("*.safetensors")):
        with file.open("rb") as stream:
            (length,) = struct.unpack("<Q", stream.read(8))
            header = json.loads(stream.read(length))
        header.pop("__metadata__", None)
        for name, entry in sorted(header.items()):
            if entry["dtype"] != "BF16":
                raise ValueError(f"tensor {name} is {entry['dtype']}, not BF16")
            yield _Tensor(name, tuple(entry["shape"]), file, 8 + length + entry["data_offsets"][0])


def _storage_type(tensor: _Tensor, quantisation: str) -> gguf.GGMLQuantizationType:
    """Keep norms exact and embeddings at 8 bits: both are small and sensitive."""
    if len(tensor.shape) == 1:
        return gguf.GGMLQuantizationType.F32
    if "embed_tokens" in tensor.name or "lm_head" in tensor.name:
        return gguf.GGMLQuantizationType.Q8_0
    return gguf.GGMLQuantizationType[quantisation]


def _interleave(rows: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder each head's rows: transformers rotates its two halves, llama.cpp adjacent pairs."""
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], pretokenizer: str
) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = (
            gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        )
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pretokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(source / "tokenizer_config.json")["chat_template"])
