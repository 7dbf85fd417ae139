"""Sorting features into attribute lists."""

import math
from typing import Any

import numpy as np

from flatcart._engine.data import AHEAD, cell_address, dense_cell
from flatcart._engine.jit.decorators import helper, inlined, interface, kernel
from flatcart._engine.jit.intrinsics import prefetch
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.presorted.lister import Lister, mark_node, may_have_cells, refuse_infinity
from flatcart._engine.presorted.lists import (
    LEAST_RANK,
    MISSING_RANK,
    make_entry,
    make_header,
    rank_of,
)
from flatcart._engine.sorting import Sorter, sort
from flatcart._engine.team import Team

_INFINITE = -1
SORTING_COST = 8  # nanoseconds a cell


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
    rank, previous = LEAST_RANK, -math.inf
    for i in range(n_finite):
        value = ordered[i]
        rank += value != previous
        if (previous < 0.0) & (value > 0.0):
            rank = 1
        entries[i + 1] = make_entry(int(value) if is_categorical else rank, rows[order[i]])
        previous = value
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
        if lister.is_constant[feature]:
            continue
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


@kernel
def list_sparse(lister: Lister, rows: Indices, features: Indices, out: Ints) -> int:
    columns, marks, end = lister.sparse_columns, lister.marks, 0
    mark_node(lister, rows)
    for turn in range(len(features)):
        if lister.stop[0]:
            break
        feature, cells, size = features[turn], lister.sorter.spare, 0
        if not may_have_cells(lister, rows, feature):
            continue
        for cell in range(columns.starts[feature], columns.starts[feature + 1]):
            cells[size] = cell
            size += marks.has_row[columns.indices[cell]]
        for i in range(size):
            lister.sorter.values[i] = columns.values[cells[i]]
            lister.sorted_rows[i] = marks.own_rows[columns.indices[cells[i]]]
        if size:
            end += _write_list(lister, feature, size, len(rows), out[end:])
    return end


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
