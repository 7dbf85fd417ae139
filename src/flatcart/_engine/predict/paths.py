"""The nodes between the root and a leaf."""

import numpy as np

from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.views import Ints


@kernel
def _climb(leaves: Ints, parent: Ints, indptr: Ints, nodes: Ints) -> None:
    for row in range(len(leaves)):
        node = leaves[row]
        for position in range(indptr[row + 1] - 1, indptr[row] - 1, -1):
            nodes[position] = node
            node = parent[node]


def paths_to(
    leaves: np.ndarray, parent: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The CSR `indices` and `indptr` of the nodes from the root down to each of `leaves`."""
    indptr = np.zeros(len(leaves) + 1, np.int64)
    np.cumsum(depth.take(leaves) + 1, out=indptr[1:])
    nodes = np.empty(indptr[-1], np.int64)
    _climb(leaves, parent, indptr, nodes)
    return nodes, indptr
