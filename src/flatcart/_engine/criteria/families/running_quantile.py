"""The weighted quantile of a growing set of rows, by a tree over the ranks of their targets.

The tree has sixteen children to a node, and is stored from the root down, one depth after another.
A node holds two vectors: for each child, the weight and the weighted sum of the children before it.
Rows are only ever added, so no sum loses digits.
"""

from typing import NamedTuple

from flatcart._engine.jit.decorators import inlined
from flatcart._engine.jit.intrinsics import clear, larger, smaller
from flatcart._engine.jit.vectors import LANES, add_beyond, count_less
from flatcart._engine.jit.views import Floats

_DIGIT_BITS = 4  # of a rank, which choose among a node's children
_NODE_FLOATS = 2 * LANES


class RankTree(NamedTuple):
    floats: Floats
    last_rank: int
    root_shift: int  # where the digit of a rank is that chooses among the root's children


def count_floats(n_ranks: int) -> int:
    """The nodes take under 32 / 15 floats a rank, and each of at most eight depths rounds up."""
    return 3 * n_ranks + 8 * _NODE_FLOATS


@inlined
def _floats_at_depth(last_rank: int, shift: int) -> int:
    return _NODE_FLOATS * ((last_rank >> (shift + _DIGIT_BITS)) + 1)


@inlined
def make_rank_tree(memory: Floats, n_ranks: int) -> RankTree:
    last_rank, shift = n_ranks - 1, 0
    size = _floats_at_depth(last_rank, shift)
    while last_rank >> (shift + _DIGIT_BITS):
        shift += _DIGIT_BITS
        size += _floats_at_depth(last_rank, shift)
    clear(memory[:size])
    return RankTree(floats=memory[:size], last_rank=last_rank, root_shift=shift)


@inlined
def add_rank(tree: RankTree, rank: int, weight: float, amount: float) -> None:
    start = 0
    for shift in range(tree.root_shift, -1, -_DIGIT_BITS):
        node = start + _NODE_FLOATS * (rank >> (shift + _DIGIT_BITS))
        child = (rank >> shift) & (LANES - 1)
        add_beyond(tree.floats, node, child, weight)
        add_beyond(tree.floats, node + LANES, child, amount)
        start += _floats_at_depth(tree.last_rank, shift)


@inlined
def find_rank(tree: RankTree, goal: float) -> tuple[int, float, float]:
    """The first rank at which the weight reaches `goal`, and the weight and sum before it."""
    start, rank, weight, amount = 0, 0, 0.0, 0.0
    for shift in range(tree.root_shift, -1, -_DIGIT_BITS):
        node = start + _NODE_FLOATS * rank
        child = larger(count_less(tree.floats, node, goal - weight) - 1, 0)
        child = smaller(child, (tree.last_rank >> shift) - LANES * rank)
        weight += tree.floats[node + child]
        amount += tree.floats[node + LANES + child]
        rank = LANES * rank + child
        start += _floats_at_depth(tree.last_rank, shift)
    return rank, weight, amount
