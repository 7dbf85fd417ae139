"""Takes a block of rows down every tree of a forest.

The block is first copied as float32, so the walk is the same for any dtype, layout or sparsity.
The lanes are then many rows in one tree, or a few rows in many trees. They take a step in turn,
without a branch, so that none waits for another's memory. Many rows in one tree first get a head
start, by `tiles` or else by a `partition`.
"""

import numpy as np

from flatcart._engine.data import FLOAT32, cell_address
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import (
    address_in,
    larger,
    load_number,
    on_stack,
    prefetch,
    rarely,
    smaller,
    view_as,
)
from flatcart._engine.jit.views import Bytes, Indices
from flatcart._engine.predict.forest.job import MOST_LANES, N_LANES, Job, Lanes, Room, call_hop
from flatcart._engine.predict.forest.leaves import collect, mark_unsettled, tabulate
from flatcart._engine.predict.forest.links import (
    BOUND,
    COLUMN,
    LEFT,
    SPLIT_WORDS,
)
from flatcart._engine.predict.forest.partition import partition_lanes
from flatcart._engine.predict.forest.sides import (
    ANYTHING,
    GAPS,
    NUMBERS,
    answer,
    cell,
    goes_right_exactly,
    question_at,
)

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
    for at in range(X.starts[row], X.starts[row + 1]):
        if X.indices[at] < len(columns):
            floats[columns[X.indices[at]]] = x = 0.0 if erases else X.values[at]
            has_gaps |= x != x
    return has_gaps


@inlined
def _copy_row(job: Job, row: int, cells: Indices) -> bool:
    if len(job.sparse.starts):
        return _copy_sparse(job, row, cells, False)
    if job.X.number_type == FLOAT32:  # so that its loop is compiled for that alone
        return _copy_dense(job, row, cells, FLOAT32)
    return _copy_dense(job, row, cells, job.X.number_type)


@inlined
def _step(job: Job, lanes: Lanes, lane: int, expected: int) -> int:
    """The lane's next link."""
    split = lanes.links[lane]
    goes_right, is_unsure = answer(question_at(job, split), lanes.cells[lane], expected)
    if rarely(is_unsure):
        goes_right = goes_right_exactly(job, split, lanes.rows[lane])
    return job.splits.words[split * SPLIT_WORDS + LEFT + goes_right]


@inlined
def _descend(job: Job, lanes: Lanes, n_lanes: int, expected: int) -> None:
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
            links[lane] = _step(job, lanes, lane, expected)


@inlined
def _descend_leftwards(job: Job, lanes: Lanes, n_lanes: int) -> None:
    """Sparse rows turn left hundreds of times on end, where a branch is foreseen and costs less."""
    words, bounds = job.splits.words, view_as(job.splits.words, np.float32)
    for lane in range(n_lanes):
        while lanes.links[lane] >= 0:
            at, row = lanes.links[lane] * SPLIT_WORDS, lanes.cells[lane]
            while words[at + LEFT] >= 0 and cell(row, words[at + COLUMN]) < bounds[at + BOUND]:
                at += SPLIT_WORDS  # a left child follows its parent
            lanes.links[lane] = at // SPLIT_WORDS
            lanes.links[lane] = _step(job, lanes, lane, NUMBERS)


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
    has_gaps = False
    for row in range(start, stop):
        has_gaps |= _copy_row(job, row, block[row - start])

    lanes = Lanes(
        links=on_stack(MOST_LANES, np.int32),
        cells=on_stack(MOST_LANES, np.int64),
        rows=on_stack(MOST_LANES, np.int64),
        active=on_stack(MOST_LANES, np.int32),
    )
    partitions = not (room.hop or is_sparse)
    turn_rows = MOST_LANES if partitions else N_LANES
    origin, stride = address_in(block, -start), 4 * len(block[0])
    ends = on_stack(N_LANES, np.int64)  # of each tree's lanes
    n_trees, table = N_LANES // smaller(stop - start, N_LANES), room.table
    unsettled, next_look = room.unsettled[:0], len(roots) // 2 + 1  # none is settled sooner
    for first_tree in range(0, len(roots), n_trees):
        last_tree, is_new_tree = smaller(first_tree + n_trees, len(roots)), True
        if len(room.unsettled) and first_tree >= next_look:
            unsettled = room.unsettled
            mark_unsettled(job, start, stop, len(roots) - first_tree, unsettled)
            next_look = first_tree + len(job.sums[0]) // _CLASSES_A_TREE + 1
        for first_row in range(start, stop, turn_rows):
            if halt[0]:
                return
            n_lanes, last_row = 0, smaller(first_row + turn_rows, stop)
            for tree in range(first_tree, last_tree):
                wanted = unsettled[first_row - start :] if len(unsettled) else unsettled
                if len(job.counted):
                    wanted = job.counted[tree][first_row:]
                n_lanes = _add_lanes(lanes, n_lanes, roots[tree], first_row, last_row, wanted)
                ends[tree - first_tree] = n_lanes
            if partitions and n_trees == 1 and n_lanes:
                partition_lanes(job, _some_of(lanes, 0, n_lanes), origin, stride, has_gaps)
            for lane in range(n_lanes):
                lanes.cells[lane] = origin + lanes.rows[lane] * stride
            if room.hop and n_trees == 1 and n_lanes:
                call_hop(room.hop, job.splits, room.tiles, is_new_tree, lanes, n_lanes)
                is_new_tree = False
            if len(job.splits.sets):  # apart, so that each is compiled for its constant
                _descend(job, lanes, n_lanes, ANYTHING)
            elif has_gaps:
                _descend(job, lanes, n_lanes, GAPS)
            elif is_sparse:
                _descend_leftwards(job, lanes, n_lanes)
            else:
                _descend(job, lanes, n_lanes, NUMBERS)
            first_lane = 0
            for tree in range(first_tree, last_tree):
                if first_row == start:  # rows of several turns are all in one tree
                    table = tabulate(job, tree, stop - start, room.table)
                collect(job, _some_of(lanes, first_lane, ends[tree - first_tree]), tree, table)
                first_lane = ends[tree - first_tree]

    for row in range(start, stop if is_sparse else start):
        _copy_sparse(job, row, block[row - start], True)
