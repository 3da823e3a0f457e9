"""The base of everything that takes a model and is a model."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from townhall.core.model import Choice, Embedding, Model, Reply, Request, Result, Texts

Asked = TypeVar("Asked", Request, Texts)
Send = Callable[[Asked], Awaitable[Result]]


class Layer(Model):
    """Treats all three verbs alike, by way of `_around`."""

    def __init__(self, inner: Model) -> None:
        self._inner = inner
        self.profile = inner.profile

    @abstractmethod
    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result: ...

    def reply_limit(self, request: Request) -> int:
        return self._inner.reply_limit(request)

    # These hand on a coroutine, for each one that waits for another is a step in every wake-up.

    def complete(self, request: Request) -> Coroutine[Any, Any, Reply]:
        return self._around(request, self._inner.complete, Reply)

    def choose(self, request: Request) -> Coroutine[Any, Any, Choice]:
        return self._around(request, self._inner.choose, Choice)

    def embed(self, request: Texts) -> Coroutine[Any, Any, Embedding]:
        return self._around(request, self._inner.embed, Embedding)

    async def close(self) -> None:
        await self._inner.close()
