"""Takes a block of rows down every tree of a forest.

The block is first copied as float32, so the walk is the same for any dtype, layout or sparsity.
A *lane* is one row in one tree: many rows in a tree, or a few rows in many trees. All lanes take
a step in turn, without a branch, so that none waits for another's memory.
"""

from typing import NamedTuple

import numpy as np

from flatcart._engine.data import Compressed, dense_cell
from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import address_in, load, on_stack, prefetch, smaller, view_as
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.views import Bytes, Bytes2, Floats2, Indices, Indices2, Ints, Ints2
from flatcart._engine.predict.forest.links import (
    BOUND,
    COLUMN,
    HAS_LIST,
    HAS_SET,
    LEFT,
    MISSING_RIGHT,
    SET_SIZE,
    SPLIT_WORDS,
    Leaves,
    Splits,
    entry,
)
from flatcart._engine.predict.plain import is_listed
from flatcart._engine.thresholds import printed

LANES = 256


@struct
class Job(NamedTuple):
    """One call's work. One of `X` and `sparse` is empty, and one of `sums` and `nodes`."""

    splits: Splits
    leaves: Leaves
    X: Strided
    sparse: Compressed
    as_printed: bool
    counted: Bytes2  # (trees, rows), or empty for all
    sums: Floats2  # (rows, components)
    nodes: Ints2  # (rows, trees)


class _Lanes(NamedTuple):
    links: Indices  # where each is now
    cells: Ints  # the address of its row in the block
    rows: Ints  # the number of that row in X
    active: Indices  # those that are at a split


@inlined
def _copy_dense(job: Job, row: int, cells: Indices) -> bool:
    """Returns whether a value is missing."""
    features, floats, has_gaps = job.splits.features, view_as(cells, np.float32), False
    for i in range(len(features)):
        floats[i + 1] = x = dense_cell(job.X, row, features[i])
        has_gaps |= x != x
    return has_gaps


@inlined
def _copy_sparse(job: Job, row: int, cells: Indices, erases: bool) -> bool:
    X, columns, floats, has_gaps = job.sparse, job.splits.columns, view_as(cells, np.float32), False
    for cell in range(X.starts[row], X.starts[row + 1]):
        if X.indices[cell] < len(columns):
            floats[columns[X.indices[cell]]] = x = 0.0 if erases else X.values[cell]
            has_gaps |= x != x
    return has_gaps


@helper
def _goes_right_exactly(job: Job, split: int, row: int) -> bool:
    """For a value that equals the bound, or a split that has a list: from X itself."""
    splits, sparse, x = job.splits, job.sparse, 0.0
    feature = splits.features[splits.words[split * SPLIT_WORDS + COLUMN] - 1]
    if len(sparse.starts):
        for cell in range(sparse.starts[row], sparse.starts[row + 1]):
            if sparse.indices[cell] == feature:
                x = sparse.values[cell]
    else:
        x = dense_cell(job.X, row, feature)
    if splits.kinds[split] & HAS_LIST:
        subset = splits.words[split * SPLIT_WORDS + BOUND]
        levels = splits.levels[splits.level_starts[subset] : splits.level_starts[subset + 1]]
        return is_listed(x, levels) != (splits.kinds[split] & MISSING_RIGHT != 0)
    return (printed(x) if job.as_printed else x) > splits.threshold[split]


@inlined
def _step(job: Job, lanes: _Lanes, lane: int, is_plain: bool) -> int:
    """The lane's next link. `is_plain` promises that there are neither gaps nor categories."""
    split = lanes.links[lane]
    words = job.splits.words[split * SPLIT_WORDS :]
    bound = view_as(words, np.float32)[BOUND]
    x = load(lanes.cells[lane] + 4 * words[COLUMN], np.float32)
    goes_right = x > bound
    is_unsure = not ((x < bound) | goes_right)
    if not is_plain:
        kind = job.splits.kinds[split]
        missing_right, has_set = kind & MISSING_RIGHT != 0, kind & HAS_SET != 0
        code = int(smaller(abs(x), SET_SIZE))  # NaN too gets the bit that is never set
        is_in_set = ((words[BOUND] >> code) & 1 != 0) & (x == code)
        goes_right |= (x != x) & missing_right
        goes_right = (has_set & (is_in_set != missing_right)) | ((not has_set) & goes_right)
        is_unsure = ((x == bound) & (not has_set)) | (kind & HAS_LIST != 0)
    if is_unsure:
        return words[LEFT + _goes_right_exactly(job, split, lanes.rows[lane])]
    return words[LEFT + goes_right]


