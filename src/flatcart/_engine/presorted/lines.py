"""Reading and partitioning lines. A view of a line includes the headers on both sides."""

from flatcart._engine.data import dense_cell
from flatcart._engine.jit.kernels import helper, inlined
from flatcart._engine.jit.views import Bytes, Indices, Ints
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.levels import MISSING_LEVEL
from flatcart._engine.sorting import LOW_HALF

MISSING_RANK = MISSING_LEVEL  # a category's rank is its code
HEADER = -(2**31)  # the upper half of a header is this plus the feature, so never a rank
LAST_HEADER = (HEADER + 2**30 - 1) << 32


@inlined
def line_at(lines: Ints, start: int) -> Ints:
    return lines[start : start + (lines[start] & LOW_HALF) + 2]


@inlined
def count_below(line: Ints, rank: int) -> int:
    """How many entries rank lower."""
    low, high = 0, len(line) - 2
    if line[1] >> 32 >= rank:
        return low
    if line[high] >> 32 < rank:
        return high
    while low < high:
        middle = (low + high) >> 1
        if line[middle + 1] >> 32 < rank:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def value_at(work: Workspace, line: Ints, feature: int, gap: int, place: int) -> float:
    """The value that comes `place`-th in the node, counting the `gap` zeros."""
    n_negative = count_below(line, 0) if gap else place + 1
    if place >= n_negative:
        if place < n_negative + gap:
            return 0.0
        place -= gap
    X, row = work.X, work.source_rows[line[place + 1] & LOW_HALF]
    if not len(X.indptr):
        return dense_cell(X, row, feature)
    cell = X.indptr[row]
    while X.indices[cell] != feature:
        cell += 1
    return X.data[cell]


@inlined
def rows_in_hand(work: Workspace, count: int) -> Indices:
    first = work.state[0].first_row
    return work.rows[first : first + count]


@helper
def fill_gap(work: Workspace, line: Ints, count: int) -> Ints:
    """A copy of the line with its zeros written out."""
    filled, rows, is_listed = work.spare_lines[0], rows_in_hand(work, count), work.goes_left
    n_negative, gap = count_below(line, 0), count + 2 - len(line)
    for i in range(count):
        is_listed[rows[i]] = 0
    for i in range(1, len(line) - 1):
        is_listed[line[i] & LOW_HALF] = 1
    place = n_negative + 1
    for i in range(count):
        filled[place] = rows[i]
        place += 1 - is_listed[rows[i]]
    for i in range(len(line)):
        filled[i + gap * (i > n_negative)] = line[i]
    return filled[: count + 2]


@inlined
def _close(lines: Ints, start: int, end: int, header: int, count: int) -> int:
    """Put a header on the entries after `start`, unless all the node's rows have one value."""
    length = end - start - 1
    lines[start] = header | length
    varies = (length > 0) & ((length < count) | ((lines[start + 1] ^ lines[end - 1]) >> 32 != 0))
    return end if varies else start


@helper
def partition_lines(
    lines: Ints, goes_left: Bytes, begin: int, end: int, left_stays: int, counts: tuple[int, int]
) -> tuple[int, int]:
    """Keep one child's lines in place and put the other's after `end`. Returns where each ends.

    `counts` are the rows of the child that stays and of the one that moves.
    """
    at, kept, moved = begin, begin, end + 1
    while at < end:
        length = lines[at] & LOW_HALF
        header = lines[at] - length
        stay, move = kept + 1, moved + 1
        for i in range(at + 1, at + 1 + length):
            # Writing to both sides and advancing one is cheaper than an unguessable branch.
            entry = lines[i]
            moves = goes_left[entry & LOW_HALF] ^ left_stays
            lines[stay] = lines[move] = entry
            move += moves
            stay += 1 - moves
        at += length + 1
        kept = _close(lines, kept, stay, header, counts[0])
        moved = _close(lines, moved, move, header, counts[1])
    lines[kept] = lines[moved] = LAST_HEADER
    return kept, moved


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
