"""Sending a node's rows to its children, and describing those.

Each piece is partitioned on its own, into `parted`. Once the sizes of all halves are known, they
are copied back to their places:

    order    [ piece 0    | piece 1    ]
    parted   [ L0 | R0    | L1    | R1 ]
    order    [ L0 | L1    | R0    | R1 ]
"""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.data import AHEAD, cell_address, dense_cell, prefetch_targets
from flatcart._engine.histogram.bins import is_wide, missing_code, wide_code
from flatcart._engine.histogram.encoding import column_of
from flatcart._engine.histogram.pieces import Pieces
from flatcart._engine.histogram.records import BEGIN, END, Children, Rows, Split, Splits
from flatcart._engine.jit.claims import Claims, claimed
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import address_in, clear, copy, larger, prefetch, smaller
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats, Indices, Ints2
from flatcart._engine.rules.criterion import call_describe
from flatcart._engine.rules.records import COUNT
from flatcart._engine.sorting import NO_SORTER, Sorter

PIECE_ROWS = 8192  # their targets are still in the cache when they are described
_RIGHT, _LEFT, _UNKNOWN = range(3)  # where a bin goes; unknown if the cut lies inside it


@struct
class Routing(NamedTuple):
    splits: Splits
    levels: Indices
    pieces: Pieces  # owned by the splits
    parted: Indices
    halves: Children  # by piece
    destinations: Ints2  # by piece and side: where that half goes in the order
    describe: int  # the address of the criterion's callback


@struct
class Router(NamedTuple):
    """One thread's memory."""

    bin_sides: Bytes
    sides: Indices  # by row of the piece
    unknown: Indices
    right: Indices
    sorter: Sorter = NO_SORTER  # criteria that add up sort nothing


def make_router(n_buckets: int) -> Router:
    sides, unknown, right = np.empty((3, PIECE_ROWS), np.int32)
    return Router(
        bin_sides=np.empty(n_buckets, np.uint8), sides=sides, unknown=unknown, right=right
    )


@inlined
def _direct_bins(rows: Rows, split: Split, levels: Indices, bin_sides: Bytes) -> None:
    bins = rows.table.bins
    first, n_bins = bins.offsets[split.feature], missing_code(bins, split.feature)
    bin_sides[n_bins] = split.missing_left
    if split.n_levels:
        clear(bin_sides[:n_bins])
        for i in range(split.n_levels):
            bin_sides[levels[split.first_level + i]] = _LEFT
        return
    for code in range(n_bins):
        low, high = bins.lows[first + code], bins.highs[first + code]
        # The bins beside the cut are read too, to learn the node's own neighbouring values.
        borders = (low <= split.below <= high) or (low <= split.above <= high)
        bin_sides[code] = _UNKNOWN if borders and low < high else high <= split.below


@inlined
def _find_sides(rows: Rows, split: Split, order: Indices, router: Router, nearest: Floats) -> None:
    table, feature, n_unknown = rows.table, split.feature, 0
    bin_sides, sides, unknown = router.bin_sides, router.sides, router.unknown
    if is_wide(table.bins, feature):
        for i in range(len(order)):
            sides[i] = bin_sides[wide_code(table.bins, table.X, order[i], feature)]
        return
    column, step = column_of(table, feature)
    for i in range(len(order)):
        if step > 1:
            prefetch(address_in(column, order[smaller(i + 2 * AHEAD, len(order) - 1)] * step))
        prefetch_targets(rows.targets, order[i])
        sides[i] = side = bin_sides[column[order[i] * step]]
        if side == _UNKNOWN:
            prefetch(cell_address(table.X, order[i], feature))
            unknown[n_unknown] = i
            n_unknown += 1
    for turn in range(n_unknown):
        value = dense_cell(table.X, order[unknown[turn]], feature)
        sides[unknown[turn]] = goes_left = value <= split.below
        nearest[0] = larger(nearest[0], value if goes_left else -math.inf)
        nearest[1] = smaller(nearest[1], math.inf if goes_left else value)


@inlined
def _describe(
    rows: Rows, job: Routing, router: Router, piece: int, side: int, part: Indices
) -> None:
    if len(part):
        summary = job.halves.summaries[piece, side]
        loss = call_describe(job.describe, rows.rules, rows.targets, part, summary, router.sorter)
        job.halves.losses[piece, side] = loss


@kernel
def part_pieces(claims: Claims, rows: Rows, job: Routing, router: Router) -> None:
    """Partition and describe pieces. Without any splits, all their rows count as going left."""
    sides, right = router.sides, router.right
    for item in claimed(claims):
        piece = job.pieces.all[item]
        order, parted = rows.order[piece.begin : piece.end], job.parted[piece.begin : piece.end]
        if not len(job.splits):
            _describe(rows, job, router, item, 0, order)
            continue
        split = job.splits[piece.owner]
        _direct_bins(rows, split, job.levels, router.bin_sides)
        _find_sides(rows, split, order, router, job.halves.nearest[item])
        n_left = 0
        for i in range(len(order)):
            parted[n_left] = right[i - n_left] = order[i]
            n_left += sides[i]
        copy(parted[n_left:], right[: len(order) - n_left])
        _describe(rows, job, router, item, 0, parted[:n_left])
        _describe(rows, job, router, item, 1, parted[n_left:])


@kernel
def place_children(rows: Rows, job: Routing) -> None:
    """Decide where each half goes, and note where the rows of each child will lie."""
    for owner in range(len(job.splits)):
        split = job.splits[owner]
        at = rows.spans[split.node, BEGIN]
        for side in range(2):
            rows.spans[split.left + side, BEGIN] = at
            for piece in range(job.pieces.starts[owner], job.pieces.starts[owner + 1]):
                job.destinations[piece, side] = at
                at += int(job.halves.summaries[piece, side, COUNT])
            rows.spans[split.left + side, END] = at


@kernel
def gather_halves(claims: Claims, rows: Rows, job: Routing) -> None:
    for item in claimed(claims):
        piece = job.pieces.all[item]
        middle = piece.begin + int(job.halves.summaries[item, 0, COUNT])
        copy(rows.order[job.destinations[item, 0] :], job.parted[piece.begin : middle])
        copy(rows.order[job.destinations[item, 1] :], job.parted[middle : piece.end])
