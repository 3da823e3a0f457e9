"""The layer around a back end that a user wrote."""

from townhall.core.errors import CallFailed, InputError, ModelError, Unanswered
from townhall.core.model import Embedding, Model, Result, Texts
from townhall.models.embedded.fallback import LocalEmbeddings
from townhall.models.layers import Asked, Layer, Send


class CustomModel(Layer):
    """Checks what a user's model returns, and embeds locally if that model cannot."""

    def __init__(self, inner: Model) -> None:
        super().__init__(inner)
        self._local_embeddings = LocalEmbeddings()

    async def embed(self, request: Texts) -> Embedding:
        try:
            return await super().embed(request)
        except NotImplementedError:
            return await self._local_embeddings.embed(request)

    async def _around(
        self, request: Asked, send: Send[Asked, Result], kind: type[Result]
    ) -> Result:
        try:
            result: object = await send(request)
        except ModelError as error:
            if isinstance(error, CallFailed | Unanswered):
                raise
            raise CallFailed(str(error)) from error  # The next run tries the call again.
        if not isinstance(result, kind):
            raise InputError(
                f"The model {self.profile.name!r} returned {type(result).__name__}. "
                f"Return a townhall.{kind.__name__}."
            )
        return result
