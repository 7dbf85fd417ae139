"""Chooses the walk and the number of threads that suit the input."""

from collections.abc import Callable
from typing import Any

import numpy as np

from flatcart._engine.jit.internals import allowed_threads
from flatcart._engine.jit.vectors import has_avx512
from flatcart._engine.predict import blocked, packing, plain, sparse, threads, tiles
from flatcart._engine.predict.forest.tiles import declare_hop
from flatcart._engine.predict.layout import BLOCK, MAX_SIZE, PackedTree, Walk, call_walk
from flatcart._engine.problem import SparseRows, TreeArrays
from flatcart._engine.team import Team

_FLOATS: frozenset[np.dtype] = frozenset({np.dtype(np.float32), np.dtype(np.float64)})
_CHUNK_CELLS = 2**17  # converted at a time, so that they are still in the cache when walked
_ROWS_BEFORE_PACKING = 2048  # small jobs should not wait for the blocked walk to compile
_NODES_A_ROW = 16  # are packed in the time that the plain walk takes for one row
_BLOCKED_STEP = 2  # takes as long as this many steps through tiles
_SPARSE_ROW_STEPS = 50  # a usual path
# A thread must get this many steps or cells to be worth waking, and this many to be worth starting.
_WORK_TO_WAKE, _WORK_TO_START = 60_000, 400_000
_MOST_STEPS, _MOST_SPARSE_ROWS = 2**28, 2**14  # of one call to a kernel, so that Ctrl-C is heard


class Predictor:
    """Finds the leaves of one checked tree, which it packs once enough rows have come."""

    __slots__ = ("_n_features", "_numbers", "_packed", "_routes", "_rows_seen", "_tree")

    def __init__(self, tree: TreeArrays, n_features: int) -> None:
        self._tree = tree
        self._n_features = n_features
        self._routes = plain.routes_of(tree)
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
        elif shape[0] < BLOCK and X.dtype in _FLOATS:
            leaves = np.empty(shape[0], np.int64)
            plain.walk_dense(X, self._routes, leaves)
        elif table is None or table.dtype.hasobject:
            if self._numbers is None:
                self._numbers = np.arange(len(self._tree.feature), dtype=np.int64)
            leaves = self._dense_entries(X, self._numbers, n_threads)
        else:
            return self._dense_entries(X, table, n_threads)
        return leaves if table is None else table.take(leaves, 0)

    @staticmethod
    def repeats_cells(X: SparseRows) -> bool:
        return not X.is_tidy and sparse.has_repeats(X.indptr, X.indices, _no_ends(X))

    def _sparse_leaves(self, X: SparseRows, n_threads: int | None) -> np.ndarray:
        leaves = np.empty(X.shape[0], np.int64)

        def walk_rows(start: int, stop: int) -> None:
            rows = X.indptr[start:], X.indices, X.data[None], X.is_tidy
            if not sparse.walk_sparse(*rows, _no_ends(X), self._routes, leaves[start:stop]):
                raise sparse.RepeatedCellError

        work = len(X.data) + _SPARSE_ROW_STEPS * len(leaves)
        _share_rows(walk_rows, len(leaves), _MOST_SPARSE_ROWS, work, n_threads)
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

        def convert_and_fill(start: int, stop: int) -> None:
            self._fill(X[start:stop].astype(dtype), table, out[start:stop], 1)

        _share_rows(convert_and_fill, len(X), _CHUNK_CELLS // self._n_features, X.size, n_threads)
        return out

    def _fill(
        self, X: np.ndarray, table: np.ndarray, out: np.ndarray, n_threads: int | None
    ) -> None:
        tree, n_rows = self._packed_for(X), len(X)
        if tree is None:
            leaves = np.empty(n_rows, np.int64)
            plain.walk_dense(X, self._routes, leaves)
            table.take(leaves, 0, out, "clip")
            return
        walk_rows = _choose_walk(X, tree)
        walk = Walk(
            X=X,
            tree=tree,
            table=table.ravel().view(np.uint8),
            out=out.ravel().view(np.uint8),
            entry_bytes=table.nbytes // len(table),
        )
        work = n_rows * (tree.shared_depth + 1) * (1 if len(tree.tiles) else _BLOCKED_STEP)
        most_rows = _MOST_STEPS // (tree.depth + 1)
        n_shares = count_threads(min(work // _WORK_TO_WAKE, n_rows // BLOCK), n_threads)
        if n_shares > 1 and threads.prange_is_safe():
            address, step = call_walk.address_of(walk_rows), n_shares * max(most_rows, BLOCK)
            for start in range(0, n_rows, step):
                threads.walk_in_parallel(address, walk, start, min(start + step, n_rows), n_shares)
        else:
            _share_rows(lambda *rows: walk_rows(walk, *rows), n_rows, most_rows, work, n_shares)

    def _packed_for(self, X: np.ndarray) -> PackedTree | None:
        if len(X) < BLOCK:
            return None
        if X.dtype not in self._packed:
            size = len(self._tree.feature) + len(self._tree.levels)
            if size > MAX_SIZE or self._rows_seen < _ROWS_BEFORE_PACKING + size // _NODES_A_ROW:
                return None
            self._packed[X.dtype] = packing.pack(self._tree, self._n_features, X.dtype)
        return self._packed[X.dtype]


def _choose_walk(X: np.ndarray, tree: PackedTree) -> Any:
    has_rows, categorical = X.strides[1] == X.itemsize, len(tree.sets) > 0
    if len(tree.tiles) and X.itemsize in X.strides:
        return tiles.walk_kernel(not has_rows)
    return blocked.walk_kernel(blocked.Variant(X.dtype, has_rows and not categorical, categorical))


def _no_ends(X: SparseRows) -> np.ndarray:
    return np.zeros(X.shape[1], np.int64)


def count_threads(useful: int, n_threads: int | None) -> int:
    if useful < 2:
        return 1
    return max(min(useful, allowed_threads(), n_threads or useful), 1)


def _share_rows(
    task: Callable[[int, int], None], n_rows: int, most_rows: int, work: int, n_threads: int | None
) -> None:
    """Call `task(start, stop)` on even shares of about `most_rows` at most, on plain threads."""
    n_threads = count_threads(work // _WORK_TO_START, n_threads)
    if n_threads == 1 and n_rows <= most_rows:
        return task(0, n_rows)
    n_shares = n_threads * (1 + n_rows // (n_threads * max(most_rows, 1)))
    edges = [share * n_rows // n_shares for share in range(n_shares + 1)]
    with Team(n_threads) as team:
        team.map(lambda share: task(edges[share], edges[share + 1]), range(n_shares), work)


def declare_variants() -> None:
    """Declare each kernel that is otherwise built when an input first needs it."""
    threads.start_layer()
    if has_avx512():
        for by_columns in False, True:
            tiles.walk_kernel(by_columns)
        for has_sets in False, True:
            declare_hop(has_sets)
    for dtype in _FLOATS:
        packing.pack_kernel(dtype)
        for contiguous, categorical in (True, False), (False, False), (False, True):
            blocked.walk_kernel(blocked.Variant(dtype, contiguous, categorical))
