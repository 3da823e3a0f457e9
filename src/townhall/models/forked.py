"""Replay the calls before a fork point from the journal, with the parent's model and seed."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from townhall.core.errors import Halted, Unfit
from townhall.core.model import VERBS, Model, Path, Request, Result, copy_with
from townhall.core.text import digest
from townhall.models.layers import Asked, Layer, Send


@dataclass(frozen=True)
class AncestorFork:
    """One fork in a run's ancestry. Its new model or seed holds for all calls outside `past`."""

    past: frozenset[Path]
    before: Model
    """Its parent's model, which answers from the journal only."""
    changes_model: bool
    seed: int | None


class Forked(Layer):
    """Routes each call of a fork to the model and seed that apply at its path.

    It has the first ancestor's profile, so that past prompts are worded as they were. A call at a
    `settled` path is never made: if the journal lacks it, the past has changed.
    """

    def __init__(
        self, inner: Model, eras: Sequence[AncestorFork], settled: frozenset[Path]
    ) -> None:
        super().__init__(inner)
        self._eras = eras
        self._settled = settled
        first_model = next((era.before for era in eras if era.changes_model), inner)
        self.profile = first_model.profile

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        seed, model = None, None
        for era in self._eras:
            is_past = request.path in era.past
            if era.changes_model:
                model = (model or era.before) if is_past else None
            if era.seed is not None and not is_past:
                seed = era.seed
        if seed is not None and isinstance(request, Request):
            request = copy_with(request, seed=int.from_bytes(digest(request.seed, seed)[:4]) >> 1)
        if model or request.path in self._settled:
            verb = VERBS[kind]
            with contextlib.suppress(Halted):
                result: Result = await getattr(model or self._eras[-1].before, verb)(request)
                return result
        if request.path in self._settled:
            raise Unfit(
                "The parent's past cannot be played again as it was: its code, or the version of "
                "Townhall, has changed since. Fork it with those that it was run with, or run "
                "the study into a new folder and fork that."
            )
        return await send(request)
