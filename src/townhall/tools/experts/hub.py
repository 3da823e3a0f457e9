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
    """The `experts` tools: small models for sentiment, names, summaries, pictures and speech."""

    models: dict[Job, Line] = Field(default_factory=dict)
    """Other Hugging Face models to use for some of the jobs, by the job's name."""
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
        (verdict,) = self._run(
            "sentiment", "text-classification", _read_text(workspace, text), truncation=True
        )
        return f"{verdict['label'].lower()} ({verdict['score']:.0%})"

    def entities(self, workspace: Path, text: str) -> str:
        """Find the people, organisations and places in a text, or a text file."""
        text = _read_text(workspace, text)
        entities = self._run("entities", "ner", text, aggregation_strategy="first", stride=64)
        sorts = {
            text[entity["start"] : entity["end"]]: entity["entity_group"] for entity in entities
        }
        named = (f"{name} ({_SORTS.get(sort, sort)})" for name, sort in sorts.items())
        return ", ".join(named) or "There are none."

    def summarise(self, workspace: Path, text: str) -> str:
        """Sum up a long text, or a text file, in a few sentences."""
        with _ONE_AT_A_TIME:
            tokenizer, model = _load_model("", (_MODELS | self.models)["summarise"])
            most = min(tokenizer.model_max_length, 1024)
            whole = _read_text(workspace, text)
            tokens = tokenizer(whole, truncation=True, max_length=most, return_tensors="pt")
            made = model.generate(**tokens, min_length=10, max_length=100, num_beams=2)
        is_cut = tokens["input_ids"].shape[1] == most
        summary: str = tokenizer.decode(made[0], skip_special_tokens=True)
        return f"{summary} (This covers only the start of the text.)" if is_cut else summary

    def classify_image(self, workspace: Path, path: str) -> str:
        """Tell what a picture file shows."""
        from PIL import Image

        picture = Image.open(existing(workspace, path)).convert("RGB")
        guesses = self._run("classify_image", "image-classification", picture, top_k=3)
        return "; ".join(f"{guess['label']} ({guess['score']:.0%})" for guess in guesses)

    def transcribe(self, workspace: Path, path: str) -> str:
        """Write out the speech in a WAV file."""
        sound = _read_sound(existing(workspace, path))
        heard = self._run(
            "transcribe", "automatic-speech-recognition", sound, return_timestamps=True
        )
        return str(heard["text"]).strip()

    def _run(self, job: Job, task: str, data: Any, **settings: Any) -> Any:
        with _ONE_AT_A_TIME:
            return _load_model(task, (_MODELS | self.models)[job])(data, **settings)


@functools.cache
def _load_model(task: str, name: str) -> Any:
    """Return a pipeline for a task, or with no task a tokenizer and a model that rewrites text."""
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


def _read_text(workspace: Path, text_or_name: str) -> str:
    is_name = len(text_or_name) < 200 and text_or_name.strip().endswith((".txt", ".md"))
    text = read_file(workspace, text_or_name.strip()) if is_name else text_or_name
    if not 0 < len(text.strip()) <= _MOST_CHARACTERS:
        raise ToolError(f"Give from 1 to {_MOST_CHARACTERS:,} characters.")
    return text


def _read_sound(file: Path) -> Any:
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
