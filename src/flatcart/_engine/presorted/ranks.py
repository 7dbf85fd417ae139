"""Ranking a table once, so that its many trees sort small integers instead of floats."""

from typing import Any

import numpy as np

from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import clear, larger, on_stack, smaller, view_as
from flatcart._engine.jit.vectors import LANES, count_less
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.presorted.listing import (
    SORTING_COST,
    Lister,
    Ranks,
    list_dense,
    refuse_infinity,
)
from flatcart._engine.presorted.lists import (
    MISSING_RANK,
    N_HEADERS,
    count_below,
    make_entry,
    make_header,
    rank_of,
    row_of,
)
from flatcart._engine.sorting import MOST_DIGIT_BITS
from flatcart._engine.team import NO_ITEM, Team

_FEW = 4 * LANES  # entries; so few are quickest to sort by comparing each with all


@kernel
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


def rank_rows(lister: Lister, team: Team) -> Ranks:
    """Of a dense X. Rows that the lister lacks, and constant features, have rank 0."""
    count, (n_all, n_features) = len(lister.table_rows), lister.X.shape
    rows, features = np.arange(count, dtype=np.int32), np.arange(n_features, dtype=np.int32)
    columns, missing = np.zeros((n_features, n_all), np.int32), np.ones(n_features, np.int64)

    def rank_features(_: int, claims: np.ndarray) -> None:
        own, entries = lister.for_another_thread(count), np.empty(count + N_HEADERS, np.int64)
        while (feature := team.claim(claims)) != NO_ITEM:
            if end := refuse_infinity(list_dense(own, rows, features[feature:][:1], entries)):
                listed = entries[: end + 1]
                missing[feature] = _write_ranks(listed, lister.table_rows, columns[feature])

    team.share(rank_features, n_features, SORTING_COST * count * n_features)
    is_narrow = max(missing.max(), -columns.min()) <= np.iinfo(np.int16).max
    cells = (columns.astype(np.int16) if is_narrow else columns).view(np.uint8)
    return Ranks(cells=cells, is_narrow=is_narrow, missing=missing)


@inlined
def _sort_few(entries: Ints, out: Ints) -> None:
    """An entry's place is the number of those before it, which takes no branch to find."""
    keys = on_stack(_FEW, np.float64)
    for i in range(_FEW):
        keys[i] = np.inf
    for i in range(len(entries)):
        keys[i] = rank_of(entries[i]) * _FEW + i
    for i in range(len(entries)):
        place = count_less(keys, 0, keys[i])
        if len(entries) > LANES:
            place += count_less(keys, LANES, keys[i])
        if len(entries) > 2 * LANES:
            place += count_less(keys, 2 * LANES, keys[i]) + count_less(keys, 3 * LANES, keys[i])
        out[place] = entries[i]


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
def _sort_entries(lister: Lister, size: int, least: int, greatest: int, out: Ints) -> None:
    """Those in `sorter.order`, by their ranks, which lie from `least` to `greatest`."""
    entries, spare = lister.sorter.order[:size], lister.sorter.spare[:size]
    if size <= _FEW:
        _sort_few(entries, out)
        return
    n_bits, most_bits = _bit_length(greatest - least), smaller(_bit_length(size), MOST_DIGIT_BITS)
    n_passes = (n_bits + most_bits - 1) // most_bits
    digit_bits = (n_bits + n_passes - 1) // n_passes
    places = lister.sorter.counts[: 1 << digit_bits]
    for turn in range(n_passes - 1):
        _sort_by_digit(entries, least, turn * digit_bits, places, spare)
        entries, spare = spare, entries
    _sort_by_digit(entries, least, (n_passes - 1) * digit_bits, places, out)


def _make_listing(rank_type: type) -> Any:
    @kernel
    def list_ranked(lister: Lister, rows: Indices, features: Indices, out: Ints) -> int:
        ranks, table_rows, unsorted = lister.ranks, lister.table_rows, lister.sorter.order
        picked, end = lister.sorted_rows, 0
        for turn in range(len(features)):
            if lister.stop[0]:
                break
            feature, size = features[turn], 0
            column = view_as(ranks.cells[feature], rank_type)
            keeps_zeros = lister.n_levels[feature] > 0
            least = greatest = int(column[table_rows[rows[0]]])
            for i in range(len(rows)):  # in a loop of their own, the loads overlap
                picked[i] = rank = column[table_rows[rows[i]]]
                least, greatest = smaller(rank, least), larger(rank, greatest)
            if least == greatest:
                continue
            for i in range(len(rows)):
                unsorted[size] = make_entry(picked[i], rows[i])
                size += keeps_zeros | (picked[i] != 0)
            entries = out[end:]
            entries[0], end = make_header(feature, size), end + size + 1
            _sort_entries(lister, size, least, greatest, entries[1:])
            n_distinct = 1
            for i in range(1, size):
                n_distinct += rank_of(entries[i]) != rank_of(entries[i + 1])
            lister.is_distinct[feature] = n_distinct == len(rows)
            while rank_of(entries[size]) == ranks.missing[feature]:
                entries[size] = make_entry(MISSING_RANK, row_of(entries[size]))
                size -= 1
        return end

    return list_ranked


list_narrow, list_wide = _make_listing(np.int16), _make_listing(np.int32)
