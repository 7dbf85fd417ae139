"""Cuts the rows into blocks that suit a forest, and shares those among threads."""

from typing import Any

import numpy as np

from flatcart._engine.data import NOT_SPARSE, Compressed
from flatcart._engine.jit.structs import NUMBER_TYPES
from flatcart._engine.jit.views import NO_BYTES2, NO_FLOATS2
from flatcart._engine.predict.forest.compact import CompactTrees
from flatcart._engine.predict.forest.job import MOST_LANES, N_LANES, Job, Room
from flatcart._engine.predict.forest.links import link
from flatcart._engine.predict.forest.tiles import can_tile, make_block, make_tiles
from flatcart._engine.predict.forest.walk import walk_block
from flatcart._engine.predict.predictor import count_threads
from flatcart._engine.problem import SparseRows
from flatcart._engine.team import NEVER_STOP, NO_ITEM, Team

_READ_IN_PLACE = frozenset(map(np.dtype, NUMBER_TYPES))
_NO_NODES, _NO_ROWS = np.empty((0, 0), np.int64), np.empty(0, np.uint8)
# Small trees all stay in the cache beside a small block. A large tree is fetched anew for each
# block, which must be large enough to pay for that; and larger still if tiles are cut for it.
_BLOCK_CELLS = {False: (2**15, 32), True: (2**17, 512)}  # the least, and for each split of a tree
_MOST_CELLS, _MOST_TABLE = 2**21, 2**17
_LEAF_STEPS = 4  # what it costs to begin a walk and to note its leaf; a step is a nanosecond
_WORK_TO_START = 150_000  # steps that are worth a thread


class ForestPredictor:
    """Finds the leaves of checked trees."""

    def __init__(self, trees: CompactTrees, n_features: int, width: int) -> None:
        self._splits, self._leaves, depth = link(trees)
        self._n_trees, self._n_features, self._width = len(trees.node_counts), n_features, width
        self._swing = 1.0 if len(self._leaves.labels) else _find_swing(trees)
        self._n_columns = len(self._splits.features) + 1
        self._row_work = int(self._n_trees * (depth + _LEAF_STEPS)) + self._n_columns
        self._dense_block_rows = self._count_block_rows(partitions=not can_tile(self._splits))
        self._sparse_block_rows = self._count_block_rows(partitions=False)

    def sums(
        self,
        X: np.ndarray | SparseRows,
        as_printed: bool,
        n_threads: int | None,
        counted: np.ndarray | None,
        until_settled: bool,
    ) -> np.ndarray:
        """Of the leaves' values, added in the order of the trees: (rows, components).

        `until_settled` leaves out the last trees where they cannot change which sum is largest.
        """
        n_rows = self._count_rows(X)
        mask = NO_BYTES2
        if counted is not None:
            if counted.shape != (expected := (self._n_trees, n_rows)):
                raise ValueError(f"counted has shape {counted.shape}, not {expected}.")
            mask = np.ascontiguousarray(counted, bool).view(np.uint8)
        sums = np.zeros((n_rows, self._width))
        swing = self._swing if until_settled else 0.0
        self._run(self._job(X, as_printed, mask, sums, _NO_NODES, swing), n_rows, n_threads)
        return sums

    def leaves(
        self, X: np.ndarray | SparseRows, as_printed: bool, n_threads: int | None
    ) -> np.ndarray:
        """As each tree numbers its nodes: (rows, trees)."""
        nodes = np.empty((self._count_rows(X), self._n_trees), np.int64)
        job = self._job(X, as_printed, NO_BYTES2, NO_FLOATS2, nodes, 0.0)
        self._run(job, len(nodes), n_threads)
        return nodes

    def _count_block_rows(self, partitions: bool) -> int:
        least_cells, cells_a_split = _BLOCK_CELLS[can_tile(self._splits)]
        row_cells = self._n_columns + 2 * self._width  # its sums take room in the cache too
        tree_cells = cells_a_split * len(self._splits.kinds) // self._n_trees
        cells = max(least_cells, tree_cells, MOST_LANES * row_cells if partitions else 0)
        return max(min(cells, _MOST_CELLS) // row_cells, 1)

    def _count_rows(self, X: np.ndarray | SparseRows) -> int:
        shape = X.shape
        if len(shape) != 2 or shape[1] != self._n_features:
            raise ValueError(
                f"X has shape {shape}, but the forest reads {self._n_features} columns."
            )
        return shape[0]

    def _job(self, X: np.ndarray | SparseRows, as_printed: bool, *rest: Any) -> Job:
        """`rest` are the job's last four fields."""
        if isinstance(X, SparseRows):
            as_printed = as_printed and X.data.dtype.type is np.float32
            values = np.ascontiguousarray(X.data, np.float64)
            sparse = Compressed(starts=X.indptr, indices=X.indices, values=values)
            return Job(self._splits, self._leaves, NO_FLOATS2, sparse, as_printed, *rest)
        as_printed = as_printed and X.dtype.type is np.float32
        if X.dtype not in _READ_IN_PLACE:
            if X.dtype.kind not in "biuf":
                raise TypeError(f"X must hold real numbers, not {X.dtype}.")
            X = X.astype(np.float64)
        return Job(self._splits, self._leaves, X, NOT_SPARSE, as_printed, *rest)

    def _make_room(self, job: Job, n_rows: int) -> Room:
        tiles, hop = make_tiles(self._splits, n_rows)
        block = (
            make_block(n_rows, self._n_columns)
            if hop
            else np.zeros((n_rows, self._n_columns), np.int32)
        )
        table = np.empty(min(n_rows // 2 * self._width, _MOST_TABLE))
        unsettled = np.empty(n_rows, np.uint8) if job.swing and n_rows >= N_LANES else _NO_ROWS
        return Room(block=block, table=table, unsettled=unsettled, tiles=tiles, hop=hop)

    def _run(self, job: Job, n_rows: int, n_threads: int | None) -> None:
        work = n_rows * self._row_work
        block_rows = self._sparse_block_rows if len(job.sparse.starts) else self._dense_block_rows
        if work < _WORK_TO_START and n_rows <= block_rows:
            if n_rows:
                walk_block(job, 0, n_rows, self._make_room(job, n_rows), NEVER_STOP)
            return
        n_threads = count_threads(min(work // _WORK_TO_START, n_rows), n_threads)
        n_blocks = n_threads * (1 + (n_rows - 1) // (n_threads * block_rows))
        size = 1 + (n_rows - 1) // n_blocks
        starts = range(0, n_rows, size)

        def walk_blocks(_: int, claims: np.ndarray) -> None:
            room = self._make_room(job, size)
            while (item := team.claim(claims)) != NO_ITEM:
                walk_block(job, starts[item], min(starts[item] + size, n_rows), room, team.stop)

        with Team(n_threads) as team:
            team.share(walk_blocks, len(starts), work)


def _find_swing(trees: CompactTrees) -> float:
    """At most 1, unless someone has given the leaves other values than fractions."""
    if not len(trees.class_counts):
        return 0.0
    fractions = trees.fractions()
    return float(fractions.max(initial=0)) - float(fractions.min(initial=0))
