"""The plain walk for sparse rows, whose cells may be in any order.

An array of `ends` begins as zeros, and notes for each feature where the last of its cells so far
ends. So a row has the features whose ends lie beyond its start, and nothing is ever erased.
"""

from flatcart._engine.data import cell_address, dense_cell
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import prefetch
from flatcart._engine.jit.structs import Strided
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.predict.plain import Routes, child

_AHEAD, _CELLS_A_LINE, _LINES_A_ROW = 256, 16, 4


class RepeatedCellError(Exception):
    """A row has two cells of one feature, which the walk cannot add up."""


@inlined
def _note_cells(indices: Indices, start: int, stop: int, ends: Ints) -> bool:
    """Returns whether a feature comes twice."""
    signs = 0
    for cell in range(start, stop):
        feature = indices[cell]
        signs |= start - ends[feature]
        ends[feature] = cell + 1
    return signs < 0


@kernel
def walk_sparse(
    starts: Ints,
    indices: Indices,
    stored: Strided,
    is_tidy: bool,
    ends: Ints,
    tree: Routes,
    leaves: Ints,
) -> bool:
    """`stored` has the values as one row. Returns False on meeting a repeated cell."""
    for row in range(len(leaves)):
        start, node = starts[row], 0
        # Too few of the values are read for the processor to foresee it.
        for line in range(_LINES_A_ROW):
            prefetch(cell_address(stored, 0, start + _AHEAD + line * _CELLS_A_LINE))
        if is_tidy:  # two calls, so that this one is compiled without the check
            _note_cells(indices, start, starts[row + 1], ends)
        elif _note_cells(indices, start, starts[row + 1], ends):
            return False
        while tree.feature[node] >= 0:
            end = ends[tree.feature[node]]
            node = child(tree, node, dense_cell(stored, 0, end - 1) if end > start else 0.0)
        leaves[row] = node
    return True


@kernel
def has_repeats(starts: Ints, indices: Indices, ends: Ints) -> bool:
    for row in range(len(starts) - 1):
        if _note_cells(indices, starts[row], starts[row + 1], ends):
            return True
    return False