@inlined
def _descend(job: Job, lanes: _Lanes, n_active: int, is_plain: bool) -> None:
    while n_active:
        n_left = 0
        for turn in range(n_active):
            lane = lanes.active[turn]
            lanes.links[lane] = link = _step(job, lanes, lane, is_plain)
            prefetch(address_in(job.splits.words, link * SPLIT_WORDS))
            lanes.active[n_left] = lane
            n_left += link >= 0
        n_active = n_left


@inlined
def _collect(job: Job, lanes: _Lanes, start: int, stop: int, tree: int) -> None:
    """Note the leaves of these lanes, which are all in one tree."""
    leaves, links, rows = job.leaves, lanes.links, lanes.rows
    if len(job.nodes):
        for lane in range(start, stop):
            # Before a leaf come as many splits as leaves, and one more for each left turn.
            leaf = ~links[lane]
            n_turns = int(entry(leaves.left_turns, leaf))
            job.nodes[rows[lane], tree] = 2 * (leaf - leaves.first[tree]) + n_turns
    elif len(leaves.values):
        for lane in range(start, stop):
            sums = job.sums[rows[lane]]
            for output in range(len(sums)):
                sums[output] += leaves.values[~links[lane] * len(sums) + output]
    elif leaves.are_pure:
        for lane in range(start, stop):
            job.sums[rows[lane], int(entry(leaves.classes, ~links[lane]))] += 1.0
    else:
        for lane in range(start, stop):
            leaf, sums, starts = ~links[lane], job.sums[rows[lane]], leaves.class_starts
            weight = entry(leaves.weight, leaf) if leaves.weight.n_rows else 1.0
            for at in range(int(entry(starts, leaf)), int(entry(starts, leaf + 1))):
                sums[int(entry(leaves.classes, at))] += entry(leaves.amounts, at) / weight


@kernel
def walk_block(job: Job, start: int, stop: int, block: Indices2, halt: Bytes) -> None:
    """Do these rows. `block` has room for them, and for a sparse X it is, and stays, all zeros."""
    roots, is_sparse = job.splits.roots, len(job.sparse.starts) > 0
    is_plain = len(job.splits.levels) == 0
    for row in range(start, stop):
        cells = block[row - start]
        has_gaps = (
            _copy_sparse(job, row, cells, False) if is_sparse else _copy_dense(job, row, cells)
        )
        is_plain &= not has_gaps

    lanes = _Lanes(
        links=on_stack(LANES, np.int32),
        cells=on_stack(LANES, np.int64),
        rows=on_stack(LANES, np.int64),
        active=on_stack(LANES, np.int32),
    )
    ends = on_stack(LANES, np.int64)  # of each tree's lanes
    n_trees = LANES // smaller(stop - start, LANES)
    for first_tree in range(0, len(roots), n_trees):
        if halt[0]:
            break
        last_tree = smaller(first_tree + n_trees, len(roots))
        for first_row in range(start, stop, LANES):
            n_lanes = n_active = 0
            for tree in range(first_tree, last_tree):
                for row in range(first_row, smaller(first_row + LANES, stop)):
                    lanes.links[n_lanes], lanes.rows[n_lanes] = roots[tree], row
                    lanes.cells[n_lanes] = address_in(block, row - start)
                    lanes.active[n_active] = n_lanes
                    counts = len(job.counted) == 0 or job.counted[tree, row] != 0
                    n_lanes += counts
                    n_active += counts & (roots[tree] >= 0)
                ends[tree - first_tree] = n_lanes
            if is_plain:  # two calls, so that each is compiled for its constant
                _descend(job, lanes, n_active, True)
            else:
                _descend(job, lanes, n_active, False)
            first_lane = 0
            for tree in range(first_tree, last_tree):
                _collect(job, lanes, first_lane, ends[tree - first_tree], tree)
                first_lane = ends[tree - first_tree]

    for row in range(start, stop if is_sparse else start):
        _copy_sparse(job, row, block[row - start], True)
