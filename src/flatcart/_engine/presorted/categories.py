"""Categorical features in the presorted search.

The best split comes from `rules.subsets`. The random splitter, and criteria that do not add up,
instead put the levels in an order of their own, and cut that as numbers are cut.
"""

from flatcart._engine.jit.decorators import callback, helper, inlined
from flatcart._engine.jit.intrinsics import clear, copy
from flatcart._engine.jit.vectors import add_quads, quad_of_one, store_quad
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.chance import draw_levels_left
from flatcart._engine.presorted.lists import LAST_HEADER, N_HEADERS, rank_of, row_of
from flatcart._engine.presorted.search import ANY_CUT, offer_cuts, with_zeros
from flatcart._engine.presorted.workspace import Workspace, call_order_level
from flatcart._engine.rules.buckets import add_row, fits_a_quad, quad_of
from flatcart._engine.rules.levels import MISSING_LEVEL, Category
from flatcart._engine.rules.records import COUNT, Cut, Node, OpenNode
from flatcart._engine.rules.subsets import (
    apply_discount,
    list_left_levels,
    recall_subset,
    search_subsets,
)
from flatcart._engine.sorting import sort


@inlined
def _sum_run(work: Workspace, entries: Ints, means: Floats, bucket: Floats) -> int:
    """Fill a bucket with the first entries, as far as they have one rank. Counts them."""
    rules, targets, code, size = work.rules, work.targets, rank_of(entries[0]), 0
    if fits_a_quad(rules):  # in a register, where a row need not wait for the one before
        sums = quad_of_one(0.0)
        while rank_of(entries[size]) == code:
            sums = add_quads(sums, quad_of(targets, row_of(entries[size]), means[0]))
            size += 1
        store_quad(bucket, 0, sums)
        return size
    clear(bucket)
    while rank_of(entries[size]) == code:
        add_row(rules, targets, row_of(entries[size]), means, bucket)
        size += 1
    return size


@helper
def _sum_levels(
    work: Workspace, node: OpenNode, summary: Floats, feature: int, entries: Ints
) -> int:
    """Fill a bucket for each level of a whole list, maybe order them, and count them."""
    rules, levels, order_level = work.rules, work.levels, work.callbacks.order_level
    rows, means = work.lister.sorted_rows, summary[rules.means_at :]
    n, at = 0, 1
    while at <= node.count:
        code = rank_of(entries[at])
        size = _sum_run(work, entries[at:], means, levels.buckets[n])
        if order_level:
            for i in range(size):
                rows[i] = row_of(entries[at + i])
            key = call_order_level(order_level, work, node, feature, rows[:size], code)
            levels.sorter.values[n] = key
        at += size
        levels.codes[n] = code
        n += 1
    if order_level:
        sort(levels.sorter, n)
    return n


@inlined
def _cut_in_order(work: Workspace, category: Category, entries: Ints) -> None:
    """Copy the list with its levels in their sorted order, and offer its cuts or a random one."""
    rules, node, summary, cut, levels, n = category
    starts, ordered = levels.sorter.spare, work.spare_lists[1]
    starts[0] = 1
    for level in range(1, n):
        starts[level] = starts[level - 1] + int(levels.buckets[level - 1, COUNT])
    n_drawn = draw_levels_left(node, cut.feature, n)
    n_copied, only = 0, ANY_CUT
    for place in range(n):
        if rules.random_splits and place == n_drawn:
            only = n_copied
        level = levels.sorter.order[place]
        size = int(levels.buckets[level, COUNT])
        copy(ordered[1 + n_copied :], entries[starts[level] : starts[level] + size])
        n_copied += size
    ordered[0] = ordered[n_copied + 1] = LAST_HEADER
    offer_cuts(work, node, summary, ordered[: n_copied + N_HEADERS], 0, only)


@callback
def search_levels(
    work: Workspace, node: OpenNode, summary: Floats, cut: Cut, entries: Ints
) -> None:
    rules, levels, entries = work.rules, work.levels, with_zeros(work, node, entries)
    n = _sum_levels(work, node, summary, cut.feature, entries)
    category = Category(rules=rules, levels=levels, n=n, node=node, summary=summary, cut=cut)
    if not work.callbacks.order_level:
        search_subsets(category)
    elif apply_discount(category):
        _cut_in_order(work, category, entries)


@callback
def send_levels(
    work: Workspace, node: OpenNode, summary: Floats, entries: Ints, split: Node
) -> None:
    rules, levels, cut, counts = work.rules, work.levels, work.cuts[split.feature], work.counts[0]
    entries = with_zeros(work, node, entries)
    n = _sum_levels(work, node, summary, cut.feature, entries)
    category = Category(rules=rules, levels=levels, n=n, node=node, summary=summary, cut=cut)
    if work.callbacks.order_level:
        n_passed = 0.0
        for place in range(n):
            level = levels.sorter.order[place]
            levels.goes_left[level] = n_passed < cut.position
            n_passed += levels.buckets[level, COUNT]
    else:
        recall_subset(category)
    split.first_level = counts.n_levels
    split.n_levels = list_left_levels(levels, n, work.listed_levels[counts.n_levels :])
    counts.n_levels += split.n_levels
    split.missing_left = False
    split.missing_seen = levels.codes[n - 1] == MISSING_LEVEL

    level = 0
    for at in range(1, node.count + 1):
        level += rank_of(entries[at]) != levels.codes[level]
        work.goes_left[row_of(entries[at])] = levels.goes_left[level]
