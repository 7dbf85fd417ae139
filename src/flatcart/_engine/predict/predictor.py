"""Chooses the walk and the number of threads that suit the input."""

from itertools import product

import numpy as np

from flatcart._engine.cores import allowed_threads
from flatcart._engine.predict import blocked, packing, paths, plain, threads
from flatcart._engine.predict.layout import MAX_SIZE, PackedTree
from flatcart._engine.problem import SparseRows, TreeArrays

_FLOATS: frozenset[np.dtype] = frozenset({np.dtype(np.float32), np.dtype(np.float64)})
_CHUNK_CELLS = 2**17  # converted at a time, so that they are still in the cache when walked
_ROWS_BEFORE_PACKING = 2048  # small jobs should not wait for the blocked walk to compile
# A thread must get this many steps or cells to be worth waking, and this many to be worth starting.
_WORK_TO_WAKE = 60_000
_WORK_TO_START = 400_000


class Predictor:
    """Finds the leaves of one checked tree, which it packs once enough rows have come."""

    __slots__ = ("_n_features", "_numbers", "_packed", "_rows_seen", "_splits", "_tree")

    def __init__(self, tree: TreeArrays, n_features: int) -> None:
        self._tree = tree
        self._n_features = n_features
        self._splits = plain.splits_of(tree)
        self._packed: dict[np.dtype, PackedTree] = {}
        self._numbers: np.ndarray | None = None
        self._rows_seen = 0

    def lookup(
        self, X: np.ndarray | SparseRows, table: np.ndarray | None, n_threads: int | None
    ) -> np.ndarray:
        """Each row's leaf, or that leaf's entry in a C-ordered `table` with one entry a node."""
        shape = X.shape
        if len(shape) != 2 or shape[1] != self._n_features:
            raise ValueError(f"X has shape {shape}, but the tree reads {self._n_features} columns.")
        if isinstance(X, SparseRows):
            leaves = self._sparse_leaves(X, n_threads)
        elif shape[0] < blocked.BLOCK and X.dtype in _FLOATS:
            leaves = self._plain_leaves(X)
        elif table is None or table.dtype.hasobject:
            if self._numbers is None:
                self._numbers = np.arange(len(self._tree.feature))
            leaves = self._dense_entries(X, self._numbers, n_threads)
        else:
            return self._dense_entries(X, table, n_threads)
        return leaves if table is None else table.take(leaves, 0)

    def _plain_leaves(self, X: np.ndarray) -> np.ndarray:
        leaves = np.empty(len(X), np.int64)
        plain.dense_kernel(X.dtype)(X, self._splits, leaves)
        return leaves

    def _sparse_leaves(self, X: SparseRows, n_threads: int | None) -> np.ndarray:
        leaves = np.empty(X.shape[0], np.int64)
        walk = plain.sparse_kernel()

        def task(start: int, stop: int) -> None:
            zero_row = np.zeros((1, self._n_features))
            walk(X.data, X.indices, X.indptr[start:], zero_row, self._splits, leaves[start:stop])

        work = len(X.data) + 50 * len(leaves)
        threads.run_shares(task, len(leaves), _count_shares(work // _WORK_TO_START, n_threads))
        return leaves

    def _dense_entries(self, X: np.ndarray, table: np.ndarray, n_threads: int | None) -> np.ndarray:
        if X.dtype.kind not in "biuf":
            raise TypeError(f"X must hold real numbers, not {X.dtype}.")
        out = np.empty((len(X), *table.shape[1:]), table.dtype)
        self._rows_seen += len(X)
        if X.dtype in _FLOATS:
            self._fill(X, table, out, n_threads)
            return out

        dtype = np.dtype(np.float32 if np.can_cast(X.dtype, np.float32) else np.float64)
        chunk = max(_CHUNK_CELLS // self._n_features, 1)

        def task(start: int, stop: int) -> None:
            for first in range(start, stop, chunk):
                rows = slice(first, min(first + chunk, stop))
                self._fill(X[rows].astype(dtype), table, out[rows], 1)

        threads.run_shares(task, len(X), _count_shares(X.size // _WORK_TO_START, n_threads))
        return out

    def _fill(
        self, X: np.ndarray, table: np.ndarray, out: np.ndarray, n_threads: int | None
    ) -> None:
        packed = self._packed_for(X)
        if packed is None:
            table.take(self._plain_leaves(X), 0, out, "clip")
            return
        variant, packed = blocked.variant_for(X, packed)
        width = table.nbytes // len(table)
        work = len(X) * min(packed.sweep + 1, _WORK_TO_WAKE // blocked.BLOCK)
        n_shares = _count_shares(work // _WORK_TO_WAKE, n_threads)
        if n_shares > 1 and threads.prange_is_safe():
            blocked.walk_kernel(variant, True)(
                X, *packed, _bytes(table), _bytes(out), width, n_shares
            )
            return
        walk = blocked.walk_kernel(variant, False)

        def task(start: int, stop: int) -> None:
            walk(X[start:stop], *packed, _bytes(table), _bytes(out[start:stop]), width, 1)

        threads.run_shares(task, len(X), _count_shares(work // _WORK_TO_START, n_shares))

    def _packed_for(self, X: np.ndarray) -> PackedTree | None:
        if len(X) < blocked.BLOCK:
            return None
        if X.dtype not in self._packed:
            size = len(self._tree.feature) + len(self._tree.levels)
            if size > MAX_SIZE or self._rows_seen < _ROWS_BEFORE_PACKING + size // 16:
                return None
            self._packed[X.dtype] = packing.pack(self._tree, self._n_features, X.dtype)
        return self._packed[X.dtype]


def _count_shares(useful: int, n_threads: int | None) -> int:
    if useful < 2:
        return 1
    return max(min(useful, allowed_threads(), n_threads or useful), 1)


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.ravel().view(np.uint8)


def compile_all() -> None:
    """Compile every prediction kernel, or load it from the cache."""
    threads.start_layer()
    plain.sparse_kernel()
    paths.climb_kernel()
    for dtype in _FLOATS:
        plain.dense_kernel(dtype)
        packing.pack_kernel(dtype)
        for kind, parallel in product([("C", False), ("A", False), ("A", True)], [False, True]):
            blocked.walk_kernel(blocked.Variant(dtype, *kind), parallel)
