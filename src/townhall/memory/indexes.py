"""Find the nearest of many unit vectors, exactly or through an approximate index."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from townhall.core.extras import is_installed, require

Matrix = NDArray[np.float32]
Shortlist = Callable[[Matrix, int], ArrayLike]
"""Returns the positions of about that many vectors near a query, to be ranked exactly."""
IndexName = Literal["auto", "exact", "lsh", "annoy", "hnsw", "ivfpq", "scann"]

EXACT_UP_TO = 30_000
_FEWEST = 2_000
"""No index is built for fewer, even if one is named: some cannot be trained on so few."""
_SHORTLIST = 100


def _by_faiss(index: Any, vectors: Matrix, oversampling: int) -> Shortlist:
    index.train(vectors)
    index.add(vectors)
    return lambda query, number: index.search(query[None], number * oversampling)[1][0]


def _lsh(vectors: Matrix) -> Shortlist:
    import faiss

    return _by_faiss(faiss.IndexLSH(vectors.shape[1], 768), vectors, 3)


def _hnsw(vectors: Matrix) -> Shortlist:
    import faiss

    index = faiss.IndexHNSWFlat(vectors.shape[1], 16, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction, index.hnsw.efSearch = 80, 256
    return _by_faiss(index, vectors, 1)


def _ivfpq(vectors: Matrix) -> Shortlist:
    import faiss

    size, width = vectors.shape
    cells, parts = int(size**0.5) // 2, next(width // n for n in (4, 2, 1) if not width % n)
    index = faiss.index_factory(width, f"IVF{cells},PQ{parts}x4fs", faiss.METRIC_INNER_PRODUCT)
    faiss.extract_index_ivf(index).nprobe = cells // 3
    return _by_faiss(index, vectors, 2)


def _annoy(vectors: Matrix) -> Shortlist:
    import annoy

    index = annoy.AnnoyIndex(vectors.shape[1], "angular")
    for position, vector in enumerate(vectors):
        index.add_item(position, vector.tolist())
    index.build(30, n_jobs=1)
    return lambda query, number: index.get_nns_by_vector(query.tolist(), number, search_k=10_000)


def _scann(vectors: Matrix) -> Shortlist:
    import scann

    cells = int(len(vectors) ** 0.5) // 2
    plan = scann.scann_ops_pybind.builder(vectors, _SHORTLIST, "dot_product")
    index = plan.tree(cells, cells // 3).score_ah(2, anisotropic_quantization_threshold=0.2).build()
    return lambda query, number: index.search(query, final_num_neighbors=number)[0]


INDEXES = {"lsh": _lsh, "annoy": _annoy, "hnsw": _hnsw, "ivfpq": _ivfpq, "scann": _scann}
AUTOMATIC = "ivfpq"


def check_index_installed(name: IndexName) -> IndexName:
    """Return an index's name, or raise an error that says how to install what it needs."""
    what, otherwise = f"The index `{name}`", "Or use `auto`."
    if name in ("annoy", "scann"):
        require(what, name, otherwise=otherwise)
    elif name in INDEXES:
        require(what, "faiss", install="faiss-cpu", otherwise=otherwise)
    return name


class Vectors:
    """A growing set of vectors. Those added since the index was built are searched exactly."""

    def __init__(self, index: IndexName = "auto") -> None:
        self._name = AUTOMATIC if index == "auto" else index
        self._is_automatic = index == "auto"
        self._index_from = {"auto": EXACT_UP_TO, "exact": np.inf}.get(index, _FEWEST)
        """How many vectors it takes for an index to be built."""
        self._buffer: Matrix = np.empty((0, 0), np.float32)
        self._size = self._indexed = 0
        self._shortlist: Shortlist = lambda query, number: []

    @property
    def rows(self) -> Matrix:
        """All the vectors, in the order that they were added."""
        return self._buffer[: self._size]

    def add(self, vector: Matrix) -> None:
        """Append a vector."""
        if self._size == len(self._buffer):
            self._buffer = np.resize(self._buffer, (max(64, self._size * 3 // 2), len(vector)))
        self._buffer[self._size] = vector
        self._size += 1

    def nearest(self, query: Matrix, number: int) -> NDArray[np.intp]:
        """Return the positions of the `number` vectors nearest to a query, the nearest first."""
        if self._size >= self._index_from and self._size - self._indexed > self._indexed // 4:
            self._build_index()
        listed = np.asarray(self._shortlist(query, max(number, _SHORTLIST)), np.intp)
        listed = listed[listed >= 0]  # A library pads a short list with -1.
        cosines = np.concatenate([self.rows[listed] @ query, self.rows[self._indexed :] @ query])
        positions = np.concatenate([listed, np.arange(self._indexed, self._size)])
        top = np.argpartition(-cosines, min(number, len(cosines)) - 1)[:number]
        return positions[top[np.lexsort((positions[top], -cosines[top]))]]

    def _build_index(self) -> None:
        if self._is_automatic and not is_installed("faiss"):
            self._index_from = np.inf
        else:
            self._shortlist, self._indexed = INDEXES[self._name](self.rows), self._size
