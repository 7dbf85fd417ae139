"""Sending a node's rows to its children, and describing those."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.bounded.bins import is_wide, wide_code
from flatcart._engine.bounded.histograms import AHEAD, prefetch_targets
from flatcart._engine.bounded.records import Rows, Split, Splits, column_of
from flatcart._engine.data import cell_address, dense_cell
from flatcart._engine.jit.intrinsics import (
    address_in,
    call,
    clear,
    copy,
    fetch_add,
    larger,
    prefetch,
    smaller,
)
from flatcart._engine.jit.kernels import inlined, kernel
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Bytes, Floats2, Floats3, Indices, Indices2, Ints, Ints2
from flatcart._engine.rules.records import COUNT, Rules
from flatcart._engine.rules.summaries import merge_summaries
from flatcart._engine.sorting import Sorter

PIECE = 8192  # rows; fixed, so that sums do not depend on the number of threads
_RIGHT, _LEFT, _READ = range(3)


@struct
class Children(NamedTuple):
    """By split, or by piece of one, and then by side."""

    summaries: Floats3
    losses: Floats2
    nearest: Floats2  # the values next to the cut, where bins do not tell them


def make_children(rules: Rules, n: int) -> Children:
    nearest = np.empty((n, 2))
    nearest[:] = -np.inf, np.inf
    return Children(np.zeros((n, 2, rules.width + rules.n_columns)), np.zeros((n, 2)), nearest)


@kernel
def cut_pieces(rows: Rows, splits: Splits, starts: Ints, pieces: Ints2) -> int:
    """Cut each split's rows into pieces, which begin at its `starts`. Returns the rows in all."""
    n_pieces = n_rows = starts[0] = 0
    for owner in range(len(splits)):
        begin, end = rows.spans[splits[owner].node, 0], rows.spans[splits[owner].node, 1]
        for first in range(begin, end, PIECE):
            piece = pieces[n_pieces]
            piece[0], piece[1], piece[2] = owner, first, smaller(first + PIECE, end)
            n_pieces += 1
        starts[owner + 1], n_rows = n_pieces, n_rows + end - begin
    return n_rows


@inlined
def _direct_bins(rows: Rows, split: Split, levels: Indices, ways: Bytes) -> None:
    first, last = rows.bins.offsets[split.feature], rows.bins.offsets[split.feature + 1] - 1
    clear(ways[: last - first])
    ways[last - first] = split.missing_left
    for i in range(split.n_levels):
        ways[levels[split.first_level + i]] = _LEFT
    for code in range(0 if split.n_levels else last - first):
        low, high = rows.bins.lows[first + code], rows.bins.highs[first + code]
        borders = (low <= split.below <= high) or (low <= split.above <= high)
        ways[code] = _READ if borders and low < high else high <= split.below


@kernel
def route(
    claims: Ints,
    rows: Rows,
    splits: Splits,
    levels: Indices,
    pieces: Ints2,
    children: Children,
    describe: int,
    sorter: Sorter,
    ways: Bytes,
    spare: Indices2,
) -> int:
    """Partition and describe each piece: a split's position, and a range of its rows."""
    right, sides, unread = spare[0], spare[1], spare[2]
    while True:
        item = fetch_add(claims, 1)
        if item >= len(pieces):
            return 0
        split, order = splits[pieces[item, 0]], rows.order[pieces[item, 1] : pieces[item, 2]]
        feature, n_unread, nearest = split.feature, 0, children.nearest[item]
        _direct_bins(rows, split, levels, ways)
        if is_wide(rows.bins, feature):
            for i in range(len(order)):
                sides[i] = ways[wide_code(rows.bins, rows.X, order[i], feature)]
        else:
            column, step = column_of(rows, feature)
            for i in range(len(order)):
                ahead = order[smaller(i + 2 * AHEAD, len(order) - 1)]
                prefetch(address_in(column, ahead * step))
                prefetch_targets(rows.targets, ahead)
                sides[i] = way = ways[column[order[i] * step]]
                unread[n_unread] = i
                n_unread += way >> 1
        for turn in range(n_unread):
            ahead = order[unread[smaller(turn + AHEAD, n_unread - 1)]]
            prefetch(cell_address(rows.X, ahead, feature))
            value = dense_cell(rows.X, order[unread[turn]], feature)
            sides[unread[turn]] = goes_left = value <= split.below
            nearest[0] = larger(nearest[0], value if goes_left else -math.inf)
            nearest[1] = smaller(nearest[1], math.inf if goes_left else value)
        n_left = 0
        for i in range(len(order)):
            order[n_left] = right[i - n_left] = order[i]
            n_left += sides[i]
        copy(order[n_left:], right[: len(order) - n_left])
        for side in range(2):
            part, summary = (
                order[n_left:] if side else order[:n_left],
                children.summaries[item, side],
            )
            if len(part):
                loss = call(describe, rows.rules, rows.targets, part, summary, sorter)
                children.losses[item, side] = loss


@kernel
def stitch(
    claims: Ints,
    rows: Rows,
    splits: Splits,
    starts: Ints,
    pieces: Ints2,
    parts: Children,
    spare: Indices,
) -> int:
    """Bring together the halves of each split's pieces, and note where its children's rows lie."""
    order = rows.order
    while True:
        item = fetch_add(claims, 1)
        if item >= len(splits):
            return 0
        split = splits[item]
        begin, end = rows.spans[split.node, 0], rows.spans[split.node, 1]
        middle, n_right = begin, 0
        for piece in range(starts[item], starts[item + 1]):
            first, last = pieces[piece, 1], pieces[piece, 2]
            turn = first + int(parts.summaries[piece, 0, COUNT])
            if last - first < end - begin:
                copy(spare[begin + n_right :], order[turn:last])
                copy(order[middle:], order[first:turn])
                n_right += last - turn
            middle += turn - first
        copy(order[middle:], spare[begin : begin + n_right])
        rows.spans[split.left, 0], rows.spans[split.left, 1] = begin, middle
        rows.spans[split.left + 1, 0], rows.spans[split.left + 1, 1] = middle, end


@kernel
def merge_children(rules: Rules, parts: Children, owners: Ints, children: Children) -> int:
    """Add each of `parts`, which are spoilt, to the children of its owner."""
    for part in range(len(owners)):
        owner = owners[part]
        for side in range(2):
            summary, other = children.summaries[owner, side], parts.summaries[part, side]
            added = merge_summaries(rules, summary, other)
            children.losses[owner, side] += parts.losses[part, side] + added
        children.nearest[owner, 0] = larger(children.nearest[owner, 0], parts.nearest[part, 0])
        children.nearest[owner, 1] = smaller(children.nearest[owner, 1], parts.nearest[part, 1])
    return 0
