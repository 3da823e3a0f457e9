"""A catalogued model with or without an adapter: in the trainer, in the runtime and on disk."""

import asyncio
import functools
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from townhall.core.errors import LACKING, Halted, InputError
from townhall.core.extras import require
from townhall.core.files import sha256
from townhall.core.model import Model, Profile
from townhall.core.run_context import RunContext
from townhall.core.text import digest, nearest
from townhall.core.written import replace_files
from townhall.learning.adapter import WEIGHTS, merge
from townhall.learning.examples import Worded
from townhall.learning.recipe import Progress
from townhall.models.embedded import store, tuned
from townhall.models.embedded.catalogue import CATALOGUE
from townhall.models.embedded.model import EmbeddedModel
from townhall.models.remote.failures import Failure
from townhall.models.remote.wire import Json
from townhall.models.resolve import EMBEDDED_TIMEOUT

if TYPE_CHECKING:
    from townhall.learning.trainer import Trainer

_AT_ONCE = 24
"""Replies whose losses are journaled together."""


def check_tunable(model: object) -> None:
    if not isinstance(model, str) or model not in CATALOGUE:
        raise InputError(
            f"Only the models that `townhall models` lists can be tuned here. "
            f"{nearest(str(model), CATALOGUE)} For a hosted tuning service, use --export."
        )
    otherwise = "Without them, --export writes the examples for a hosted tuning service."
    require("Tuning", "peft", "torch", "transformers", otherwise=otherwise)


@dataclass(frozen=True)
class TunedModel:
    base: str
    untuned: Profile
    recipe: str
    adapter: Path | None = None

    @functools.cached_property
    def _digest(self) -> str:
        return sha256(self.adapter / WEIGHTS) if self.adapter else ""

    @property
    def _title(self) -> str:
        return f"{CATALOGUE[self.base].repo}+{self.recipe}"

    @property
    def name(self) -> str:
        return f"{self._title}@{self._digest[:12]}" if self.adapter else self.untuned.name

    @functools.cached_property
    def model(self) -> str | Model:
        """As `Venue.model` takes it."""
        profile = replace(self.untuned, name=self.name, learned=set())
        return _Merged(profile, self) if self.adapter else self.base

    def trainer(self, venue: RunContext, seed: int = 0) -> "Trainer":
        if venue.mode != "live":
            raise Halted(LACKING)
        from townhall.learning.trainer import Trainer

        return Trainer(store.fetch_checkpoint(self.base), self.adapter, seed)

    async def surprises(
        self, venue: RunContext, progress: Progress, examples: Sequence[Worded]
    ) -> list[tuple[float, int]]:
        """The runtime gives no probabilities for a text that it did not write, so this is torch."""
        found, trainer = [], functools.cache(lambda: self.trainer(venue))
        with progress(len(examples), "replies weighed") as bar:
            for at in range(0, len(examples), _AT_ONCE):
                some = examples[at : at + _AT_ONCE]
                key = digest("surprises", self.name, [asdict(it) for it in some])
                if (stored := venue.stored(key)) is None:
                    stored = json.dumps(await asyncio.to_thread(trainer().surprises, some))
                    await venue.store(key, ("surprises",), stored)
                found += [(loss, tokens) for loss, tokens in json.loads(stored)]
                bar.advance(len(some))
        return found

    @property
    def weights(self) -> Path:
        assert self.adapter
        return self.adapter.with_name(tuned.WEIGHTS)

    def merge(self) -> None:
        assert self.adapter
        if not self.weights.exists():
            checkpoint = store.fetch_checkpoint(self.base)
            merge(CATALOGUE[self.base], checkpoint, self.adapter, self.weights)

    def publish(self, folder: Path) -> None:
        """Make a folder one that `--model` takes. The manifest is there only while it is true."""
        assert self.adapter
        file = folder / tuned.MANIFEST
        manifest = tuned.Manifest(name=self._title, base=self.base, adapter=self._digest)
        text = manifest.model_dump_json(indent=2).encode()
        if file.exists() and file.read_bytes() == text and (folder / tuned.WEIGHTS).exists():
            return
        self.merge()
        file.unlink(missing_ok=True)
        with replace_files(folder, "model", "Or use another --out.") as drafts:
            for part in sorted(self.adapter.iterdir()):
                shutil.copyfile(part, drafts.path(f"adapter/{part.name}"))
            self.weights.replace(drafts.path(tuned.WEIGHTS))
            drafts.add(tuned.MANIFEST, text)


class _Merged(EmbeddedModel):
    """Its file is made at the first call that the journal cannot answer."""

    def __init__(self, profile: Profile, pupil: TunedModel) -> None:
        super().__init__(profile, pupil.weights, EMBEDDED_TIMEOUT)
        self._pupil = pupil

    async def _exchange(self, body: Json) -> Json | Failure:
        async with self._starting:
            await asyncio.to_thread(self._pupil.merge)
        return await super()._exchange(body)
