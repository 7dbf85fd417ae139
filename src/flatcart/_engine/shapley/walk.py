"""Takes a block of rows through every node of some trees, without recursion.

Let each feature be known with chance `t`. A row that arrives at a split follows its own value if
that is known, and otherwise the shares of the weight. So it goes left with chance

    left_share + turn * known(t)

Its *turn* is `right_share` if its value goes left, and `-left_share` if that goes right. It is 0 if
the row has gone against this feature further up, which is then certainly unknown. The split adds

    turn * integral of reach(t) * known'(t) * (left's expected(t) - right's expected(t)) dt

to its feature's Shapley value. `reach` is worked out on the way down and `expected` on the way up,
at each point of a quadrature. `Room` says where all of these are kept.
"""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import clear, on_stack, smaller
from flatcart._engine.jit.vectors import OCTET
from flatcart._engine.jit.views import Floats
from flatcart._engine.predict.forest.figures import IS_LEAF, MISSING_LEFT
from flatcart._engine.shapley.block import Job, read_block, rows_at_most, rows_listed, write_block
from flatcart._engine.shapley.layout import ABSENT, BLOCK, Fork, Room, Run
from flatcart._engine.shapley.octets import Octets, as_octets, multiply_add, spread, where

_FIRST_ENTRY = ABSENT + 1


class Walk(NamedTuple):
    run: Run
    room: Room
    n_octets: int  # of a block; the compiler sees a constant, and unrolls the loops over them


@inlined
def _part(floats: Floats, number: int, n_octets: int) -> Octets:
    """One of equal parts that lie end to end."""
    return as_octets(floats)[number * n_octets : (number + 1) * n_octets]


@inlined
def _sheet(walk: Walk, sheets: Floats, number: int) -> Octets:
    return _part(sheets, number, len(walk.run.points) * walk.n_octets)


@inlined
def _start_reach(walk: Walk, n_trees: int) -> None:
    run, room, n_octets = walk
    reach = _sheet(walk, room.reach, 0)
    for point in range(len(run.points)):
        for octet in range(n_octets):
            reach[point * n_octets + octet] = spread(run.point_weights[point] / n_trees)


@inlined
def _pass_reach_down(walk: Walk, depth: int) -> None:
    """From the fork at this depth to the child that the path goes on to."""
    run, room, n_octets = walk
    fork, turns = room.path[depth], _part(room.turns, depth, n_octets)
    above, below = _sheet(walk, room.reach, depth), _sheet(walk, room.reach, depth + 1)
    share = spread(fork.right_share if fork.is_on_right else fork.left_share)
    sign = -1.0 if fork.is_on_right else 1.0
    for point in range(len(run.points)):
        known = spread(sign * room.known[depth, point])
        for octet in range(n_octets):
            at = point * n_octets + octet
            below[at] = above[at] * multiply_add(turns[octet], known, share)


@inlined
def _going_left(walk: Walk, split: int, subset: int, missing_left: bool) -> int:
    run, room, n_octets = walk
    n_rows = n_octets * OCTET
    cells = room.cells[run.column[split] * n_rows :][:n_rows]
    if not math.isnan(run.threshold[split]):
        return rows_at_most(cells, run.threshold[split], missing_left)
    listed = rows_listed(cells, run.levels[run.level_starts[subset] : run.level_starts[subset + 1]])
    return ~listed if missing_left else listed


@inlined
def _enter_left(walk: Walk, depth: int, split: int, going_left: int, top: int) -> None:
    run, room, n_octets = walk
    fork, column = room.path[depth], run.column[split]
    fork.column, fork.first_entry, fork.is_on_right = column, top, False
    fork.left_share, fork.right_share = run.shares[split, 0], run.shares[split, 1]
    fork.cover = cover = room.covers[column]
    fork.left_rows = left_rows = room.agreeing[column] & going_left
    fork.right_rows = right_rows = room.agreeing[column] & ~going_left
    room.covers[column], room.agreeing[column] = cover * fork.left_share, left_rows
    turns = _part(room.turns, depth, n_octets)
    if_left, if_right = spread(fork.right_share), spread(-fork.left_share)
    for octet in range(n_octets):
        turn = where(right_rows >> octet * OCTET, if_right, spread(0.0))
        turns[octet] = where(left_rows >> octet * OCTET, if_left, turn)
    for point in range(len(run.points)):
        t = run.points[point]
        inverse = 1.0 / (t + (1.0 - t) * cover)
        room.known[depth, point] = t * inverse
        room.slopes[depth, point] = cover * inverse * inverse


