"""Taking the splits of a grown tree in the order in which best-first growth would make them."""

from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.problem import LEAF
from flatcart._engine.subtrees import Subtree


@struct
class _Splits(NamedTuple):
    """By node, of all the subtrees end to end."""

    left: Ints
    gain: Floats
    stand_in: Ints  # the node itself, or the root of its graft
    turn: Ints  # when it became a candidate; of equal gains, the earlier leads
    heap: Ints  # the candidates, with the leader on top


@inlined
def _leads(splits: _Splits, node: int, other: int) -> bool:
    if splits.gain[node] == splits.gain[other]:
        return splits.turn[node] < splits.turn[other]
    return splits.gain[node] > splits.gain[other]


@helper
def _push(splits: _Splits, size: int, node: int, turn: int) -> int:
    """Make the node a candidate unless it is a leaf. Returns the heap's new size."""
    while splits.stand_in[node] != node:
        node = splits.stand_in[node]
    if splits.left[node] == LEAF:
        return size
    heap, place, splits.turn[node] = splits.heap, size, turn
    while place and _leads(splits, node, heap[(place - 1) >> 1]):
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = node
    return size + 1


@inlined
def _pop(splits: _Splits, size: int) -> int:
    heap, place = splits.heap, 0
    leader, last = heap[0], heap[size - 1]
    while 2 * place + 2 < size:
        child = 2 * place + 1
        child += child + 2 < size and _leads(splits, heap[child + 1], heap[child])
        if _leads(splits, last, heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return leader


@kernel
def _take_best(splits: _Splits, taken: Ints) -> int:
    """Fill `taken` as far as there are splits, and count them."""
    size, n_taken = _push(splits, 0, 0, 0), 0
    while size and n_taken < len(taken):
        taken[n_taken] = node = _pop(splits, size)
        n_taken += 1
        size = _push(splits, size - 1, splits.left[node], 2 * n_taken)
        size = _push(splits, size, splits.left[node] + 1, 2 * n_taken + 1)
    return n_taken


def _find_best(root: Subtree, n_splits: int) -> tuple[dict[Subtree, slice], np.ndarray]:
    """Where each subtree lies among all the nodes, and the first splits among those."""
    parts, spans, n_nodes = [root], {}, 0
    for part in parts:
        parts += part.stubs
        spans[part] = slice(n_nodes, n_nodes + len(part.nodes))
        n_nodes += len(part.nodes)
    left, turn, heap = np.empty((3, n_nodes), np.int64)
    gain, stand_in = np.empty(n_nodes), np.arange(n_nodes, dtype=np.int64)
    for part, span in spans.items():
        own_left = part.nodes["left"]
        left[span] = np.where(own_left == LEAF, LEAF, own_left + span.start)
        gain[span] = part.nodes["gain"]
        for graft, stubs in part.stubs.items():
            stand_in[span][stubs] = spans[graft].start + np.arange(len(stubs))
    splits = _Splits(left=left, gain=gain, stand_in=stand_in, turn=turn, heap=heap)
    taken = np.empty(min(n_splits, n_nodes), np.int64)
    return spans, taken[: _take_best(splits, taken)]


def first_splits(root: Subtree, n_splits: int) -> list[tuple[Subtree, int]]:
    """In order, each as its subtree and its node there."""
    spans, taken = _find_best(root, n_splits)
    return [
        (part, node - span.start)
        for node in taken.tolist()
        for part, span in spans.items()
        if span.start <= node < span.stop
    ]


def keep_best_first(root: Subtree, max_leaves: int) -> None:
    """Undo all splits but those that best-first growth would make."""
    spans, taken = _find_best(root, max_leaves - 1)
    is_undone = np.ones(sum(len(part.nodes) for part in spans), bool)
    is_undone[taken] = False
    for part, span in spans.items():
        part.nodes["left"][is_undone[span]] = LEAF
