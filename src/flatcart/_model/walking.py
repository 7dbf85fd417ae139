"""The nodes that rows pass on the way to their leaves, in a tree or a forest."""

from typing import Any

import numpy as np

from flatcart._engine import paths_to
from flatcart._optional import needs_extra


def path_matrix(leaves: np.ndarray, parents: np.ndarray, depths: np.ndarray) -> Any:
    """A CSR matrix with 1 for each node on the way to a row's `leaves`, which are one a tree."""
    with needs_extra("sparse"):
        from scipy import sparse
    n_rows, n_trees = leaves.shape
    nodes, starts = paths_to(leaves.ravel(), parents, depths)
    ones = np.ones(len(nodes), np.int64)
    return sparse.csr_matrix((ones, nodes, starts[::n_trees]), shape=(n_rows, len(parents)))
