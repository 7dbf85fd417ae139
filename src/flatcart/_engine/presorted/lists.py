"""Reading and partitioning attribute lists. A view of one includes the headers on both sides."""

from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import high_half, join_halves, low_half
from flatcart._engine.jit.vectors import OCTET
from flatcart._engine.jit.views import Bytes, Indices, Ints
from flatcart._engine.jit.words import part_words
from flatcart._engine.rules.levels import MISSING_LEVEL

make_entry, rank_of, row_of = join_halves, high_half, low_half
length_of = low_half  # of the list that a header starts

LEAST_RANK = -(2**30)
MISSING_RANK = MISSING_LEVEL  # a category's rank is its code
_HEADER = -(2**31)  # a header has this plus its feature for a rank, and so equals no entry's
LAST_HEADER = (LEAST_RANK - 1) << 32
_ALL_SIDES = (1 << OCTET) - 1
N_HEADERS = 2  # in a view of one list


@inlined
def make_header(feature: int, length: int) -> int:
    return join_halves(_HEADER + feature, length)


@inlined
def feature_of(header: int) -> int:
    return high_half(header) - _HEADER


@inlined
def list_at(lists: Ints, start: int) -> Ints:
    return lists[start : start + length_of(lists[start]) + N_HEADERS]


@inlined
def count_below(entries: Ints, rank: int) -> int:
    """How many entries rank lower."""
    low, high = 0, len(entries) - N_HEADERS
    if rank_of(entries[1]) >= rank:
        return low
    if rank_of(entries[high]) < rank:
        return high
    while low < high:
        middle = (low + high) >> 1
        if rank_of(entries[middle + 1]) < rank:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def close_list(lists: Ints, start: int, end: int, header: int, count: int) -> int:
    """Put a header on the entries after `start`, unless all `count` rows have one value.

    Returns where the next list starts.
    """
    length = end - start - 1
    if length == count and rank_of(lists[start + 1]) == rank_of(lists[end - 1]):
        return start
    lists[start] = join_halves(high_half(header), length)
    return end if length else start


@inlined
def _sides(entries: Ints, goes_left: Bytes) -> int:
    """A bit for each of the first eight entries, which is set if it goes left."""
    sides = 0
    for i in range(OCTET - 1, -1, -1):
        sides = 2 * sides + goes_left[row_of(entries[i])]
    return sides


@helper
def partition_lists(
    lists: Ints, goes_left: Bytes, begin: int, end: int, left_stays: int, counts: tuple[int, int]
) -> tuple[int, int]:
    """Keep one child's lists in place and put the other's after `end`. Returns where each ends.

    `counts` are the rows of the child that stays and of the one that moves.
    """
    at, kept_end, moved_end = begin, begin, end + 1
    while at < end:
        header = lists[at]
        kept, moved = kept_end + 1, moved_end + 1
        first, last = at + 1, at + length_of(header)
        while first + OCTET <= last:
            moving = _sides(lists[first:], goes_left) ^ (left_stays * _ALL_SIDES)
            n_moved = part_words(lists, first, moving, kept, moved)
            first, kept, moved = first + OCTET, kept + OCTET - n_moved, moved + n_moved
        for i in range(first, last + 1):
            # Writing to both sides and advancing one is cheaper than an unguessable branch.
            entry = lists[i]
            moves = goes_left[row_of(entry)] ^ left_stays
            lists[kept] = lists[moved] = entry
            moved += moves
            kept += 1 - moves
        at += length_of(header) + 1
        kept_end = close_list(lists, kept_end, kept, header, counts[0])
        moved_end = close_list(lists, moved_end, moved, header, counts[1])
    lists[kept_end] = lists[moved_end] = LAST_HEADER
    return kept_end, moved_end


@helper
def partition_rows(rows: Indices, goes_left: Bytes, spare: Ints) -> int:
    """Stably put first the rows that go left, and count them."""
    n_left = n_right = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[n_left] = spare[n_right] = row
        n_left += goes_left[row]
        n_right += 1 - goes_left[row]
    for i in range(n_right):
        rows[n_left + i] = spare[i]
    return n_left
