"""Embeddings made on this machine, for a model that gives none of its own."""

import asyncio
from typing import TYPE_CHECKING

from townhall.core.errors import Halted, InputError
from townhall.core.model import Embedding, Texts
from townhall.models.embedded.threads import thread_count

if TYPE_CHECKING:
    from townhall.models.embedded.embedder import Embedder


class LocalEmbeddings:
    """Loads the local embedding model when it is first needed, and runs it in a thread."""

    def __init__(self) -> None:
        self._embedder: Embedder | None = None

    async def embed(self, request: Texts) -> Embedding:
        """Return a vector for each text. Raise `Halted` if the model cannot be downloaded."""
        from townhall.models.embedded.embedder import Embedder  # It is slow to import.

        try:
            self._embedder = self._embedder or Embedder(thread_count())
        except InputError as error:
            raise Halted(str(error)) from None
        return await asyncio.to_thread(self._embedder.embed, request.texts)
