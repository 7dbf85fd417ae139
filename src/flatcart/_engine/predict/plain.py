"""The textbook walk: one row at a time, over the tree's own arrays.

It needs no preparation and compiles quickly, so it serves small batches and sparse rows.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types

from flatcart._engine.predict.signatures import compiled, helper, matrix, reads, uint64, writes
from flatcart._engine.problem import TreeArrays

SPLITS = types.Tuple(
    [reads(dtype) for dtype in (np.int64, np.float64, np.int64, np.uint8, np.int64, np.int32)]
)


def splits_of(tree: TreeArrays) -> tuple[np.ndarray, ...]:
    """The arrays that route a row. A left child follows its parent, so `left` is not needed."""
    return (
        tree.feature,
        tree.threshold,
        tree.right,
        tree.missing_go_to_left,
        tree.level_offsets,
        tree.levels,
    )


@helper
def is_listed(x: float, levels: np.ndarray, start: int, stop: int) -> bool:
    """Whether `x` is among `levels[start:stop]`, which ascend and are not empty."""
    count = stop - start
    while count > 1:
        half = count >> 1
        start += half * (levels[uint64(start + half)] <= x)
        count -= half
    return levels[uint64(start)] == x


@helper
def _find_leaf(X: np.ndarray, row: int, splits: tuple[np.ndarray, ...]) -> int:
    feature, threshold, right, missing_go_to_left, level_offsets, levels = splits
    node = uint64(0)
    while feature[node] >= 0:
        x = np.float64(X[uint64(row), uint64(feature[node])])
        following = node + uint64(1)
        if x <= threshold[node]:
            goes_left = True
        elif x > threshold[node]:
            goes_left = False
        else:  # the value is missing, or the split is categorical
            start, stop = level_offsets[node], level_offsets[following]
            listed = start < stop and is_listed(x, levels, start, stop)
            goes_left = listed != (missing_go_to_left[node] != 0)
        node = following if goes_left else uint64(right[node])
    return node


def _walk_dense(X: np.ndarray, splits: tuple[np.ndarray, ...], leaves: np.ndarray) -> None:
    for row in range(X.shape[0]):
        leaves[row] = _find_leaf(X, row, splits)


def _walk_sparse(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    zero_row: np.ndarray,
    splits: tuple[np.ndarray, ...],
    leaves: np.ndarray,
) -> None:
    for row in range(leaves.shape[0]):
        start, stop = uint64(indptr[row]), uint64(indptr[row + 1])
        for cell in range(start, stop):
            zero_row[0, uint64(indices[cell])] = data[cell]
        leaves[row] = _find_leaf(zero_row, 0, splits)
        for cell in range(start, stop):
            zero_row[0, uint64(indices[cell])] = 0.0


@cache
def dense_kernel(dtype: np.dtype) -> Callable[..., Any]:
    return compiled(_walk_dense, (matrix(dtype), SPLITS, writes(np.int64)), dtype.name, _nrt=False)


@cache
def sparse_kernel() -> Callable[..., Any]:
    csr = (reads(np.float64), reads(np.int32), reads(np.int64))
    return compiled(
        _walk_sparse, (*csr, writes(np.float64, 2), SPLITS, writes(np.int64)), _nrt=False
    )
