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
    batches = [texts[at : at + BATCH] for at in range(0, len(texts), BATCH)]
    return np.vstack([unit((await scope.embed(batch)).vectors) for batch in batches])
