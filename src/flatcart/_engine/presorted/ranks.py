"""Ranking a table once, so that its many trees sort small integers instead of floats."""

import math
from typing import Any

import numpy as np

from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import clear, larger, smaller, view_as
from flatcart._engine.jit.vectors import OCTET
from flatcart._engine.jit.views import Indices, Indices2, Ints
from flatcart._engine.jit.words import join_unless, sort_words
from flatcart._engine.presorted.lister import WIDEST_SORT, Lister, Ranks, refuse_infinity
from flatcart._engine.presorted.listing import SORTING_COST, list_dense
from flatcart._engine.presorted.lists import (
    LEAST_RANK,
    MISSING_RANK,
    count_below,
    feature_of,
    length_of,
    list_at,
    make_entry,
    make_header,
    rank_of,
    row_of,
)
from flatcart._engine.sorting import MOST_DIGIT_BITS, Sorter
from flatcart._engine.team import NO_ITEM, Team

_ITEM_CELLS = 1 << 13  # short columns are ranked several at a time


@inlined
def _write_ranks(entries: Ints, table_rows: Indices, out: Indices) -> int:
    """Spread a list over a column of zeros, with no gap below 0. Returns the rank of NaN."""
    n_present, n_negative = count_below(entries, MISSING_RANK), count_below(entries, 0)
    shift = -1 - rank_of(entries[n_negative]) if n_negative else 0
    missing = 1
    for i in range(1, len(entries) - 1):
        rank = missing
        if i <= n_present:
            rank = rank_of(entries[i]) + (shift if i <= n_negative else 0)
            missing = larger(rank + 1, 1)
        out[table_rows[row_of(entries[i])]] = rank
    return missing


@kernel
def _write_columns(
    lists: Ints, end: int, table_rows: Indices, columns: Indices2, missing: Ints
) -> None:
    start = 0
    while start < end:
        feature = feature_of(lists[start])
        missing[feature] = _write_ranks(list_at(lists, start), table_rows, columns[feature])
        start += length_of(lists[start]) + 1


def rank_rows(lister: Lister, team: Team) -> Ranks:
    """Of a dense X. Rows that the lister lacks, and constant features, have rank 0."""
    count, (n_all, n_features) = len(lister.table_rows), lister.X.shape
    rows, features = np.arange(count, dtype=np.int32), np.arange(n_features, dtype=np.int32)
    columns, missing = np.zeros((n_features, n_all), np.int32), np.ones(n_features, np.int64)
    step = 1 + _ITEM_CELLS // count

    def rank_features(_: int, claims: np.ndarray) -> None:
        own, lists = lister.for_another_thread(count), np.empty(step * (count + 1) + 1, np.int64)
        while (item := team.claim(claims)) != NO_ITEM:
            end = refuse_infinity(list_dense(own, rows, features[item * step :][:step], lists))
            _write_columns(lists, end, lister.table_rows, columns, missing)

    team.share(rank_features, math.ceil(n_features / step), SORTING_COST * count * n_features)
    is_narrow = max(missing.max(), -columns.min()) <= np.iinfo(np.int16).max
    cells = (columns.astype(np.int16) if is_narrow else columns).view(np.uint8)
    return Ranks(cells=cells, is_narrow=is_narrow, missing=missing)


@helper
def _sort_by_digit(entries: Ints, least: int, shift: int, places: Indices, out: Ints) -> None:
    """One stable pass of a radix sort. There are as many `places` as values of the digit."""
    mask = len(places) - 1
    clear(places)
    for i in range(len(entries)):
        places[((rank_of(entries[i]) - least) >> shift) & mask] += 1
    total = 0
    for digit in range(len(places)):
        places[digit], total = total, total + places[digit]
    for i in range(len(entries)):
        entry = entries[i]
        digit = ((rank_of(entry) - least) >> shift) & mask
        place = places[digit]
        out[place], places[digit] = entry, place + 1


@inlined
def _bit_length(number: int) -> int:
    length = 0
    while number >> length:
        length += 1
    return length


@helper
def _sort_many(sorter: Sorter, out: Ints) -> None:
    entries, spare = sorter.order[: len(out)], sorter.spare[: len(out)]
    first = last = entries[0]
    for i in range(len(entries)):
        first, last = smaller(entries[i], first), larger(entries[i], last)
    least, most_bits = rank_of(first), smaller(_bit_length(len(out)), MOST_DIGIT_BITS)
    n_bits = _bit_length((rank_of(last) - least) | 1)
    n_passes = (n_bits + most_bits - 1) // most_bits
    digit_bits = (n_bits + n_passes - 1) // n_passes
    places = sorter.counts[: 1 << digit_bits]
    for turn in range(n_passes - 1):
        _sort_by_digit(entries, least, turn * digit_bits, places, spare)
        entries, spare = spare, entries
    _sort_by_digit(entries, least, (n_passes - 1) * digit_bits, places, out)


@inlined
def _sort_entries(sorter: Sorter, out: Ints) -> None:
    """The first of `sorter.order`, whose rows ascend."""
    if len(out) <= 16:
        sort_words(sorter.order, 16, out)
    elif len(out) <= 32:
        sort_words(sorter.order, 32, out)
    elif len(out) <= WIDEST_SORT:
        sort_words(sorter.order, WIDEST_SORT, out)
    else:
        _sort_many(sorter, out)


def _make_listing(rank_type: type) -> Any:
    @kernel
    def list_ranked(lister: Lister, rows: Indices, features: Indices, out: Ints) -> int:
        ranks, sorter, count, end = lister.ranks, lister.sorter, len(rows), 0
        table_rows = lister.sorted_rows
        picked, own_rows = view_as(sorter.values, np.int32), view_as(sorter.ordered, np.int32)
        for i in range(count):
            own_rows[i], table_rows[i] = rows[i], lister.table_rows[rows[i]]
        for turn in range(len(features)):
            if lister.stop[0]:
                break
            feature, entries = features[turn], out[end:]
            column = view_as(ranks.cells[feature], rank_type)
            for i in range(count):  # in a loop of their own, the loads overlap
                picked[i] = column[table_rows[i]]
            left_out, size = LEAST_RANK if lister.n_levels[feature] else 0, 0
            for i in range(0, count, OCTET):
                size += join_unless(picked[i:], own_rows[i:count], left_out, sorter.order[size:])
            if not size:
                continue
            _sort_entries(sorter, entries[1 : size + 1])
            if size == count and rank_of(entries[1]) == rank_of(entries[size]):
                continue
            entries[0], end = make_header(feature, size), end + size + 1
            while rank_of(entries[size]) == ranks.missing[feature]:
                entries[size] = make_entry(MISSING_RANK, row_of(entries[size]))
                size -= 1
        return end

    return list_ranked


list_narrow, list_wide = _make_listing(np.int16), _make_listing(np.int32)
