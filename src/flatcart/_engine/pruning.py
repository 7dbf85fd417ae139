"""The alpha at which cost-complexity pruning turns each split into a leaf.

A split goes together with those below it that would outlast it, and their common alpha is the
mean of their gains. One bottom-up pass finds these groups: each subtree keeps its groups in a
heap, highest alpha first, and a split absorbs groups until none would outlast its own.
"""

import numpy as np

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.views import Floats, Ints, Ints2

_EMPTY = -1


def collapse_alphas(right: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Each split's alpha, which never exceeds its parent's; 0 for a leaf."""
    alpha, size = np.zeros((2, len(right)))
    heaps = np.full((len(right) + 1, 2), _EMPTY, np.int64)
    _group_splits(right, gain.copy(), size, heaps, alpha)
    return alpha


@inlined
def _merge(heaps: Ints2, alpha: Floats, first: int, second: int) -> int:
    """Merge two skew heaps, whose children are the rows of `heaps`. Its last row is a spare."""
    spare = tail = len(heaps) - 1
    while first != _EMPTY and second != _EMPTY:
        if alpha[first] < alpha[second]:
            first, second = second, first
        heaps[tail, 0] = first
        tail = first
        first = heaps[tail, 1]
        heaps[tail, 1] = heaps[tail, 0]
    heaps[tail, 0] = second if first == _EMPTY else first
    return heaps[spare, 0]


@kernel
def _group_splits(right: Ints, gain: Floats, size: Floats, heaps: Ints2, alpha: Floats) -> None:
    for node in range(len(right) - 1, -1, -1):
        if right[node] < 0:
            continue
        # A subtree's own root heads its heap, having absorbed every group above it.
        first = node + 1 if right[node + 1] >= 0 else _EMPTY
        second = right[node] if right[right[node]] >= 0 else _EMPTY
        head = _merge(heaps, alpha, first, second)
        size[node] = 1.0
        while head != _EMPTY and alpha[head] > gain[node] / size[node]:
            gain[node] += gain[head]
            size[node] += size[head]
            head = _merge(heaps, alpha, heaps[head, 0], heaps[head, 1])
        alpha[node] = gain[node] / size[node]
        heaps[node, 0] = head

    for node in range(len(right)):
        if right[node] >= 0:
            for child in (node + 1, right[node]):
                if alpha[child] > alpha[node]:
                    alpha[child] = alpha[node]
