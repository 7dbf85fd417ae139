"""Categorical features in the presorted search.

The best split under an additive criterion comes from `rules.levels`. Absolute error and the random
splitter instead put the levels in an order of their own, `key_levels`, and cut it as numbers.
"""

import math

from flatcart._engine.jit.intrinsics import call, clear, copy
from flatcart._engine.jit.kernels import helper, kernel
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.lines import LAST_HEADER, fill_gap
from flatcart._engine.presorted.search import scan
from flatcart._engine.presorted.workspace import Workspace
from flatcart._engine.rules.choice import THRESHOLD, draw
from flatcart._engine.rules.levels import (
    MISSING_LEVEL,
    list_left_levels,
    recall_levels,
    search_levels,
)
from flatcart._engine.rules.records import COUNT, Node, Site
from flatcart._engine.rules.summaries import add_row
from flatcart._engine.sorting import LOW_HALF, sort


@helper
def _sum_levels(work: Workspace, site: Site, summary: Floats, feature: int, line: Ints) -> int:
    """Fill a bucket for each level of a line without a gap, order them, and count them."""
    levels, n, at = work.levels, 0, 1
    while at <= site.count:
        code, bucket, size = line[at] >> 32, levels.buckets[n], 0
        clear(bucket)
        while line[at] >> 32 == code:
            work.spare_rows[size] = row = line[at] & LOW_HALF
            add_row(work.rules, work.targets, row, summary, bucket)
            at, size = at + 1, size + 1
        if work.plugs.key_levels:
            rows = work.spare_rows[:size]
            levels.sorter.values[n] = call(work.plugs.key_levels, work, site, feature, rows, code)
        levels.codes[n] = code
        n += 1
    if work.plugs.key_levels:
        sort(levels.sorter, n)
    return n


@kernel
def search_categories(
    work: Workspace, site: Site, summary: Floats, feature: int, line: Ints
) -> float:
    if len(line) - 2 < site.count:
        line = fill_gap(work, line, site.count)
    levels, n = work.levels, _sum_levels(work, site, summary, feature, line)
    if not work.plugs.key_levels:
        search_levels(work.rules, site, summary, feature, work.cuts[feature], levels, n)
        return 0.0
    starts, ordered = levels.sorter.spare, work.spare_lines[1]
    starts[0] = 1
    for level in range(1, n):
        starts[level] = starts[level - 1] + int(levels.buckets[level - 1, COUNT])
    drawn = 1 + draw(site.key, THRESHOLD, feature) % (n - 1) if work.rules.random_splits else 0
    filled = only = 0
    for place in range(n):
        level = levels.sorter.order[place]
        only = filled if place == drawn else only
        size = int(levels.buckets[level, COUNT])
        copy(ordered[1 + filled :], line[starts[level] : starts[level] + size])
        filled += size
    ordered[0] = ordered[filled + 1] = LAST_HEADER
    scan(work, site, summary, ordered[: filled + 2], 0, only)
    return 0.0


@kernel
def send_categories(work: Workspace, site: Site, summary: Floats, line: Ints, node: Node) -> float:
    """Mark the rows that go left, and complete the node's split."""
    if len(line) - 2 < site.count:
        line = fill_gap(work, line, site.count)
    levels, cut, state = work.levels, work.cuts[node.feature], work.state[0]
    n = _sum_levels(work, site, summary, node.feature, line)
    if work.plugs.key_levels:
        passed = 0.0
        for place in range(n):
            level = levels.sorter.order[place]
            levels.goes_left[level] = passed < cut.position
            passed += levels.buckets[level, COUNT]
    else:
        recall_levels(work.rules, summary, cut, levels, n)
    node.first_level = state.n_levels
    node.n_levels = list_left_levels(levels, n, work.listed_levels[state.n_levels :])
    state.n_levels += node.n_levels
    node.threshold, node.missing_left = math.nan, False
    node.missing_seen = levels.codes[n - 1] == MISSING_LEVEL
    level = 0
    for at in range(1, site.count + 1):
        level += line[at] >> 32 != levels.codes[level]
        work.goes_left[line[at] & LOW_HALF] = levels.goes_left[level]
    return 0.0
