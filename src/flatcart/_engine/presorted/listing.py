"""Sorting features into lines."""

import math

from flatcart._engine.data import Matrix, cell_address, dense_cell
from flatcart._engine.jit.intrinsics import prefetch
from flatcart._engine.jit.kernels import helper, kernel
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.presorted.lines import HEADER, MISSING_RANK
from flatcart._engine.presorted.workspace import Columns, Workspace
from flatcart._engine.sorting import sort


@helper
def _write_line(work: Workspace, feature: int, rows: Indices, count: int, line: Ints) -> int:
    """Write the line of the sorter's values, which are those of `rows`, and return its size.

    That is 0 if the feature is constant over the node's `count` rows, and -1 if it is infinite.
    """
    rules, sorter = work.rules, work.sorter
    values, size = sorter.values, len(rows)
    n_finite = 0
    for i in range(size):
        n_finite += abs(values[i]) < math.inf
    if n_finite < size:
        n_finite = n_missing = 0
        for i in range(size):
            if abs(values[i]) == math.inf:
                return -1
            line[size - n_missing] = MISSING_RANK << 32 | rows[i]
            values[n_finite], rows[n_finite] = values[i], rows[i]
            n_finite += values[i] == values[i]
            n_missing = i + 1 - n_finite
    sort(sorter, n_finite)
    ordered, order, is_categorical = sorter.ordered, sorter.order, rules.n_levels[feature] > 0
    rank, previous, n_distinct = -(2**30), -math.inf, 0
    for i in range(n_finite):
        value = ordered[i]
        rank += value != previous
        n_distinct += value != previous
        if (previous < 0.0) & (value > 0.0):
            rank = 1
        line[i + 1] = (int(value) if is_categorical else rank) << 32 | rows[order[i]]
        previous = value
    work.is_distinct[feature] = n_distinct == count
    if size == 0 or (size == count and line[1] >> 32 == line[size] >> 32):
        return 0
    line[0] = (HEADER + feature) << 32 | size
    return size + 1


@kernel
def list_dense(work: Workspace, rows: Indices, features: Indices, end: int) -> float:
    """Write lines for these rows from `end` on, without the last header.

    Returns where they end, or `~feature` if one is infinite.
    """
    X, source_rows, values, listed = work.X, work.source_rows, work.sorter.values, work.spare_rows
    count = len(rows)
    for turn in range(len(features)):
        if work.stop[0]:
            break
        feature, size = features[turn], 0
        keeps_zeros = work.rules.n_levels[feature] > 0
        for i in range(count):
            if i + 24 < count:
                prefetch(cell_address(X, source_rows[rows[i + 24]], feature))
            values[size] = value = dense_cell(X, source_rows[rows[i]], feature)
            listed[size] = rows[i]
            size += keeps_zeros | (value != 0.0)
        size = _write_line(work, feature, listed[:size], count, work.lines[end:])
        if size < 0:
            return ~feature
        end += size
    return end


@kernel
def list_sparse(work: Workspace, rows: Indices, features: Indices, end: int) -> float:
    """`list_dense` for a sparse X: the cells of each column that lie in these rows."""
    columns, values, listed, state = (
        work.columns,
        work.sorter.values,
        work.spare_rows,
        work.state[0],
    )
    # No two nodes have the same first row and count. The root has every row, and marks none.
    mark = 0 if len(rows) == len(work.source_rows) else state.first_row << 32 | len(rows)
    if mark != state.last_mark:
        state.last_mark = mark
        for i in range(len(rows)):
            work.marks[rows[i]] = mark
    for turn in range(len(features)):
        feature, size = features[turn], 0
        for cell in range(columns.starts[feature], columns.starts[feature + 1]):
            if work.marks[columns.rows[cell]] == mark:
                values[size], listed[size] = columns.values[cell], columns.rows[cell]
                size += 1
        if size:
            end += _write_line(work, feature, listed[:size], len(rows), work.lines[end:])
    return end


@kernel
def transpose(X: Matrix, source_rows: Indices, columns: Columns) -> int:
    """Fill `columns`, whose `starts` come as zeros. Returns `~feature` if one is infinite."""
    ends = columns.starts[1:]
    for row in range(len(source_rows)):
        for cell in range(X.indptr[source_rows[row]], X.indptr[source_rows[row] + 1]):
            if abs(X.data[cell]) == math.inf:
                return ~X.indices[cell]
            ends[X.indices[cell]] += X.data[cell] != 0.0
    n_cells = 0
    for feature in range(len(ends)):
        ends[feature], n_cells = n_cells, n_cells + ends[feature]
    for row in range(len(source_rows)):
        for cell in range(X.indptr[source_rows[row]], X.indptr[source_rows[row] + 1]):
            if X.data[cell] != 0.0:
                place = ends[X.indices[cell]]
                columns.values[place], columns.rows[place] = X.data[cell], row
                ends[X.indices[cell]] = place + 1
    return 0
