"""Sorting features into attribute lists."""

import math
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine.data import AHEAD, NOT_SPARSE, Compressed, cell_address, dense_cell
from flatcart._engine.jit.decorators import helper, inlined, interface, kernel
from flatcart._engine.jit.intrinsics import join_halves, prefetch
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.views import NO_FLOATS2, NO_INTS, Bytes, Bytes2, Indices, Ints
from flatcart._engine.presorted.lists import (
    LEAST_RANK,
    MISSING_RANK,
    make_entry,
    make_header,
    rank_of,
)
from flatcart._engine.problem import InfiniteValueError, SparseRows
from flatcart._engine.sorting import Sorter, make_sorter, sort
from flatcart._engine.team import Team

_INFINITE = -1
_FEW_SPARSE_ROWS = 64  # are quicker to read than the columns in which they have nothing
SORTING_COST = 8  # nanoseconds a cell


@struct
class Ranks(NamedTuple):
    """A dense X as integers with its values' order and signs. A category's rank is its code."""

    cells: Bytes2  # by feature and row
    is_narrow: bool  # whether they are int16, or else int32
    missing: Ints  # by feature: the rank of NaN, which is just above the rest


NO_RANKS = Ranks(
    cells=np.empty((0, 0), np.uint8),
    is_narrow=False,
    missing=NO_INTS,
)


@struct
class Lister(NamedTuple):
    """Some rows of X, numbered from 0, and one thread's memory for sorting them."""

    X: Strided  # empty if it is sparse
    ranks: Ranks  # of all of X, if it serves many trees
    sparse_rows: Compressed  # of all of X
    sparse_columns: Compressed  # of these rows, without the zeros
    table_rows: Indices  # the row of X for each row here
    n_levels: Ints
    is_distinct: Bytes  # by feature: whether the list that was written last had no ties
    stop: Bytes  # another thread may set this; the result is then thrown away
    sorter: Sorter
    sorted_rows: Indices  # the row of each of the sorter's values
    marks: Ints  # by row, the node that it was last listed for; and at the end, that node's mark
    feature_marks: Ints  # the small node that last had a cell of each feature

    def for_another_thread(self, most_rows: int) -> "Lister":
        return self._replace(
            sorter=make_sorter(most_rows),
            sorted_rows=np.empty(most_rows, np.int32),
            marks=np.zeros_like(self.marks),
            feature_marks=np.zeros_like(self.feature_marks),
        )