@inlined
def _enter_right(room: Room, fork: Fork, top: int) -> None:
    fork.middle_entry, fork.is_on_right = top, True
    room.covers[fork.column] = fork.cover * fork.right_share
    room.agreeing[fork.column] = fork.right_rows


@inlined
def _push_leaf(walk: Walk, leaf: int, top: int) -> int:
    """Returns the new top of the stack of entries."""
    run, room, n_octets = walk
    for listed in range(run.value_starts[leaf], run.value_starts[leaf + 1]):
        value, expected = run.values[listed], _sheet(walk, room.expected, top)
        room.components[top], room.means[top] = run.components[listed], value
        for point in range(len(run.points)):
            for octet in range(n_octets):
                expected[point * n_octets + octet] = spread(value)
        top += 1
    return top


@inlined
def _join(walk: Walk, depth: int, left: int, right: int, entry: int) -> None:
    """Make `entry` from one of each subtree, and credit the fork's feature."""
    run, room, n_octets = walk
    fork, turns = room.path[depth], _part(room.turns, depth, n_octets)
    room.means[entry] = fork.left_share * room.means[left] + fork.right_share * room.means[right]
    lefts, rights = _sheet(walk, room.expected, left), _sheet(walk, room.expected, right)
    joined, reach = _sheet(walk, room.expected, entry), _sheet(walk, room.reach, depth)
    share, integrals = spread(fork.left_share), as_octets(on_stack(BLOCK, np.float64))
    clear(integrals)
    for point in range(len(run.points)):
        known, slope = spread(room.known[depth, point]), spread(room.slopes[depth, point])
        for octet in range(n_octets):
            at = point * n_octets + octet
            difference = lefts[at] - rights[at]
            integrals[octet] = multiply_add(reach[at] * slope, difference, integrals[octet])
            chance_left = multiply_add(turns[octet], known, share)
            joined[at] = multiply_add(chance_left, difference, rights[at])
    sums = _part(room.sums, fork.column * run.width + room.components[entry], n_octets)
    for octet in range(n_octets):
        sums[octet] = multiply_add(turns[octet], integrals[octet], sums[octet])


@inlined
def _leave(walk: Walk, depth: int, top: int) -> int:
    """Replace the entries of a fork's two subtrees by its own. Returns the new top."""
    room = walk.room
    fork = room.path[depth]
    room.covers[fork.column] = fork.cover
    room.agreeing[fork.column] = fork.left_rows | fork.right_rows
    for right in range(fork.middle_entry, top):
        room.entries[room.components[right]] = right
    for left in range(fork.first_entry, fork.middle_entry):
        component = room.components[left]
        _join(walk, depth, left, room.entries[component], left)
        room.entries[component] = ABSENT
    end = fork.middle_entry
    for right in range(fork.middle_entry, top):
        component = room.components[right]
        if room.entries[component] != ABSENT:  # the left subtree lacks it
            room.entries[component], room.components[end] = ABSENT, component
            _join(walk, depth, ABSENT, right, end)
            end += 1
    return end


@inlined
def _walk_trees(job: Job, walk: Walk) -> None:
    run, room, _ = walk
    if run.depth:
        _start_reach(walk, job.n_trees)
    clear(room.sums)
    clear(room.base)
    split = subset = leaf = depth = 0
    top = _FIRST_ENTRY
    for node in range(len(run.flags)):
        if not run.flags[node] & IS_LEAF:
            if job.stop[0]:
                return
            if depth:
                _pass_reach_down(walk, depth - 1)
            going_left = _going_left(walk, split, subset, run.flags[node] & MISSING_LEFT != 0)
            _enter_left(walk, depth, split, going_left, top)
            subset += math.isnan(run.threshold[split])
            split += 1
            depth += 1
            continue
        top = _push_leaf(walk, leaf, top)
        leaf += 1
        while depth and room.path[depth - 1].is_on_right:
            if job.stop[0]:
                return
            depth -= 1
            top = _leave(walk, depth, top)
        if depth:
            _enter_right(room, room.path[depth - 1], top)
        else:  # a tree is finished
            for entry in range(_FIRST_ENTRY, top):
                room.base[room.components[entry]] += room.means[entry]
            top = _FIRST_ENTRY


@kernel
def explain_rows(job: Job, run: Run, room: Room, start: int, stop: int) -> None:
    """Add what this run gives these rows to `job.values` and `job.bases`."""
    while start < stop and not job.stop[0]:
        n_rows = smaller(stop - start, room.n_rows)
        read_block(job, run, room, start, n_rows)
        if room.n_rows == BLOCK:
            _walk_trees(job, Walk(run, room, BLOCK // OCTET))
        else:
            _walk_trees(job, Walk(run, room, 1))
        write_block(job, run, room, start, n_rows)
        start += n_rows
