"""Sorting features into lines."""

import math

from flatcart._engine.data import cell_address, dense_cell
from flatcart._engine.jit.intrinsics import prefetch
from flatcart._engine.jit.kernels import helper, kernel
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.lines import HEADER, MISSING_RANK
from flatcart._engine.presorted.workspace import Workspace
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
def list_sparse(work: Workspace, ends: Ints, cell_values: Floats, cell_rows: Indices) -> int:
    """`list_dense` for all of a CSR matrix. `ends` starts as zeros, one more than the features."""
    X, source_rows, sorter, lines = work.X, work.source_rows, work.sorter, work.lines
    for row in range(len(source_rows)):
        for cell in range(X.indptr[source_rows[row]], X.indptr[source_rows[row] + 1]):
            ends[X.indices[cell] + 1] += X.data[cell] != 0.0
    for feature in range(1, len(ends)):
        ends[feature] += ends[feature - 1]
    for row in range(len(source_rows)):
        for cell in range(X.indptr[source_rows[row]], X.indptr[source_rows[row] + 1]):
            if X.data[cell] != 0.0:
                place = ends[X.indices[cell]]
                cell_values[place], cell_rows[place] = X.data[cell], row
                ends[X.indices[cell]] = place + 1
    first = end = 0
    for feature in range(len(ends) - 1):
        rows = cell_rows[first : ends[feature]]
        for i in range(len(rows)):
            sorter.values[i] = cell_values[first + i]
        size = _write_line(work, feature, rows, len(source_rows), lines[end:])
        if size < 0:
            return ~feature
        first, end = ends[feature], end + size
    return end
