"""Embed any number of texts, in batches."""

from collections.abc import Sequence

import numpy as np

from townhall.analysis.shares import Array
from townhall.analysis.variety import normalise_vectors
from townhall.core.scope import Scope

BATCH = 96
"""As many texts as every provider embeds at once."""


async def embed_all(scope: Scope, texts: Sequence[str]) -> Array:
    """Return a unit vector for each text."""
    return (await embed_named(scope, texts))[0]


async def embed_named(scope: Scope, texts: Sequence[str]) -> tuple[Array, str]:
    """Return a unit vector for each text, and the name of the model that made them."""
    parts = []
    for start in range(0, len(texts), BATCH):
        embedding = await scope.embed(texts[start : start + BATCH])
        parts.append(normalise_vectors(embedding.vectors))
    return np.vstack(parts), embedding.model or scope.model.profile.name
