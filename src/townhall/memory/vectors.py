"""Embed many texts, and rank them by meaning."""

from collections.abc import Sequence

import numpy as np

from townhall.analysis.shares import Array
from townhall.analysis.variety import unit
from townhall.core.scope import Scope

BATCH = 96
"""As many texts as every provider embeds at once."""


async def embed_all(scope: Scope, texts: Sequence[str]) -> Array:
    """Give unit vectors."""
    return (await embed_named(scope, texts))[0]


async def embed_named(scope: Scope, texts: Sequence[str]) -> tuple[Array, str]:
    """Give unit vectors, and the name of the model that they are comparable under."""
    parts = []
    for at in range(0, len(texts), BATCH):
        parts.append(unit((embedding := await scope.embed(texts[at : at + BATCH])).vectors))
    return np.vstack(parts), embedding.model or scope.model.profile.name
