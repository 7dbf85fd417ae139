"""The alpha at which cost-complexity pruning turns each split into a leaf.

A split goes together with those below it that would outlast it, and their common alpha is the
mean of their gains. One bottom-up pass finds these groups: each subtree keeps its groups in a
heap, highest alpha first, and a split absorbs groups until none would outlast its own.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from flatcart._engine.predict.signatures import compiled, helper, reads, writes

_EMPTY = -1


def collapse_alphas(right: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Each split's alpha, which never exceeds its parent's; 0 for a leaf."""
    alpha, size = np.zeros((2, len(right)))
    heaps = np.full((len(right) + 1, 2), _EMPTY, np.int64)
    collapse_kernel()(right, gain.copy(), size, heaps, alpha)
    return alpha


@helper
def _merge(heaps: np.ndarray, alpha: np.ndarray, first: int, second: int) -> int:
    """Merge two skew heaps, whose children are the rows of `heaps`. Its last row is a spare."""
    spare = tail = heaps.shape[0] - 1
    while first != _EMPTY and second != _EMPTY:
        if alpha[first] < alpha[second]:
            first, second = second, first
        heaps[tail, 0] = tail = first
        first = heaps[tail, 1]
        heaps[tail, 1] = heaps[tail, 0]
    heaps[tail, 0] = second if first == _EMPTY else first
    return heaps[spare, 0]


def _collapse(
    right: np.ndarray, gain: np.ndarray, size: np.ndarray, heaps: np.ndarray, alpha: np.ndarray
) -> None:
    n_nodes = right.shape[0]
    for node in range(n_nodes - 1, -1, -1):
        if right[node] < 0:
            continue
        # A subtree's own root tops its heap, having absorbed every group above it.
        first = node + 1 if right[node + 1] >= 0 else _EMPTY
        second = right[node] if right[right[node]] >= 0 else _EMPTY
        top = _merge(heaps, alpha, first, second)
        size[node] = 1.0
        while top != _EMPTY and alpha[top] > gain[node] / size[node]:
            gain[node] += gain[top]
            size[node] += size[top]
            top = _merge(heaps, alpha, heaps[top, 0], heaps[top, 1])
        alpha[node] = gain[node] / size[node]
        heaps[node, 0] = top

    for node in range(n_nodes):
        if right[node] >= 0:
            for child in (node + 1, right[node]):
                if alpha[child] > alpha[node]:
                    alpha[child] = alpha[node]


@cache
def collapse_kernel() -> Callable[..., Any]:
    floats = writes(np.float64)
    return compiled(
        _collapse, (reads(np.int64), floats, floats, writes(np.int64, 2), floats), _nrt=False
    )
