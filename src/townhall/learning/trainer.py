"""Train a LoRA adapter with `peft`. No other module of this package imports torch."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import peft
import safetensors
import safetensors.torch
import torch
import transformers

from townhall.core.model import LABELS
from townhall.learning.adapter import RANK, SCALE
from townhall.learning.examples import FormattedExample
from townhall.learning.packing import MOST_TOKENS, Pack, Tokens, pack_sequences
from townhall.models.embedded.threads import thread_count

_PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Trainer:
    """A base model with a LoRA adapter, which is loaded from `adapter` or else made new."""

    def __init__(self, checkpoint: Path, adapter: Path | None = None, seed: int = 0) -> None:
        torch.set_num_threads(thread_count())
        self.device = torch.accelerator.current_accelerator(True) or torch.device("cpu")
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
        base = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint, dtype=torch.bfloat16 if _has_fast_bfloat16(self.device) else torch.float32
        )
        if adapter:
            self._model = peft.PeftModel.from_pretrained(base, adapter, is_trainable=True)
        else:
            # Gradients stop at the lowest adapter, which makes a step a quarter cheaper.
            layers = base.config.num_hidden_layers
            config = peft.LoraConfig(
                task_type="CAUSAL_LM",
                r=RANK,
                lora_alpha=RANK * SCALE,
                target_modules=_PROJECTIONS,
                layers_to_transform=list(range(layers // 2, layers)),
            )
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                self._model = peft.get_peft_model(base, config)
        self._model.to(self.device).train()
        self._weights = {
            name: weight for name, weight in self._model.named_parameters() if weight.requires_grad
        }
        self._optimiser = torch.optim.AdamW(self._weights.values(), weight_decay=0)

    def step(self, examples: Sequence[FormattedExample], rate: float) -> tuple[float, int]:
        """Train on one batch. Return the mean loss per target token, and the tokens computed."""
        sequences = list(map(self._tokenise, examples))
        taught = sum(len(sequence.wanted) for sequence in sequences)
        total = 0.0
        computed = 0
        for pack in pack_sequences(sequences):
            is_long = len(pack.ids) > MOST_TOKENS
            if is_long:  # Its activations could fill the memory.
                self._model.activation_checkpointing_enable()
            loss = self._losses(pack).sum() / taught
            loss.backward()
            if is_long:
                self._model.activation_checkpointing_disable()
                self._model.disable_input_require_grads()
            total += loss.item()
            computed += len(pack.ids)
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        return total, computed

    def surprises(self, examples: Sequence[FormattedExample]) -> list[tuple[float, int]]:
        """Return the total loss on each reply, and its number of tokens."""
        sequences = list(map(self._tokenise, examples))
        totals = [0.0] * len(sequences)
        with torch.no_grad():
            for pack in pack_sequences(sequences):
                for (number, *_), loss in zip(pack.targets, self._losses(pack), strict=True):
                    totals[number] += loss.item()
        return [
            (total, len(sequence.wanted)) for total, sequence in zip(totals, sequences, strict=True)
        ]

    def probabilities(self, examples: Sequence[FormattedExample]) -> Iterator[list[float]]:
        """Yield the probabilities of each example's options, as the runtime's `choose` would."""
        for pack in pack_sequences(list(map(self._tokenise, examples))):
            with torch.no_grad():
                rows = self._log_probabilities(pack)
            for row, (_, _, wanted) in zip(rows, pack.targets, strict=True):
                yield row[list(wanted)].softmax(0).tolist()

    def save_adapter(self, folder: Path, base: str) -> None:
        """Save the adapter in peft's format. `base` is the base model's name on the hub."""
        self._model.peft_config["default"].base_model_name_or_path = base
        self._model.save_pretrained(folder, save_embedding_layers=False)
        (folder / "README.md").unlink()  # A blank form, which names a path on this machine.

    def save_state(self, file: Path, progress: Any) -> None:
        """Save the weights, the optimiser and `progress` atomically, to resume from."""
        tensors = dict(self._weights)
        for name, weight in self._weights.items():
            tensors |= {
                f"{name}/{key}": tensor for key, tensor in self._optimiser.state[weight].items()
            }
        draft = file.with_suffix(".part")
        safetensors.torch.save_file(tensors, draft, {"progress": json.dumps(progress)})
        draft.replace(file)

    def load_state(self, file: Path) -> Any:
        """Restore what `save_state` saved, and return its `progress`."""
        with safetensors.safe_open(file, "pt") as saved:
            state = self._optimiser.state_dict()
            for number, (name, weight) in enumerate(self._weights.items()):
                weight.data.copy_(saved.get_tensor(name))
                keys = "step", "exp_avg", "exp_avg_sq"
                state["state"][number] = {
                    key: saved.get_tensor(f"{name}/{key}").clone() for key in keys
                }
            self._optimiser.load_state_dict(state)
            return json.loads(saved.metadata()["progress"])

    def _tokenise(self, example: FormattedExample) -> Tokens:
        """Tokenise the prompt and the reply separately, as the runtime does."""
        chat = self._tokenizer.apply_chat_template(
            example.messages, tokenize=False, add_generation_prompt=True
        )
        prompt = self._encode(chat + example.lead)
        if example.shares:
            letters = (self._encode(f" {letter}")[0] for letter in LABELS)
            return Tokens(prompt, [dict(zip(letters, example.shares, strict=False))])
        reply = self._encode(example.reply + (example.stop or self._tokenizer.eos_token))
        return Tokens(prompt + reply[:-1], [{token: 1.0} for token in reply])

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _log_probabilities(self, pack: Pack) -> Any:
        """Return the log-probabilities of the next token at each of a pack's targets."""
        hidden = torch.from_numpy(~pack.mask()).to(self.device)
        mask = torch.zeros_like(hidden, dtype=self._model.dtype).masked_fill(hidden, -math.inf)
        logits = self._model(
            input_ids=torch.tensor([pack.ids], device=self.device),
            position_ids=torch.tensor([pack.positions], device=self.device),
            attention_mask=mask[None, None],
            logits_to_keep=torch.tensor([node for _, node, _ in pack.targets], device=self.device),
            use_cache=False,
        ).logits[0]
        return logits.float().log_softmax(-1)

    def _losses(self, pack: Pack) -> Any:
        """Return the KL divergence from the wanted distribution at each target."""
        cells = [
            (row, token, float(share))
            for row, (_, _, wanted) in enumerate(pack.targets)
            for token, share in wanted.items()
            if share
        ]
        rows, tokens, shares = (
            torch.tensor(column, device=self.device) for column in zip(*cells, strict=True)
        )
        parts = shares * (shares.log() - self._log_probabilities(pack)[rows, tokens])
        return torch.zeros(len(pack.targets), device=self.device).index_add(0, rows, parts)


def _has_fast_bfloat16(device: Any) -> bool:
    """Tell whether the hardware has bfloat16, which is twice as fast there but slow elsewhere."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
