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
    """Return the server or worker with the lightest load.

    Among those that are about equally idle, the same system prompt always gets the same one, which
    has that prefix in its cache.
    """
    least = min(loads.values())
    speaker = request.messages[0].text if isinstance(request, Request) else ""
    idle = (candidate for candidate, load in loads.items() if load <= least + least // 4)
    return max(idle, key=lambda candidate: hash((speaker, candidate)))


@dataclass(eq=False)
class _Endpoint:
    """One address, with its load and how long it is being avoided."""

    model: Model
    in_flight: int = 0
    rest: float = 0.0
    """The seconds for which it was last avoided, or 0 if it has answered since."""
    wakes: float = -math.inf

    @property
    def is_ready(self) -> bool:
        """Whether it may take a call. After a failure it is tried with one call at a time."""
        return not self.rest or (time.monotonic() >= self.wakes and not self.in_flight)


class Pooled(Layer):
    """Spreads calls over several servers. A call is one request, and its retry goes elsewhere."""

    def __init__(self, models: Sequence[RemoteModel]) -> None:
        super().__init__(models[0])
        self._models = models
        self._endpoints = [_Endpoint(model) for model in models]

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        ready = [endpoint for endpoint in self._endpoints if endpoint.is_ready]
        ready = ready or [
            min(self._endpoints, key=lambda endpoint: (endpoint.rest, endpoint.wakes))
        ]
        chosen = least_busy({endpoint: endpoint.in_flight for endpoint in ready}, request)
        chosen.in_flight += 1
        try:
            result: Result = await getattr(chosen.model, VERBS[kind])(request)
        except Adapted:
            raise
        except Halted as halt:  # This address lacks the model or refuses the key. Others may not.
            if self._endpoints == [chosen]:
                raise
            self._endpoints = [endpoint for endpoint in self._endpoints if endpoint is not chosen]
            raise Transient(str(halt)) from None
        except Transient as error:
            if (now := time.monotonic()) >= chosen.wakes:  # Calls that fail together count once.
                chosen.rest = min(2 * chosen.rest or FIRST_REST, _LONGEST_REST)
            chosen.wakes = now + max(chosen.rest, error.wait or 0)
            if all(endpoint.rest for endpoint in self._endpoints):
                raise
            # One address's trouble is no reason to wait, slow down or give up.
            raise Transient(str(error), billed=error.billed) from None
        finally:
            chosen.in_flight -= 1
        chosen.rest, chosen.wakes = 0.0, -math.inf
        return result

    async def listings(self) -> dict[str, str]:
        """Return a digest of each server's list of models, by its address."""
        by_server = await asyncio.gather(*(model.listings() for model in self._models))
        return {address: listing for listings in by_server for address, listing in listings.items()}

    async def close(self) -> None:
        for model in self._models:
            await model.close()
