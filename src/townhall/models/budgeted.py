"""Count and price every request, and never let one past a limit."""

import asyncio
import json
from dataclasses import astuple, dataclass, field

from townhall.core.errors import Halted, InputError, ModelError, TownhallError, Transient
from townhall.core.events import Called, Event
from townhall.core.model import IMAGE_TOKENS, Model, Request, Result, Texts, Usage, altered, total
from townhall.models.layers import Asked, Layer, Send


@dataclass
class Purse:
    """The limits of one invocation, which all of its models share."""

    max_calls: int | None = None
    budget: float | None = None
    calls: int = 0
    """Every request, whether or not it was answered."""
    committed: float = 0.0
    """Dollars spent, reserved, or lost on a reply that never came."""
    in_flight: int = 0
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    exhausted: bool = False
    _paid: list[Usage] = field(default_factory=list)

    @property
    def spent(self) -> Usage:
        return altered(total(self._paid), calls=self.calls)

    def pay(self, usage: Usage) -> None:
        self._paid.append(usage)
        if len(self._paid) > 1000:
            self._paid = [total(self._paid)]

    def charge(self, what: str, dollars: float | None) -> None:
        if dollars is None and self.budget is not None:
            raise Halted(f"--budget needs the price of {what}. Add `price` to it, in US dollars.")
        if dollars and self.budget is not None and self.committed + dollars > self.budget:
            self.exhausted = True
            raise Halted(f"A call to {what} would have passed the budget of ${self.budget:g}.")
        if dollars:
            self.committed += dollars
            self.pay(Usage(cost=dollars))


class Spent(TownhallError):
    """An allowance is used up. The run goes on."""


@dataclass
class Allowance:
    """A part of a purse. It counts replayed calls too, so it always runs out at one place."""

    calls: float
    dollars: float

    def count(self, event: Event) -> None:
        if isinstance(event, Called):
            self.calls -= event.usage.calls
            self.dollars -= event.usage.cost or 0


class Allowed(Layer):
    """Goes outermost. Its last call may pass the allowance, but never the purse."""

    def __init__(self, inner: Model, allowance: Allowance) -> None:
        super().__init__(inner)
        self._allowance = allowance

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        if self._allowance.calls < 1 or self._allowance.dollars <= 0:
            raise Spent
        return await send(request)


class Budgeted(Layer):
    """Goes innermost, so that retries and re-asks are counted too.

    The worst that a request could cost is reserved before it is sent, and exchanged for its
    real cost when it returns.
    """

    def __init__(self, inner: Model, purse: Purse) -> None:
        super().__init__(inner)
        if purse.budget is not None and inner.profile.price is None:
            raise InputError(
                f"--budget needs a price, and none is known for {inner.profile.name}. Give it as "
                "--price INPUT,OUTPUT in US dollars per million tokens, or use --max-calls."
            )
        self._purse = purse
        self._price = inner.profile.price
        # The most that was charged relative to our price, apart for chat and for embeddings.
        self._markup: dict[type, float] = {Request: 1.0, Texts: 1.0}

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
            priced = self._price(usage) if self._price else None
            if priced is not None and usage.cost is None:
                result = altered(result, usage=(usage := altered(usage, cost=priced)))
            elif priced and usage.cost:
                self._markup[type(request)] = max(self._markup[type(request)], usage.cost / priced)
            cost = usage.cost or 0.0
            self._purse.pay(usage)
            return result
        finally:
            self._purse.committed += cost - reserved
            self._purse.in_flight -= 1
            self._purse.settled.set()

    async def _reserve(self, request: Request | Texts) -> float:
        worst = 0.0
        while self._purse.budget is not None:
            worst = self._worst_cost(request) * self._markup[type(request)]
            if not self._purse.exhausted and self._purse.committed + worst <= self._purse.budget:
                break
            if self._purse.exhausted or not self._purse.in_flight:
                # Stop for good, rather than spend the last cents on whichever calls are short.
                self._purse.exhausted = True
                raise Halted(
                    f"The next call could have passed the budget of ${self._purse.budget:g}."
                )
            self._purse.settled.clear()
            await self._purse.settled.wait()
        if self._purse.max_calls is not None and self._purse.calls >= self._purse.max_calls:
            raise Halted(f"The limit of --max-calls {self._purse.max_calls} was reached.")
        self._purse.calls += 1
        self._purse.committed += worst
        self._purse.in_flight += 1
        return worst

    def _worst_cost(self, request: Request | Texts) -> float:
        # A token holds at least one byte. The rest is for what the server wraps around the
        # messages and the schema, and leaves room for a surcharge on writing to its cache.
        prompt, reply = len(request.text.encode()) + 200, 0
        if isinstance(request, Request):
            prompt += 10 * len(request.messages) + 2 * len(json.dumps(request.schema))
            prompt += 2 * sum(len(json.dumps(astuple(it))) + 400 for it in request.tools)
            prompt += IMAGE_TOKENS * sum(len(message.images) for message in request.messages)
            reply = self.reply_limit(request)
        price = self.profile.price
        return price(Usage(prompt_tokens=prompt, reply_tokens=reply)) if price else 0.0
