"""Lay several token sequences out as one tree, so that a beginning they share is computed once.

A person's questions share the person, and a conversation's calls share all that came before. Each
token attends to its ancestors alone and keeps its own position, so the model gives it what it
would have given in a sequence by itself. There is no padding.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

USUAL_TOKENS, MOST_TOKENS = 320, 1024
"""The cost of attention grows with the square of a pack's size: at 900 it is a third of all."""


@dataclass(frozen=True)
class Tokens:
    """One example as token ids, with the targets to learn at its end."""

    ids: Sequence[int]
    wanted: Sequence[Mapping[int, float]]
    """For each of the last `len(wanted)` ids, the probability of each token that may follow."""


@dataclass
class Pack:
    """A prefix tree of token sequences, which the model computes in one pass."""

    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    targets: list[tuple[int, int, Mapping[int, float]]] = field(default_factory=list)
    """The number of a sequence, one of its nodes, and what should follow that."""
    _children: dict[tuple[int, int], int] = field(default_factory=dict)
    """Maps a parent node and a token to the child node. A root's parent is -1."""

    def growth(self, tokens: Tokens) -> int:
        """Return how many nodes adding this sequence would create."""
        node = -1
        for position, token in enumerate(tokens.ids):
            node = self._children.get((node, token), -1)
            if node < 0:
                return len(tokens.ids) - position
        return 0

    def add(self, number: int, tokens: Tokens) -> None:
        """Add a sequence. `number` identifies it in `targets`."""
        path = [-1]
        for position, token in enumerate(tokens.ids):
            path.append(self._children.setdefault((path[-1], token), len(self.ids)))
            if path[-1] == len(self.ids):
                self.ids.append(token)
                self.positions.append(position)
        nodes = path[len(path) - len(tokens.wanted) :]
        self.targets += [(number, *target) for target in zip(nodes, tokens.wanted, strict=True)]

    def mask(self) -> NDArray[np.bool_]:
        """Return the attention mask, in which row `i` marks node `i` and its ancestors."""
        sees = np.eye(len(self.ids), dtype=bool)
        for (parent, _), node in self._children.items():
            if parent >= 0:
                sees[node] |= sees[parent]
        return sees


def pack_sequences(
    sequences: Sequence[Tokens], usual: int = USUAL_TOKENS, most: int = MOST_TOKENS
) -> Iterator[Pack]:
    """Yield the sequences in order, in packs of about `usual` tokens.

    A pack may grow to `most` tokens for a sequence that shares at least a third with it. It is
    larger than that only if a single sequence is.
    """
    pack = Pack()
    for number, tokens in enumerate(sequences):
        growth = pack.growth(tokens)
        limit = most if growth <= len(tokens.ids) * 2 / 3 else usual
        if pack.ids and len(pack.ids) + growth > max(limit, len(tokens.ids)):
            yield pack
            pack = Pack()
        pack.add(number, tokens)
    if pack.ids:
        yield pack
