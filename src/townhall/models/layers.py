"""The base class of the wrappers that add behaviour to a model."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from townhall.core.model import Choice, Embedding, Model, Reply, Request, Result, Texts

Asked = TypeVar("Asked", Request, Texts)
Send = Callable[[Asked], Awaitable[Result]]


class Layer(Model):
    """A model that wraps another. `_around` handles completing, choosing and embedding alike."""

    def __init__(self, inner: Model) -> None:
        self._inner = inner
        self.profile = inner.profile

    @abstractmethod
    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        """Handle one request. `send` passes it to the inner model, which returns a `kind`."""

    def reply_limit(self, request: Request) -> int:
        return self._inner.reply_limit(request)

    # These return a coroutine and are not `async`, which saves a frame in each layer of each call.

    def complete(self, request: Request) -> Coroutine[Any, Any, Reply]:
        return self._around(request, self._inner.complete, Reply)

    def choose(self, request: Request) -> Coroutine[Any, Any, Choice]:
        return self._around(request, self._inner.choose, Choice)

    def embed(self, request: Texts) -> Coroutine[Any, Any, Embedding]:
        return self._around(request, self._inner.embed, Embedding)

    async def close(self) -> None:
        await self._inner.close()
