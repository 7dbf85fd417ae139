"""Takes a block of rows down every tree of a forest.

The block is first copied as float32, so the walk is the same for any dtype, layout or sparsity.
The lanes are then many rows in one tree, or a few rows in many trees. They take a step in turn,
without a branch, so that none waits for another's memory.
"""

from typing import Annotated

import numpy as np
from numba import types

from flatcart._engine.data import FLOAT32, cell_address, dense_cell
from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import (
    address_in,
    larger,
    load,
    load_number,
    on_stack,
    prefetch,
    smaller,
    view_as,
)
from flatcart._engine.jit.views import Bytes, Indices
from flatcart._engine.predict.forest.job import N_LANES, Job, Lanes, Room, call_hop
from flatcart._engine.predict.forest.leaves import collect, mark_unsettled, tabulate
from flatcart._engine.predict.forest.links import (
    BOUND,
    COLUMN,
    HAS_LIST,
    HAS_SET,
    LEFT,
    MISSING_RIGHT,
    SET_SIZE,
    SPLIT_WORDS,
)
from flatcart._engine.predict.plain import is_listed
from flatcart._engine.thresholds import printed

Float32 = Annotated[float, types.float32]
_CLASSES_A_TREE = 2  # to look for settled rows more rarely keeps its cost slight


@inlined
def _copy_dense(job: Job, row: int, cells: Indices, number_type: int) -> bool:
    """Returns whether a value is missing."""
    features, floats, has_gaps = job.splits.features, view_as(cells, np.float32), False
    for i in range(len(features)):
        floats[i] = x = load_number(cell_address(job.X, row, features[i]), number_type)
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


@inlined
def _copy_row(job: Job, row: int, cells: Indices) -> bool:
    if len(job.sparse.starts):
        return _copy_sparse(job, row, cells, False)
    if job.X.number_type == FLOAT32:  # so that its loop is compiled for that alone
        return _copy_dense(job, row, cells, FLOAT32)
    return _copy_dense(job, row, cells, job.X.number_type)


@helper
def _goes_right_exactly(job: Job, split: int, row: int) -> bool:
    """For a value that equals the bound, or a split that has a list: from X itself."""
    splits, sparse, x = job.splits, job.sparse, 0.0
    feature = splits.features[splits.words[split * SPLIT_WORDS + COLUMN]]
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
def _cell(row_address: int, column: int) -> Float32:
    return load(row_address + 4 * column, np.float32)


@inlined
def _step(job: Job, lanes: Lanes, lane: int, is_plain: bool) -> int:
    """The lane's next link. `is_plain` promises that there are neither gaps nor categories."""
    split = lanes.links[lane]
    words = job.splits.words[split * SPLIT_WORDS :]
    bound = view_as(words, np.float32)[BOUND]
    x = _cell(lanes.cells[lane], words[COLUMN])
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
def _descend(job: Job, lanes: Lanes, n_lanes: int, is_plain: bool) -> None:
    links, active, n_active = lanes.links, lanes.active, n_lanes
    for lane in range(n_lanes):
        active[lane] = lane
    while n_active:
        n_left = 0
        for turn in range(n_active):
            active[n_left] = lane = active[turn]
            n_left += links[lane] >= 0
            prefetch(address_in(job.splits.words, larger(links[lane], 0) * SPLIT_WORDS))
        n_active = n_left
        for turn in range(n_active):
            lane = active[turn]
            links[lane] = _step(job, lanes, lane, is_plain)


@inlined
def _descend_leftwards(job: Job, lanes: Lanes, n_lanes: int) -> None:
    """Sparse rows turn left hundreds of times on end, where a branch is foreseen and costs less."""
    words, bounds = job.splits.words, view_as(job.splits.words, np.float32)
    for lane in range(n_lanes):
        while lanes.links[lane] >= 0:
            at, row = lanes.links[lane] * SPLIT_WORDS, lanes.cells[lane]
            while words[at + LEFT] >= 0 and _cell(row, words[at + COLUMN]) < bounds[at + BOUND]:
                at += SPLIT_WORDS  # a left child follows its parent
            lanes.links[lane] = at // SPLIT_WORDS
            lanes.links[lane] = _step(job, lanes, lane, True)