def make_lister(
    X: np.ndarray | SparseRows,
    n_levels: np.ndarray,
    table_rows: np.ndarray,
    most_rows: int,
    stop: np.ndarray,
    ranks: Ranks = NO_RANKS,
) -> Lister:
    """For nodes of up to `most_rows` among `table_rows`."""
    dense, by_row, by_column, marks = NO_FLOATS2, NOT_SPARSE, NOT_SPARSE, NO_INTS
    if isinstance(X, SparseRows):
        by_row = Compressed(starts=X.indptr, indices=X.indices, values=X.data)
        by_column = _by_column(by_row, table_rows, X.shape[1])
        marks = np.zeros(len(table_rows) + 1, np.int64)
    else:
        dense = X
    return Lister(
        X=dense,
        ranks=ranks,
        sparse_rows=by_row,
        sparse_columns=by_column,
        table_rows=table_rows,
        n_levels=n_levels,
        is_distinct=np.zeros(len(n_levels), np.uint8),
        stop=stop,
        sorter=make_sorter(most_rows),
        sorted_rows=np.empty(most_rows, np.int32),
        marks=marks,
        feature_marks=np.zeros(len(n_levels), np.int64) if len(marks) else NO_INTS,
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


@inlined
def _set_missing_aside(sorter: Sorter, rows: Indices, entries: Ints) -> int:
    """Write the missing values' entries, and close up the others. Counts those, or `_INFINITE`."""
    values, size = sorter.values, len(rows)
    n_finite = 0
    for i in range(size):
        n_finite += abs(values[i]) < math.inf
    if n_finite == size:
        return size
    n_finite = 0
    for i in range(size):
        value, row = values[i], rows[i]
        if abs(value) == math.inf:
            return _INFINITE
        # Each row is written as missing and as present, and the wrong one is overwritten.
        entries[size - (i - n_finite)] = make_entry(MISSING_RANK, row)
        values[n_finite], rows[n_finite] = value, row
        n_finite += not math.isnan(value)
    return n_finite


@helper
def _write_list(lister: Lister, feature: int, size: int, count: int, entries: Ints) -> int:
    """Write the list of the sorter's first `size` values, and return the words that it takes.

    That is 0 if the feature is constant over the node's `count` rows, or else `_INFINITE`.
    """
    sorter, rows = lister.sorter, lister.sorted_rows
    n_finite = _set_missing_aside(sorter, rows[:size], entries)
    if n_finite == _INFINITE:
        return _INFINITE
    sort(sorter, n_finite)
    ordered, order, is_categorical = sorter.ordered, sorter.order, lister.n_levels[feature] > 0
    rank, previous, n_distinct = LEAST_RANK, -math.inf, 0
    for i in range(n_finite):
        value = ordered[i]
        rank += value != previous
        n_distinct += value != previous
        if (previous < 0.0) & (value > 0.0):
            rank = 1
        entries[i + 1] = make_entry(int(value) if is_categorical else rank, rows[order[i]])
        previous = value
    lister.is_distinct[feature] = n_distinct == count
    if size == 0 or (size == count and rank_of(entries[1]) == rank_of(entries[size])):
        return 0
    entries[0] = make_header(feature, size)
    return size + 1


@interface
def call_list_features(lister: Lister, rows: Indices, features: Indices, out: Ints) -> int:
    """Write the lists of a node's rows, without the last header.

    Returns where they end, or `~feature` if one is infinite.
    """
    raise NotImplementedError


@kernel
def list_dense(lister: Lister, rows: Indices, features: Indices, out: Ints) -> int:
    X, table_rows = lister.X, lister.table_rows
    values, sorted_rows = lister.sorter.values, lister.sorted_rows
    count, end = len(rows), 0
    for turn in range(len(features)):
        if lister.stop[0]:
            break
        feature, size = features[turn], 0
        keeps_zeros = lister.n_levels[feature] > 0
        for i in range(count):
            if i + AHEAD < count:
                prefetch(cell_address(X, table_rows[rows[i + AHEAD]], feature))
            value = dense_cell(X, table_rows[rows[i]], feature)
            values[size], sorted_rows[size] = value, rows[i]
            size += keeps_zeros | (value != 0.0)
        n_words = _write_list(lister, feature, size, count, out[end:])
        if n_words == _INFINITE:
            return ~feature
        end += n_words
    return end


@helper
def _mark_node(lister: Lister, rows: Indices, mark: int) -> None:
    """Mark the rows, and if they are few also the features that they have."""
    by_row, marks, feature_marks = lister.sparse_rows, lister.marks, lister.feature_marks
    marks[len(lister.table_rows)] = mark
    for i in range(len(rows)):
        marks[rows[i]] = mark
    for i in range(len(rows) if len(rows) <= _FEW_SPARSE_ROWS else 0):
        row = lister.table_rows[rows[i]]
        for cell in range(by_row.starts[row], by_row.starts[row + 1]):
            feature_marks[by_row.indices[cell]] = mark


@kernel
def list_sparse(lister: Lister, rows: Indices, features: Indices, out: Ints) -> int:
    columns, marks, n_rows = lister.sparse_columns, lister.marks, len(lister.table_rows)
    values, sorted_rows = lister.sorter.values, lister.sorted_rows
    # Nodes that share a row differ in size. The root has every row, and marks none.
    mark = 0 if len(rows) == n_rows else join_halves(rows[0], len(rows))
    if mark != marks[n_rows]:
        _mark_node(lister, rows, mark)
    end = 0
    for turn in range(len(features)):
        if lister.stop[0]:
            break
        feature, size = features[turn], 0
        if len(rows) <= _FEW_SPARSE_ROWS and lister.feature_marks[feature] != mark:
            continue
        for cell in range(columns.starts[feature], columns.starts[feature + 1]):
            if marks[columns.indices[cell]] == mark:
                values[size], sorted_rows[size] = columns.values[cell], columns.indices[cell]
                size += 1
        if size:
            end += _write_list(lister, feature, size, len(rows), out[end:])
    return end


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
                by_column.values[place], by_column.indices[place] = by_row.values[cell], row
                ends[by_row.indices[cell]] = place + 1
    return 0


def list_all(list_features: Any, lister: Lister, out: np.ndarray, team: Team) -> int:
    """Write the lists of all the lister's rows, sorted by the team. Returns where they end."""
    count, n_features = len(lister.table_rows), len(lister.n_levels)
    rows, features = np.arange(count, dtype=np.int32), np.arange(n_features, dtype=np.int32)
    if len(lister.sparse_rows.starts):
        return list_features(lister, rows, features, out)
    groups = np.array_split(features, min(team.size, n_features))
    starts = [int(group[0]) * (count + 1) for group in groups]

    def list_group(turn: int) -> int:
        own = lister.for_another_thread(count) if turn else lister
        return list_features(own, rows, groups[turn], out[starts[turn] :])

    sizes = team.map(list_group, range(len(groups)), SORTING_COST * count * n_features)
    end = 0
    for start, size in zip(starts, map(refuse_infinity, sizes), strict=True):
        if end < start:  # zeros were left out
            out[end : end + size] = out[start : start + size]
        end += size
    return end
