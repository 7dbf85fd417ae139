"""Finding the best cut of a node, and the rows that it sends left."""

import math

from flatcart._engine.jit.intrinsics import call, copy, larger, smaller
from flatcart._engine.jit.kernels import helper, inlined
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.lines import (
    HEADER,
    LAST_HEADER,
    MISSING_RANK,
    count_below,
    fill_gap,
    line_at,
    rows_in_hand,
    value_at,
)
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.choice import reset
from flatcart._engine.rules.records import ABSOLUTE_ERROR, Node, Site
from flatcart._engine.sorting import LOW_HALF
from flatcart._engine.thresholds import parts, threshold_between


@inlined
def _sweep_both_ways(
    work: Workspace, site: Site, summary: Floats, line: Ints, n_before_gap: int
) -> bool:
    """Sweep in from the ends, to the gap or to the middle of the weight.

    Fails if the gap is so light that a sweep had to stop short of it.
    """
    state, sweep, count, length = work.state[0], work.plugs.sweep, site.count, len(line) - 2
    has_gap = length < count
    share = math.inf if not work.rules.weighted else 0.99 if has_gap else 0.5
    state.backward, state.weight_limit, state.least_near = False, share * site.weight, state.least
    n = smaller(n_before_gap if has_gap else count, state.most)
    moved = n
    if (
        not has_gap
        and 2 * state.least > count
        and share > 1.0
        and work.rules.criterion != ABSOLUTE_ERROR
    ):
        moved = 0  # the other end is nearer
    elif n >= state.least:
        moved = int(call(sweep, work, site, summary, line, 1, 1, n))
    if has_gap == (moved < n):
        return not has_gap
    if not has_gap:
        state.weight_limit = math.inf
    state.backward, state.least_near = True, count - state.most
    n = smaller(length - n_before_gap if has_gap else count - moved - 1, count - state.least)
    return n < state.least_near or call(sweep, work, site, summary, line, length, -1, n) == n


@inlined
def scan(
    work: Workspace, site: Site, summary: Floats, line: Ints, n_missing_left: int, only: int
) -> None:
    """Offer the cuts of a line, or just that with `only` present rows on its left.

    The last `n_missing_left` entries are taken to come first.
    """
    state, count, min_rows = work.state[0], site.count, work.rules.min_leaf_rows
    state.n_missing_left = n_missing_left
    state.least = larger(min_rows, n_missing_left + larger(only, 1))
    state.most = smaller(count - min_rows, n_missing_left + only if only else count)
    has_gap = len(line) - 2 < count
    needs_zeros = has_gap and work.rules.criterion == ABSOLUTE_ERROR
    while state.least <= state.most:
        if needs_zeros:
            line = fill_gap(work, line, count)
        turned, length = line, len(line) - 2
        if n_missing_left:
            turned = work.spare_lines[1][: length + 2]
            turned[0] = turned[length + 1] = LAST_HEADER
            copy(turned[1:], line[length + 1 - n_missing_left : length + 1])
            copy(turned[1 + n_missing_left :], line[1 : length + 1 - n_missing_left])
        n_before_gap = n_missing_left + count_below(line, 0) if has_gap else 0
        if _sweep_both_ways(work, site, summary, turned, n_before_gap):
            return
        needs_zeros = True


@helper
def search_line(work: Workspace, site: Site, summary: Floats, start: int) -> int:
    """Find the best cut of the line at `start`, and return its feature."""
    line, plugs = line_at(work.lines, start), work.plugs
    work.state[0].feature = feature = (line[0] >> 32) - HEADER
    work.line_starts[feature] = start
    reset(work.cuts[feature])
    if plugs.search_levels and work.rules.n_levels[feature]:
        call(plugs.search_levels, work, site, summary, feature, line)
    elif plugs.search_at_random:
        call(plugs.search_at_random, work, site, summary, feature, line)
    else:
        n_missing = len(line) - 2 - count_below(line, MISSING_RANK)
        for side in range(1 + (n_missing > 0)):
            scan(work, site, summary, line, side * n_missing, 0)
    return feature


@helper
def send_numbers(work: Workspace, site: Site, line: Ints, node: Node) -> None:
    """Mark the rows that go left, and complete the node's split."""
    cut, goes_left, length = work.cuts[node.feature], work.goes_left, len(line) - 2
    n_left, gap, n_present = int(cut.position), site.count - length, count_below(line, MISSING_RANK)
    below, above = value_at(work, line, node.feature, gap, n_left - 1), math.inf
    if n_left < n_present + gap:
        above = value_at(work, line, node.feature, gap, n_left)
    if work.rules.random_splits and parts(cut.above, below, above, work.rules.is_float32):
        node.threshold = cut.above
    else:
        node.threshold = threshold_between(below, above, work.rules.is_float32)
    node.missing_left, node.missing_seen = cut.missing_left, n_present < length
    node.n_levels = 0
    if gap:
        rows, zeros_go_left = rows_in_hand(work, site.count), node.threshold >= 0.0
        for i in range(site.count):
            goes_left[rows[i]] = zeros_go_left
        n_left -= gap * zeros_go_left
    for i in range(length):
        goes_left[line[i + 1] & LOW_HALF] = (i < n_left) | ((i >= n_present) & cut.missing_left)
