"""One model at several addresses: calls are balanced among them, and avoid any that fails."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from townhall.core.errors import Adapted, Halted, Transient
from townhall.core.model import VERBS, Model, Request, Result, Texts
from townhall.models.layers import Asked, Layer, Send
from townhall.models.remote.model import RemoteModel

T = TypeVar("T")
FIRST_REST, _LONGEST_REST = 1.0, 60.0
"""Seconds for which an address that failed is left alone. It doubles with each failure."""


def least_busy(loads: Mapping[T, int], request: Request | Texts) -> T:
    """Among those about as idle, one speaker always gets the same, whose cache has their prefix."""
    least = min(loads.values())
    speaker = request.messages[0].text if isinstance(request, Request) else ""
    idle = (it for it, load in loads.items() if load <= least + least // 4)
    return max(idle, key=lambda it: hash((speaker, it)))


@dataclass(eq=False)
class _Endpoint:
    model: Model
    in_flight: int = 0
    rest: float = 0.0
    """Its latest rest, or 0 if it has answered since."""
    wakes: float = -math.inf

    @property
    def is_ready(self) -> bool:
        """After a rest it is tried with one call at a time."""
        return not self.rest or (time.monotonic() >= self.wakes and not self.in_flight)


class Pooled(Layer):
    """Each call is still one request. If it fails, the retry goes elsewhere."""

    def __init__(self, models: Sequence[RemoteModel]) -> None:
        super().__init__(models[0])
        self._models = models
        self._endpoints = [_Endpoint(it) for it in models]

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        ready = [it for it in self._endpoints if it.is_ready]
        ready = ready or [min(self._endpoints, key=lambda it: (it.rest, it.wakes))]
        chosen = least_busy({it: it.in_flight for it in ready}, request)
        chosen.in_flight += 1
        try:
            result: Result = await getattr(chosen.model, VERBS[kind])(request)
        except Adapted:
            raise
        except Halted as halt:  # This address lacks the model or refuses the key. Others may not.
            if self._endpoints == [chosen]:
                raise
            self._endpoints = [it for it in self._endpoints if it is not chosen]
            raise Transient(str(halt)) from None
        except Transient as error:
            if (now := time.monotonic()) >= chosen.wakes:  # Calls that fail together count once.
                chosen.rest = min(2 * chosen.rest or FIRST_REST, _LONGEST_REST)
            chosen.wakes = now + max(chosen.rest, error.wait or 0)
            if all(it.rest for it in self._endpoints):
                raise
            # One address's trouble is no reason to wait, slow down or give up.
            raise Transient(str(error), billed=error.billed) from None
        finally:
            chosen.in_flight -= 1
        chosen.rest, chosen.wakes = 0.0, -math.inf
        return result

    async def listings(self) -> dict[str, str]:
        each = await asyncio.gather(*(model.listings() for model in self._models))
        return {address: listing for own in each for address, listing in own.items()}

    async def close(self) -> None:
        for it in self._models:
            await it.close()
