"""Depths of nodes, and the nodes between the root and a leaf."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import uint64

from flatcart._engine.predict.signatures import compiled, reads, writes


def parents(right: np.ndarray) -> np.ndarray:
    """Each node's parent; -1 for the root."""
    parent = np.arange(-1, len(right) - 1)
    splits = np.flatnonzero(right >= 0)
    parent[right[splits]] = splits
    return parent


def depths(right: np.ndarray) -> np.ndarray:
    """Each node's distance from the root, by pointer doubling, which needs no compiling."""
    ancestor = np.maximum(parents(right), 0)
    depth = np.minimum(np.arange(len(right)), 1)
    while ancestor.any():
        depth += depth[ancestor]
        ancestor = ancestor[ancestor]
    return depth


def reachable(right: np.ndarray, is_split: np.ndarray) -> np.ndarray:
    """Which nodes remain when only those in `is_split` keep their children."""
    parent = parents(right)
    ancestor = np.maximum(parent, 0)
    remains = is_split[ancestor]
    remains[0] = True
    while ancestor.any():
        remains &= remains[ancestor]
        ancestor = ancestor[ancestor]
    return remains


def _climb(leaves: np.ndarray, parent: np.ndarray, indptr: np.ndarray, nodes: np.ndarray) -> None:
    for row in range(leaves.shape[0]):
        node = leaves[row]
        for position in range(indptr[row + 1] - 1, indptr[row] - 1, -1):
            nodes[uint64(position)] = node
            node = parent[uint64(node)]


@cache
def climb_kernel() -> Callable[..., Any]:
    return compiled(_climb, (*[reads(np.int64)] * 3, writes(np.int64)), _nrt=False)


def paths_to(
    leaves: np.ndarray, parent: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The CSR `indices` and `indptr` of the nodes from the root down to each of `leaves`."""
    indptr = np.zeros(len(leaves) + 1, np.int64)
    np.cumsum(depth.take(leaves) + 1, out=indptr[1:])
    nodes = np.empty(indptr[-1], np.int64)
    climb_kernel()(leaves, parent, indptr, nodes)
    return nodes, indptr
