"""Count and price every request, and never let one past a limit."""

import asyncio
import json
from dataclasses import replace

from townhall.core.errors import Halted, InputError, ModelError, Transient
from townhall.core.model import IMAGE_TOKENS, NOTHING, Model, Request, Result, Texts, Usage
from townhall.models.layers import Asked, Layer, Send


class Budgeted(Layer):
    """Goes innermost, so that retries and re-asks are counted too.

    The worst that a request could cost is reserved before it is sent, and exchanged for its
    real cost when it returns.
    """

    def __init__(self, inner: Model, *, max_calls: int | None, budget: float | None) -> None:
        super().__init__(inner)
        if budget is not None and inner.profile.price is None:
            raise InputError(
                f"--budget needs a price, and none is known for {inner.profile.name}. Give it as "
                "--price INPUT,OUTPUT in US dollars per million tokens, or use --max-calls."
            )
        self._max_calls = max_calls
        self._budget = budget
        self._committed = 0.0  # Dollars spent, reserved, or lost on a reply that never came.
        self._markup = 1.0  # The most that the server has charged, relative to our price.
        self._in_flight = 0
        self._settled = asyncio.Event()
        self._exhausted = False
        self.spent = NOTHING
        """What this invocation has used so far."""

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        cost = reserved = await self._reserve(request)
        try:
            result = await send(request)
        except ModelError as error:
            if not (isinstance(error, Transient) and error.billed):
                cost = 0.0
            raise
        else:
            usage = result.usage
            priced = self.profile.price(usage) if self.profile.price else None
            if usage.cost is None:
                usage = replace(usage, cost=priced)
            elif priced:
                self._markup = max(self._markup, usage.cost / priced)
            cost = usage.cost or 0.0
            self.spent += replace(usage, calls=0)
            return replace(result, usage=usage)
        finally:
            self._committed += cost - reserved
            self._in_flight -= 1
            self._settled.set()

    async def _reserve(self, request: Request | Texts) -> float:
        worst = 0.0
        while self._budget is not None:
            worst = self._worst_cost(request) * self._markup
            if not self._exhausted and self._committed + worst <= self._budget:
                break
            if self._exhausted or not self._in_flight:
                # Stop for good, rather than spend the last cents on whichever calls are short.
                self._exhausted = True
                raise Halted(f"The next call could have passed the budget of ${self._budget:g}.")
            self._settled.clear()
            await self._settled.wait()
        if self._max_calls is not None and self.spent.calls >= self._max_calls:
            raise Halted(f"The limit of --max-calls {self._max_calls} was reached.")
        self.spent += Usage(calls=1)
        self._committed += worst
        self._in_flight += 1
        return worst

    def _worst_cost(self, request: Request | Texts) -> float:
        # A token holds at least one byte. The rest is for what the server wraps around the
        # messages and the schema, and leaves room for a surcharge on writing to its cache.
        prompt, reply = len(request.text.encode()) + 200, 0
        if isinstance(request, Request):
            prompt += 10 * len(request.messages) + 2 * len(json.dumps(request.schema))
            prompt += IMAGE_TOKENS * sum(len(message.images) for message in request.messages)
            reply = self.reply_limit(request)
        price = self.profile.price
        return price(Usage(prompt_tokens=prompt, reply_tokens=reply)) if price else 0.0
