"""Small models from the hub, each trained for one job. They run on this machine."""

import functools
import os
import threading
import wave
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from townhall.core.data import Line
from townhall.core.errors import CallFailed
from townhall.core.extras import require
from townhall.core.inputs import need_grant
from townhall.core.text import shortened
from townhall.core.tool import Tool, ToolError
from townhall.tools.files import existing, read_file
from townhall.tools.functions import from_function
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import Kit

Job = Literal["sentiment", "entities", "summarise", "classify_image", "transcribe"]
_MODELS: dict[Job, str] = {
    "sentiment": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "entities": "dslim/bert-base-NER",
    "summarise": "facebook/bart-large-cnn",
    "classify_image": "microsoft/resnet-50",
    "transcribe": "openai/whisper-base",
}
_SORTS = {"PER": "person", "ORG": "organisation", "LOC": "place", "MISC": "other"}
_RATE, _MOST_MINUTES, _MOST_CHARACTERS = 16_000, 30, 100_000
_ONE_AT_A_TIME = threading.Lock()


class Experts(Kit):
    models: dict[Job, Line] = Field(default_factory=dict)
    """Other models of the hub for some of the jobs."""
    kinds: ClassVar[set[str]] = {"workspace"}

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        for name in self.models.values():
            need_grant(info, f"model:{name}", f"the study would use the model {name}")
        return self

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        require("`experts`", "torch", "transformers")
        # The first call may have to download its model.
        return [
            replace(from_function(getattr(self, job), "workspace"), version=name, timeout=None)
            for job, name in (_MODELS | self.models).items()
        ]

    def sentiment(self, workspace: Path, text: str) -> str:
        """Tell whether a text, or a text file, is positive or negative."""
        (it,) = self._run(
            "sentiment", "text-classification", _text(workspace, text), truncation=True
        )
        return f"{it['label'].lower()} ({it['score']:.0%})"

    def entities(self, workspace: Path, text: str) -> str:
        """Find the people, organisations and places in a text, or a text file."""
        text = _text(workspace, text)
        found = self._run("entities", "ner", text, aggregation_strategy="first", stride=64)
        sorts = {text[it["start"] : it["end"]]: it["entity_group"] for it in found}
        named = (f"{name} ({_SORTS.get(sort, sort)})" for name, sort in sorts.items())
        return ", ".join(named) or "There are none."

    def summarise(self, workspace: Path, text: str) -> str:
        """Sum up a long text, or a text file, in a few sentences."""
        with _ONE_AT_A_TIME:
            tokenizer, model = _loaded("", (_MODELS | self.models)["summarise"])
            most = min(tokenizer.model_max_length, 1024)
            whole = _text(workspace, text)
            tokens = tokenizer(whole, truncation=True, max_length=most, return_tensors="pt")
            made = model.generate(**tokens, min_length=10, max_length=100, num_beams=2)
        is_cut = tokens["input_ids"].shape[1] == most
        summary: str = tokenizer.decode(made[0], skip_special_tokens=True)
        return f"{summary} (This covers only the start of the text.)" if is_cut else summary

    def classify_image(self, workspace: Path, path: str) -> str:
        """Tell what a picture file shows."""
        from PIL import Image

        picture = Image.open(existing(workspace, path)).convert("RGB")
        found = self._run("classify_image", "image-classification", picture, top_k=3)
        return "; ".join(f"{it['label']} ({it['score']:.0%})" for it in found)

    def transcribe(self, workspace: Path, path: str) -> str:
        """Write out the speech in a WAV file."""
        sound = _sound(existing(workspace, path))
        heard = self._run(
            "transcribe", "automatic-speech-recognition", sound, return_timestamps=True
        )
        return str(heard["text"]).strip()

    def _run(self, job: Job, task: str, given: Any, **settings: Any) -> Any:
        with _ONE_AT_A_TIME:
            return _loaded(task, (_MODELS | self.models)[job])(given, **settings)


@functools.cache
def _loaded(task: str, name: str) -> Any:
    """Give a pipeline, or with no task the parts of a model that rewrites text."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safe = {"use_safetensors": True}  # Other weights are pickles, which can run code.
    try:
        if task:
            return transformers.pipeline(task, name, model_kwargs=safe, trust_remote_code=False)
        return (
            transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False),
            transformers.AutoModelForSeq2SeqLM.from_pretrained(
                name, trust_remote_code=False, **safe
            ),
        )
    except (OSError, ValueError) as error:
        raise CallFailed(f"Cannot load {name}: {shortened(str(error), 200)}") from None


def _text(workspace: Path, given: str) -> str:
    is_name = len(given) < 200 and given.strip().endswith((".txt", ".md"))
    text = read_file(workspace, given.strip()) if is_name else given
    if not 0 < len(text.strip()) <= _MOST_CHARACTERS:
        raise ToolError(f"Give from 1 to {_MOST_CHARACTERS:,} characters.")
    return text


def _sound(file: Path) -> Any:
    try:
        with wave.open(str(file)) as sound:
            channels, width, rate, frames, *_ = sound.getparams()
            if width != 2 or frames > 60 * _MOST_MINUTES * rate:
                raise wave.Error
            samples = np.frombuffer(sound.readframes(frames), "<i2").reshape(-1, channels)
    except (wave.Error, EOFError):
        raise ToolError(f"Give a 16-bit WAV file of up to {_MOST_MINUTES} minutes.") from None
    times = np.arange(0, len(samples), rate / _RATE)
    return np.interp(times, np.arange(len(samples)), samples.mean(1) / 32768).astype(np.float32)
