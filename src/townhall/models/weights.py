"""Tell apart the models that servers offer under one name.

A result is reused under the model's name, and never depends on an address, so that a model can
move. But `llama-server`, for one, answers to any name. What identifies its model is the `model`
field of its replies, which is called the *weights* here. The first weights in a folder keep the
plain name, such as `server:m`, and any others are `server:m@WEIGHTS`.

The journal remembers which name each address served. An address that is new, or whose list of
models has changed, is asked for one token before anything is reused. Every later reply is checked.
"""

import asyncio
import json
from collections.abc import Mapping

from townhall.core.errors import Halted
from townhall.core.model import (
    WEIGHTS_LESSON,
    Embedding,
    Message,
    Model,
    Receipt,
    Request,
    Result,
    copy_with,
)
from townhall.core.text import digest
from townhall.journal import Journal
from townhall.models.layers import Asked, Layer, Send

_PROBE = Request(messages=(Message("user", "Say OK."),), max_tokens=1)
_ROUTER_TRIES = 5
_ONE_MODEL = (
    "The addresses of one run must serve one model. Leave one out, or give the same weights the "
    "same name on each server."
)
_STARTS_ANEW = "Two models' answers are never mixed, so the next run asks it from the beginning."


class Addresses:
    """What a journal knows of the addresses that one plain name was served at."""

    def __init__(self, journal: Journal, plain_name: str) -> None:
        self._journal = journal
        self._subject = f"addresses of {plain_name}"
        stored = json.loads(journal.fact(self._subject) or "{}")
        self.last_name: str = stored.get("last", plain_name)
        self._served: dict[str, list[str]] = stored.get("served", {})
        """The model's name and the digest of the list of models, by the digest of the address."""

    def name_at(self, listings: Mapping[str, str]) -> str | None:
        """Return the name that these addresses are known to serve. An empty listing is unknown."""
        names = set()
        for address, listing in listings.items():
            if served := self._served.get(digest(address).hex()):
                name, earlier = served
                if listing and earlier and listing != earlier:
                    return None
                names.add(name)
        return names.pop() if len(names) == 1 else None

    def use(self, name: str) -> None:
        """Remember the name that was used last."""
        if name != self.last_name:
            self.last_name = name
            self._store()

    def add(self, address: str, name: str, listing: str) -> None:
        """Remember which name an address serves, and the digest of its list of models."""
        self._served[digest(address).hex()] = [name, listing]
        self._store()

    def forget(self, addresses: tuple[str, ...]) -> None:
        """Forget what these addresses served, so that the next run asks them again."""
        for address in addresses:
            self._served.pop(digest(address).hex(), None)
        self._store()

    def _store(self) -> None:
        stored = {"last": self.last_name, "served": self._served}
        self._journal.set_fact(self._subject, json.dumps(stored))


class Identified(Layer):
    """Names the model after its weights, and lets no reply of other weights through."""

    def __init__(self, inner: Model, journal: Journal) -> None:
        super().__init__(inner)
        self._journal = journal
        self._plain_name = self.profile.name
        self._addresses = Addresses(journal, self._plain_name)
        self._listings = dict.fromkeys(self.profile.addresses, "")
        self._probed: Receipt | None = None
        self._is_named = False
        self._checked: set[tuple[str, str]] = set()
        """The addresses and weights that replies have come with, and that were found to fit."""
        self._last_fitting = _PROBE
        self._checking = asyncio.Lock()
        self._mismatch = ""

    def name_from_journal(self) -> None:
        """Take the name that these addresses last served, or else the one last used."""
        self._set_name(self._addresses.name_at(self._listings) or self._addresses.last_name)

    async def name_from_server(
        self, outer: Model, listings: Mapping[str, str], *, insist: bool
    ) -> None:
        """Find out the name, asking through `outer` if there are results that it could misuse.

        With `insist`, ask even in a new folder. Raises `CallFailed` if the server does not answer.
        """
        self._listings |= listings
        first_weights = _weights_in(self._journal.lessons(self._plain_name))
        if name := self._addresses.name_at(self._listings):
            self._set_name(name)
        elif not (first_weights or insist):
            self._set_name(self._plain_name)
        else:
            await outer.complete(_PROBE)
            assert self._probed
            if not (weights := self._probed.weights):
                self._set_name(self._addresses.last_name)
            elif weights in first_weights or not first_weights:
                self._set_name(self._plain_name)
            else:
                self._set_name(f"{self._plain_name}@{weights}")
            self._accept(self._probed)

    def _set_name(self, name: str) -> None:
        self.profile.name, self._is_named = name, True
        self._addresses.use(name)

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        result = await send(request)
        if isinstance(result, Embedding) or not isinstance(request, Request):
            return result
        receipt = result.receipt
        if not self._is_named:
            self._probed = receipt
        elif (receipt.address, receipt.weights) not in self._checked:
            async with self._checking:
                await self._check(receipt)
        self._last_fitting = request
        return result

    async def _check(self, receipt: Receipt) -> None:
        if self._mismatch:
            raise Halted(self._mismatch)
        known = _weights_in(self.profile.learned) - {""}
        # A name that has had several weights is a router's, which may well have more.
        is_other = receipt.weights and len(known) == 1 and receipt.weights not in known
        is_pool = len(self.profile.addresses) > 1
        if is_other and (is_pool or not await self._still_serves(known)):
            self._addresses.forget(self.profile.addresses)
            problem = (
                f"{receipt.address} answers as {receipt.weights!r}, and not as {known.pop()!r}."
            )
            self._mismatch = f"{problem} {_ONE_MODEL if is_pool else _STARTS_ANEW}"
            raise Halted(self._mismatch)
        self._accept(receipt)

    async def _still_serves(self, known: set[str]) -> bool:
        """Tell a router, which has several weights at once, from a server that was given others."""
        for seed in range(_ROUTER_TRIES):
            request = copy_with(self._last_fitting, seed=seed)
            ask = self._inner.choose if request.options else self._inner.complete
            if (await ask(request)).receipt.weights in known:
                return True
        return False

    def _accept(self, receipt: Receipt) -> None:
        self._checked.add((receipt.address, receipt.weights))
        self.profile.learned.add(lesson := f"{WEIGHTS_LESSON}{receipt.weights}")
        self._journal.add_lessons(self.profile.name, [lesson])
        listing = self._listings.get(receipt.address, "")
        self._addresses.add(receipt.address, self.profile.name, listing)


def _weights_in(lessons: set[str]) -> set[str]:
    """Return the weights that a model's lessons name. An empty name means that none was given."""
    named = (lesson for lesson in lessons if lesson.startswith(WEIGHTS_LESSON))
    return {lesson.removeprefix(WEIGHTS_LESSON) for lesson in named}
