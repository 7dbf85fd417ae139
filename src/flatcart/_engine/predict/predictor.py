"""Chooses the walk that suits the input."""

import numpy as np

from flatcart._engine.predict import paths, plain
from flatcart._engine.problem import SparseRows, TreeArrays

FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class Predictor:
    def __init__(self, tree: TreeArrays, n_features: int) -> None:
        self._splits = plain.splits_of(tree)
        self._n_features = n_features

    def lookup(
        self, X: np.ndarray | SparseRows, table: np.ndarray | None, n_threads: int | None
    ) -> np.ndarray:
        if len(X.shape) != 2 or X.shape[1] != self._n_features:
            raise ValueError(f"X has shape {X.shape}; expected {self._n_features} columns.")
        leaves = np.empty(X.shape[0], np.int64)
        if isinstance(X, SparseRows):
            zero_row = np.zeros((1, X.shape[1]))
            plain.sparse_kernel()(X.data, X.indices, X.indptr, zero_row, self._splits, leaves)
        else:
            X = X if X.dtype in FLOATS else X.astype(np.float64)
            plain.dense_kernel(X.dtype)(X, self._splits, leaves)
        return leaves if table is None else table.take(leaves, 0)


def compile_all() -> None:
    """Compile every prediction kernel, or load it from the cache."""
    for dtype in FLOATS:
        plain.dense_kernel(dtype)
    plain.sparse_kernel()
    paths.climb_kernel()
