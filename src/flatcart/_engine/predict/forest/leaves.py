"""What the leaves of a forest predict, and how that is noted for the lanes that reach them."""

import math

import numpy as np

from flatcart._engine.jit.decorators import inlined
from flatcart._engine.jit.intrinsics import clear, larger, smaller, view_as
from flatcart._engine.jit.views import Bytes, Floats
from flatcart._engine.predict.forest.job import Job, Lanes
from flatcart._engine.predict.forest.links import Leaves, entry


@inlined
def _add_classes(leaves: Leaves, leaf: int, sums: Floats) -> None:
    starts = leaves.class_starts
    weight = entry(leaves.weight, leaf) if leaves.weight.n_rows else 1.0
    for at in range(int(entry(starts, leaf)), int(entry(starts, leaf + 1))):
        sums[int(entry(leaves.classes, at))] += entry(leaves.amounts, at) / weight


@inlined
def tabulate(job: Job, tree: int, n_rows: int, room: Floats) -> Floats:
    """A row of values for each leaf of the tree, or nothing if that would not pay."""
    leaves, width = job.leaves, len(job.sums[0]) if len(job.sums) else 0
    first, n_leaves = leaves.first[tree], leaves.first[tree + 1] - leaves.first[tree]
    if len(leaves.values):
        return leaves.values[first * width :]
    if len(leaves.labels) or not width or 2 * n_leaves > n_rows or n_leaves * width > len(room):
        return room[:0]
    clear(room[: n_leaves * width])
    for leaf in range(n_leaves):
        _add_classes(leaves, first + leaf, room[leaf * width :])
    return room


@inlined
def _add_rows(job: Job, lanes: Lanes, first_leaf: int, table: Floats, width: int) -> None:
    sums = view_as(job.sums, np.float64)
    for lane in range(len(lanes.links)):
        source, target = (~lanes.links[lane] - first_leaf) * width, lanes.rows[lane] * width
        for component in range(width):
            sums[target + component] += table[source + component]


@inlined
def collect(job: Job, lanes: Lanes, tree: int, table: Floats) -> None:
    """Note the leaves of these lanes, which are all in one tree. `table` is from `tabulate`."""
    leaves, links, rows, first_leaf = job.leaves, lanes.links, lanes.rows, job.leaves.first[tree]
    if len(job.nodes):
        for lane in range(len(links)):
            # Before a leaf come as many splits as leaves, and one more for each left turn.
            n_turns = int(entry(leaves.left_turns, ~links[lane]))
            job.nodes[rows[lane], tree] = 2 * (~links[lane] - first_leaf) + n_turns
    elif len(leaves.labels):
        for lane in range(len(links)):
            job.sums[rows[lane], leaves.labels[~links[lane]]] += 1.0
    elif len(table) == 0:
        for lane in range(len(links)):
            _add_classes(leaves, ~links[lane], job.sums[rows[lane]])
    elif len(job.sums[0]) == 1:  # a constant width needs no loop
        _add_rows(job, lanes, first_leaf, table, 1)
    elif len(job.sums[0]) == 2:
        _add_rows(job, lanes, first_leaf, table, 2)
    else:
        _add_rows(job, lanes, first_leaf, table, len(job.sums[0]))


@inlined
def mark_unsettled(job: Job, start: int, stop: int, n_trees_left: int, unsettled: Bytes) -> None:
    reach = (n_trees_left + 0.5) * job.swing  # the half is far more than rounding can add
    for row in range(start, stop):
        sums, first, second = job.sums[row], -math.inf, -math.inf
        for component in range(len(sums)):
            second = larger(second, smaller(first, sums[component]))
            first = larger(first, sums[component])
        unsettled[row - start] = not first - second > reach
