"""The textbook walk: one row at a time, over the tree's own arrays.

It needs no preparation and compiles quickly, so it serves small batches and sparse rows.
"""

from typing import NamedTuple

from flatcart._engine.data import FLOAT64, Compressed
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import address_in, load_number
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.views import Bytes, Floats, Indices, Ints
from flatcart._engine.problem import TreeArrays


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
    start, count = 0, len(levels)
    while count > 1:
        half = count >> 1
        start += half * (levels[start + half] <= x)
        count -= half
    return levels[start] == x


@inlined
def _find_leaf(tree: Routes, row_address: int, column_stride: int, number_type: int) -> int:
    node = 0
    while tree.feature[node] >= 0:
        x = load_number(row_address + tree.feature[node] * column_stride, number_type)
        if x <= tree.threshold[node]:
            goes_left = True
        elif x > tree.threshold[node]:
            goes_left = False
        else:  # the value is missing, or the split is categorical
            levels = tree.levels[tree.level_offsets[node] : tree.level_offsets[node + 1]]
            goes_with_missing = len(levels) == 0 or not is_listed(x, levels)
            goes_left = goes_with_missing == (tree.missing_go_to_left[node] != 0)
        node = node + 1 if goes_left else tree.right[node]
    return node


@kernel
def walk_dense(X: Strided, tree: Routes, leaves: Ints) -> None:
    for row in range(X.n_rows):
        leaves[row] = _find_leaf(
            tree, X.address + row * X.row_stride, X.column_stride, X.number_type
        )


@kernel
def walk_sparse(X: Compressed, zeros: Floats, tree: Routes, leaves: Ints) -> None:
    """Each row is written out over one row of `zeros`, which is then cleared again."""
    for row in range(len(leaves)):
        start, stop = X.starts[row], X.starts[row + 1]
        for cell in range(start, stop):
            zeros[X.indices[cell]] = X.values[cell]
        leaves[row] = _find_leaf(tree, address_in(zeros, 0), 8, FLOAT64)
        for cell in range(start, stop):
            zeros[X.indices[cell]] = 0.0
