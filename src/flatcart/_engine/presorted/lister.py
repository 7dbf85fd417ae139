"""What writing attribute lists takes: X in its forms, and one thread's memory."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.data import NOT_SPARSE, Compressed
from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import join_halves, low_half
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.views import (
    NO_BYTES2,
    NO_FLOATS,
    NO_FLOATS2,
    NO_INTS,
    Bytes,
    Bytes2,
    Floats,
    Indices,
    Ints,
)
from flatcart._engine.problem import InfiniteValueError, SparseRows
from flatcart._engine.sorting import Sorter, make_sorter

_FEW_SPARSE_ROWS = 64  # are quicker to read than the columns in which they have nothing
WIDEST_SORT = 64  # entries that are sorted in registers. Memory for sorting has so many to spare


@struct
class Ranks(NamedTuple):
    """X as integers with its values' order and signs. A category's rank is its code."""

    # Of a dense X:
    cells: Bytes2 = NO_BYTES2  # by feature and row
    is_narrow: bool = False  # whether they are int16, or else int32
    missing: Ints = NO_INTS  # by feature: the rank of NaN, which is just above the rest
    # Or else the attribute lists of the whole table, and where each feature's starts:
    lists: Ints = NO_INTS
    starts: Ints = NO_INTS
    values: Floats = NO_FLOATS  # of their ranks, if those are quicker to read than X


NO_RANKS = Ranks()


@struct
class Marks(NamedTuple):
    """The node that was last listed, for listings that go through whole columns."""

    node: Ints  # one word: its first row and its count
    table_rows: Indices
    has_row: Bytes  # by row of X
    own_rows: Indices  # by row of X: its number in the lister
    features: Ints  # the small node that last had a cell of each feature


def _make_marks(most_rows: int, n_table_rows: int, n_features: int) -> Marks:
    return Marks(
        node=np.zeros(1, np.int64),
        table_rows=np.empty(most_rows, np.int32),
        has_row=np.zeros(n_table_rows, np.uint8),
        own_rows=np.empty(n_table_rows, np.int32),
        features=np.zeros(n_features, np.int64),
    )


_NO_MARKS = _make_marks(0, 0, 0)


@struct
class Lister(NamedTuple):
    """Some rows of X, numbered from 0, and one thread's memory for sorting them."""

    X: Strided  # empty if it is sparse
    ranks: Ranks  # of all of X, if it serves many trees
    sparse_rows: Compressed  # of all of X
    sparse_columns: Compressed  # of these rows, without the zeros; not needed with ranks
    table_rows: Indices  # the row of X for each row here
    n_levels: Ints
    is_constant: Bytes  # by feature: whether it is known to be so in all of X
    stop: Bytes  # another thread may set this; the result is then thrown away
    sorter: Sorter
    sorted_rows: Indices  # the row of each of the sorter's values
    marks: Marks

    def for_another_thread(self, most_rows: int) -> "Lister":
        marks = self.marks
        if marks is not _NO_MARKS:
            marks = _make_marks(most_rows, len(marks.has_row), len(marks.features))
        sorter, sorted_rows = make_sorter(most_rows + WIDEST_SORT), np.empty(most_rows, np.int32)
        return self._replace(sorter=sorter, sorted_rows=sorted_rows, marks=marks)


def make_lister(
    X: np.ndarray | SparseRows,
    n_levels: np.ndarray,
    ranks: Ranks,
    table_rows: np.ndarray,
    most_rows: int,
    stop: np.ndarray,
) -> Lister:
    dense, by_row, by_column, marks = NO_FLOATS2, NOT_SPARSE, NOT_SPARSE, _NO_MARKS
    if isinstance(X, SparseRows):
        by_row = Compressed(starts=X.indptr, indices=X.indices, values=X.data)
        if ranks is NO_RANKS:
            by_column = _by_column(by_row, table_rows, X.shape[1])
    else:
        dense = X
    if by_row is not NOT_SPARSE or len(ranks.lists):
        marks = _make_marks(most_rows, *X.shape)
    return Lister(
        X=dense,
        ranks=ranks,
        sparse_rows=by_row,
        sparse_columns=by_column,
        table_rows=table_rows,
        n_levels=n_levels,
        is_constant=np.zeros(len(n_levels), np.uint8),
        stop=stop,
        sorter=make_sorter(most_rows + WIDEST_SORT),
        sorted_rows=np.empty(most_rows, np.int32),
        marks=marks,
    )


def _by_column(by_row: Compressed, table_rows: np.ndarray, n_features: int) -> Compressed:
    by_column = Compressed(
        starts=np.zeros(n_features + 1, np.int64),
        indices=np.empty(len(by_row.values), np.int32),
        values=np.empty(len(by_row.values)),
    )
    refuse_infinity(_transpose(by_row, table_rows, by_column))
    return by_column


def refuse_infinity(status: int) -> int:
    """Kernels that read X return `~feature`, which is negative, if that feature is infinite."""
    if status < 0:
        raise InfiniteValueError(~status)
    return status


@kernel
def _transpose(by_row: Compressed, table_rows: Indices, by_column: Compressed) -> int:
    """Fill `by_column`, whose starts come as zeros. Returns `~feature` if one is infinite."""
    ends = by_column.starts[1:]
    for row in range(len(table_rows)):
        for cell in range(by_row.starts[table_rows[row]], by_row.starts[table_rows[row] + 1]):
            if abs(by_row.values[cell]) == math.inf:
                return ~by_row.indices[cell]
            ends[by_row.indices[cell]] += by_row.values[cell] != 0.0
    n_cells = 0
    for feature in range(len(ends)):
        ends[feature], n_cells = n_cells, n_cells + ends[feature]
    for row in range(len(table_rows)):
        for cell in range(by_row.starts[table_rows[row]], by_row.starts[table_rows[row] + 1]):
            if by_row.values[cell] != 0.0:
                place = ends[by_row.indices[cell]]
                by_column.values[place] = by_row.values[cell]
                by_column.indices[place] = table_rows[row]
                ends[by_row.indices[cell]] = place + 1
    return 0


@inlined
def _marks_features(lister: Lister, rows: Indices) -> bool:
    return len(rows) <= _FEW_SPARSE_ROWS and len(lister.sparse_rows.starts) > 0


@helper
def mark_node(lister: Lister, rows: Indices) -> None:
    """Mark the rows, and if they are few and sparse also the features that they have."""
    by_row, marks, node = lister.sparse_rows, lister.marks, join_halves(rows[0], len(rows))
    if node == marks.node[0]:  # nodes that share a row differ in size
        return
    for i in range(low_half(marks.node[0])):
        marks.has_row[marks.table_rows[i]] = 0
    marks.node[0] = node
    for i in range(len(rows)):
        marks.table_rows[i] = row = lister.table_rows[rows[i]]
        marks.has_row[row], marks.own_rows[row] = 1, rows[i]
    for i in range(len(rows) if _marks_features(lister, rows) else 0):
        row = marks.table_rows[i]
        for cell in range(by_row.starts[row], by_row.starts[row + 1]):
            marks.features[by_row.indices[cell]] = node


@inlined
def may_have_cells(lister: Lister, rows: Indices, feature: int) -> bool:
    """Of the node that is marked."""
    marks = lister.marks
    return not _marks_features(lister, rows) or marks.features[feature] == marks.node[0]
