"""Sorting a table once, so that its many trees only pick their rows from its attribute lists."""

import numpy as np

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import address_in, prefetch
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.presorted.lister import Lister, Ranks, mark_node, may_have_cells
from flatcart._engine.presorted.listing import list_all, list_dense, list_sparse
from flatcart._engine.presorted.lists import (
    LAST_HEADER,
    LEAST_RANK,
    MISSING_RANK,
    close_list,
    count_below,
    feature_of,
    length_of,
    list_at,
    make_entry,
    rank_of,
    row_of,
)
from flatcart._engine.team import Team


@kernel
def _index_table(lists: Ints, table_rows: Indices, starts: Ints) -> None:
    """Note where each list starts, and number its rows as X does."""
    start = 0
    while lists[start] != LAST_HEADER:
        starts[feature_of(lists[start])], length = start, length_of(lists[start])
        for at in range(start + 1, start + length + 1):
            lists[at] = make_entry(rank_of(lists[at]), table_rows[row_of(lists[at])])
        start += length + 1


def list_table(lister: Lister, team: Team) -> Ranks:
    """A feature that is constant gets an empty list."""
    n_features, is_sparse = len(lister.n_levels), len(lister.sparse_rows.starts) > 0
    n_cells = len(lister.sparse_rows.values) if is_sparse else len(lister.table_rows) * n_features
    lists = np.empty(n_cells + n_features + 2, np.int64)
    end = list_all(list_sparse if is_sparse else list_dense, lister, lists, team)
    team.check()
    lists[end : end + 2] = LAST_HEADER
    starts = np.full(n_features, end, np.int64)
    _index_table(lists, lister.table_rows, starts)
    return Ranks(lists=lists, starts=starts)


@inlined
def value_place(ranks: Ranks, feature: int, rank: int) -> int:
    """`ranks.values` has those above zero first, and then those below, each by its list's start."""
    return ranks.starts[feature] + (rank if rank > 0 else len(ranks.lists) + rank - LEAST_RANK)


@kernel
def _write_values(lister: Lister, ranks: Ranks, cell_of_row: Ints) -> None:
    """The features ascend, so each row's cell only moves on."""
    by_row = lister.sparse_rows
    for feature in range(len(ranks.starts)):
        if lister.n_levels[feature]:
            continue
        entries = list_at(ranks.lists, ranks.starts[feature])
        for i in range(1, count_below(entries, MISSING_RANK) + 1):
            row, place = row_of(entries[i]), value_place(ranks, feature, rank_of(entries[i]))
            while by_row.indices[cell_of_row[row]] != feature:
                cell_of_row[row] += 1
            ranks.values[place] = by_row.values[cell_of_row[row]]


def with_values(lister: Lister, ranks: Ranks) -> Ranks:
    """Of a sparse table. The random splitter reads a few of every list that it tries."""
    ranks = ranks._replace(values=np.empty(2 * len(ranks.lists)))
    _write_values(lister, ranks, lister.sparse_rows.starts.copy())
    return ranks


@kernel
def list_from_table(lister: Lister, rows: Indices, features: Indices, out: Ints) -> int:
    ranks, marks, end = lister.ranks, lister.marks, 0
    mark_node(lister, rows)
    for turn in range(len(features)):
        prefetch(address_in(ranks.lists, ranks.starts[features[turn]]))
    for turn in range(len(features)):
        if lister.stop[0]:
            break
        feature, picked, size = features[turn], lister.sorter.order, 0
        if not may_have_cells(lister, rows, feature):
            continue
        entries = list_at(ranks.lists, ranks.starts[feature])
        for i in range(1, len(entries) - 1):
            picked[size] = entry = entries[i]
            size += marks.has_row[row_of(entry)]
        if not size:
            continue
        for i in range(size):
            out[end + 1 + i] = make_entry(rank_of(picked[i]), marks.own_rows[row_of(picked[i])])
        end = close_list(out, end, end + 1 + size, entries[0], len(rows))
    return end
