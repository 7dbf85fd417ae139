"""The textbook walk: one row at a time, over the tree's own arrays.

It needs no preparation and compiles quickly, so it serves small batches.
"""

from typing import NamedTuple

from flatcart._engine.data import dense_cell, place_among
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import smaller
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.views import Bytes, Floats, Indices, Ints
from flatcart._engine.problem import UNLIMITED, TreeArrays


@struct
class Routes(NamedTuple):
    """The arrays that route a row. A left child follows its parent, so `left` is not needed."""

    feature: Ints
    threshold: Floats
    right: Ints
    missing_go_to_left: Bytes
    level_offsets: Ints
    levels: Indices


def routes_of(tree: TreeArrays) -> Routes:
    return Routes(
        feature=tree.feature,
        threshold=tree.threshold,
        right=tree.right,
        missing_go_to_left=tree.missing_go_to_left,
        level_offsets=tree.level_offsets,
        levels=tree.levels,
    )


@inlined
def is_listed(x: float, levels: Indices) -> bool:
    """Whether `x` is among `levels`, which ascend and are not empty."""
    code = int(smaller(abs(x), UNLIMITED))  # NaN too is then a valid integer
    return levels[place_among(code, levels)] == x


@inlined
def child(tree: Routes, node: int, x: float) -> int:
    if x <= tree.threshold[node]:
        goes_left = True
    elif x > tree.threshold[node]:
        goes_left = False
    else:  # the value is missing, or the split is categorical
        levels = tree.levels[tree.level_offsets[node] : tree.level_offsets[node + 1]]
        goes_with_missing = len(levels) == 0 or not is_listed(x, levels)
        goes_left = goes_with_missing == (tree.missing_go_to_left[node] != 0)
    return node + 1 if goes_left else tree.right[node]


@kernel
def walk_dense(X: Strided, tree: Routes, leaves: Ints) -> None:
    for row in range(X.n_rows):
        node = 0
        while tree.feature[node] >= 0:
            node = child(tree, node, dense_cell(X, row, tree.feature[node]))
        leaves[row] = node
