"""Sorting features into lines."""

import math

from flatcart._engine.data import Matrix, cell_address, dense_cell
from flatcart._engine.jit.intrinsics import prefetch
from flatcart._engine.jit.kernels import helper, kernel
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.lines import HEADER, LAST_HEADER, MISSING_RANK
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.records import Rules
from flatcart._engine.sorting import Sorter, sort


@helper
def _write_line(
    rules: Rules, sorter: Sorter, feature: int, rows: Indices, count: int, line: Ints
) -> int:
    """Write the line of the sorter's values, which are those of `rows`, and return its size.

    That is 0 if the feature is constant over the node's `count` rows, and -1 if it is infinite.
    """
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
    rank, previous = -(2**30), -math.inf
    for i in range(n_finite):
        value = ordered[i]
        rank += value != previous
        if (previous < 0.0) & (value > 0.0):
            rank = 1
        line[i + 1] = (int(value) if is_categorical else rank) << 32 | rows[order[i]]
        previous = value
    if size == 0 or (size == count and line[1] >> 32 == line[size] >> 32):
        return 0
    line[0] = (HEADER + feature) << 32 | size
    return size + 1


@kernel
def list_dense(
    rules: Rules,
    X: Matrix,
    source_rows: Indices,
    rows: Indices,
    features: Indices,
    sorter: Sorter,
    listed: Indices,
    lines: Ints,
) -> int:
    """Write the lines of these rows. Returns their size, or `~feature` if one is infinite."""
    values, count, end = sorter.values, len(rows), 0
    for turn in range(len(features)):
        feature, size = features[turn], 0
        keeps_zeros = rules.n_levels[feature] > 0
        for i in range(count):
            if i + 16 < count:
                prefetch(cell_address(X, source_rows[rows[i + 16]], feature))
            values[size] = value = dense_cell(X, source_rows[rows[i]], feature)
            listed[size] = rows[i]
            size += keeps_zeros | (value != 0.0)
        size = _write_line(rules, sorter, feature, listed[:size], count, lines[end:])
        if size < 0:
            return ~feature
        end += size
    lines[end] = LAST_HEADER
    return end


@kernel
def list_on_demand(work: Workspace, rows: Indices, features: Indices, start: int) -> float:
    """`list_dense` for a node's drawn features, where sorting them all would be wasted."""
    listed, lines = work.spare_rows, work.lines[start:]
    return list_dense(
        work.rules, work.X, work.source_rows, rows, features, work.sorter, listed, lines
    )


@kernel
def list_sparse(
    rules: Rules,
    X: Matrix,
    source_rows: Indices,
    ends: Ints,
    cell_values: Floats,
    cell_rows: Indices,
    sorter: Sorter,
    lines: Ints,
) -> int:
    """`list_dense` for all features of a CSR matrix. `ends` starts as one zero for each, and one more."""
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
        size = _write_line(rules, sorter, feature, rows, len(source_rows), lines[end:])
        if size < 0:
            return ~feature
        first, end = ends[feature], end + size
    lines[end] = LAST_HEADER
    return end