@inlined
def _add_lanes(lanes: Lanes, n_lanes: int, root: int, start: int, stop: int, wanted: Bytes) -> int:
    """One for each of these rows that is wanted, or for all. Returns how many there are then."""
    first = n_lanes
    if len(wanted):
        for row in range(start, stop):
            lanes.rows[n_lanes] = row
            n_lanes += wanted[row - start] != 0
    else:
        n_lanes += stop - start
        for lane in range(first, n_lanes):
            lanes.rows[lane] = start + lane - first
    for lane in range(first, n_lanes):
        lanes.links[lane] = root
    return n_lanes


@inlined
def _some_of(lanes: Lanes, start: int, stop: int) -> Lanes:
    links, cells, rows, active = lanes
    return Lanes(links[start:stop], cells[start:stop], rows[start:stop], active[start:stop])


@kernel
def walk_block(job: Job, start: int, stop: int, room: Room, halt: Bytes) -> None:
    """Do these rows, or give up once `halt[0]` is set."""
    roots, block, is_sparse = job.splits.roots, room.block, len(job.sparse.starts) > 0
    is_plain = len(job.splits.levels) == 0
    for row in range(start, stop):
        is_plain &= not _copy_row(job, row, block[row - start])

    lanes = Lanes(
        links=on_stack(N_LANES, np.int32),
        cells=on_stack(N_LANES, np.int64),
        rows=on_stack(N_LANES, np.int64),
        active=on_stack(N_LANES, np.int32),
    )
    ends = on_stack(N_LANES, np.int64)  # of each tree's lanes
    n_trees, table = N_LANES // smaller(stop - start, N_LANES), room.table
    unsettled, next_look = room.unsettled[:0], len(roots) // 2 + 1  # none is settled sooner
    for first_tree in range(0, len(roots), n_trees):
        last_tree, is_new_tree = smaller(first_tree + n_trees, len(roots)), True
        if len(room.unsettled) and first_tree >= next_look:
            unsettled = room.unsettled
            mark_unsettled(job, start, stop, len(roots) - first_tree, unsettled)
            next_look = first_tree + len(job.sums[0]) // _CLASSES_A_TREE + 1
        for first_row in range(start, stop, N_LANES):
            if halt[0]:
                return
            n_lanes, last_row = 0, smaller(first_row + N_LANES, stop)
            for tree in range(first_tree, last_tree):
                wanted = unsettled[first_row - start :] if len(unsettled) else unsettled
                if len(job.counted):
                    wanted = job.counted[tree][first_row:]
                n_lanes = _add_lanes(lanes, n_lanes, roots[tree], first_row, last_row, wanted)
                ends[tree - first_tree] = n_lanes
            for lane in range(n_lanes):
                lanes.cells[lane] = address_in(block, lanes.rows[lane] - start)
            if room.hop and n_trees == 1 and n_lanes:
                call_hop(room.hop, job.splits, room.tiles, is_new_tree, lanes, n_lanes)
                is_new_tree = False
            if is_plain and is_sparse:
                _descend_leftwards(job, lanes, n_lanes)
            elif is_plain:  # two calls, so that each is compiled for its constant
                _descend(job, lanes, n_lanes, True)
            else:
                _descend(job, lanes, n_lanes, False)
            first_lane = 0
            for tree in range(first_tree, last_tree):
                if first_row == start:  # rows of several turns are all in one tree
                    table = tabulate(job, tree, stop - start, room.table)
                collect(job, _some_of(lanes, first_lane, ends[tree - first_tree]), tree, table)
                first_lane = ends[tree - first_tree]

    for row in range(start, stop if is_sparse else start):
        _copy_sparse(job, row, block[row - start], True)
