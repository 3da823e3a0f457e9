"""Let the models and seeds of a fork's ancestors answer for the past that it shares with them."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from townhall.core.errors import Halted
from townhall.core.model import Choice, Model, Path, Profile, Reply, Request, Result
from townhall.core.text import digest
from townhall.models.layers import Asked, Layer, Send


@dataclass(frozen=True)
class Era:
    """A fork's change of model or seed, which holds for every call that is not in its past."""

    past: frozenset[Path]
    before: Model | None
    """If the model changes: the one before, which answers from the journal only."""
    seed: int | None


class Forked(Layer):
    """It has the first ancestor's profile, so that the past is worded just as it was."""

    def __init__(self, inner: Model, eras: Sequence[Era]) -> None:
        super().__init__(inner)
        self._eras = eras
        self._first = next((it.before for it in eras if it.before), inner)

    @property
    def profile(self) -> Profile:
        return self._first.profile

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        seed, model = None, None
        for era in self._eras:
            if request.path in era.past:
                model = model or era.before
            else:
                seed, model = seed if era.seed is None else era.seed, None if era.before else model
        if seed is not None and isinstance(request, Request):
            request = replace(request, seed=int.from_bytes(digest(request.seed, seed)[:4]) >> 1)
        if model:
            verb = {Reply: "complete", Choice: "choose"}.get(kind, "embed")
            with contextlib.suppress(Halted):  # An earlier change has made this another call.
                result: Result = await getattr(model, verb)(request)
                return result
        return await send(request)
