"""Finding the best cut of an attribute list, and the rows that it sends left."""

import math

from flatcart._engine.data import dense_cell, stored_cell
from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import copy, larger, smaller
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.lists import (
    LAST_HEADER,
    MISSING_RANK,
    N_HEADERS,
    count_below,
    feature_of,
    length_of,
    list_at,
    make_entry,
    rank_of,
    row_of,
)
from flatcart._engine.presorted.table_lists import value_place
from flatcart._engine.presorted.workspace import (
    Workspace,
    call_best_gains,
    call_search,
    call_sweep,
    rows_of,
)
from flatcart._engine.rules.choice import has_room, keeps_order, offer, reset
from flatcart._engine.rules.records import Node, OpenNode
from flatcart._engine.thresholds import may_stay

ANY_CUT = 0
# A sweep towards the zeros cannot be met from the other side, so it goes as far as digits allow.
_MOST_SHARE_BEFORE_ZEROS = 0.99


@helper
def consider(
    work: Workspace,
    node: OpenNode,
    gain: float,
    near: tuple[int, float],
    values: tuple[float, float],
) -> float:
    """Offer the cut that a sweep has reached if it is legal, and return the floor.

    `near` is the count and weight of the near side; `values` are those of the near and far side.
    """
    rules, sweep = work.rules, work.sweep[0]
    count, weight = near
    far_count, far_weight = node.count - count, larger(node.weight - weight, 0.0)
    if not (has_room(rules, count, weight) and has_room(rules, far_count, far_weight)):
        return node.floor
    n_left, (left, right) = count, values
    if sweep.step < 0:
        n_left, left, right = far_count, right, left
    if not len(rules.monotonic) or keeps_order(rules, node, sweep.feature, left, right):
        position, missing_left = n_left - sweep.n_missing_left, sweep.n_missing_left > 0
        offer(node, work.cuts[sweep.feature], gain, position, missing_left)
    return node.floor


@helper
def with_zeros(work: Workspace, node: OpenNode, entries: Ints) -> Ints:
    """The list with its zeros written out: itself, or a copy."""
    n_zeros = count_zeros(node, entries)
    if not n_zeros:
        return entries
    whole, rows, is_listed = work.spare_lists[0], rows_of(work, node), work.goes_left
    for i in range(len(rows)):
        is_listed[rows[i]] = 0
    for i in range(1, len(entries) - 1):
        is_listed[row_of(entries[i])] = 1
    first_zero = place = count_below(entries, 0) + 1
    for i in range(len(rows)):
        whole[place] = make_entry(0, rows[i])
        place += 1 - is_listed[rows[i]]
    copy(whole, entries[:first_zero])
    copy(whole[first_zero + n_zeros :], entries[first_zero:])
    return whole[: node.count + N_HEADERS]


@inlined
def _with_missing_first(work: Workspace, entries: Ints, n_missing: int) -> Ints:
    turned, last = work.spare_lists[1][: len(entries)], len(entries) - 1
    turned[0] = turned[last] = LAST_HEADER
    copy(turned[1:], entries[last - n_missing : last])
    copy(turned[1 + n_missing :], entries[1 : last - n_missing])
    return turned


@inlined
def _sweep_from_both_ends(
    work: Workspace,
    node: OpenNode,
    summary: Floats,
    entries: Ints,
    n_before_zeros: int,
    left_rows: tuple[int, int],
) -> bool:
    """Sweep inwards, to the zeros or to the middle of the weight, so that the near side is light.

    Cuts leave between the least and the most `left_rows` on their left. Fails if the zeros are so
    light that a sweep had to stop short of them.
    """
    sweep, count, length = work.sweep[0], node.count, len(entries) - N_HEADERS
    least_left, most_left = left_rows
    has_zeros, is_limited = length < count, not (work.rules.most_repeats or work.needs_whole_list)
    sweep.weight_limit = math.inf
    if is_limited:
        sweep.weight_limit = node.weight * (_MOST_SHARE_BEFORE_ZEROS if has_zeros else 0.5)

    sweep.first, sweep.step, sweep.least_near = 1, 1, least_left
    n_moved = sweep.n_entries = smaller(n_before_zeros if has_zeros else count, most_left)
    if 2 * least_left > count and not (has_zeros or is_limited or work.needs_whole_list):
        n_moved = 0  # the other end is nearer
    elif sweep.n_entries >= least_left:
        n_moved = call_sweep(work.callbacks.sweep, work, node, summary, entries, sweep)
    stopped_short = n_moved < sweep.n_entries
    if has_zeros and stopped_short:
        return False
    if not (has_zeros or stopped_short):
        return True

    if not has_zeros:
        sweep.weight_limit = math.inf
    sweep.first, sweep.step, sweep.least_near = length, -1, count - most_left
    n_untried = length - n_before_zeros if has_zeros else count - n_moved - 1
    sweep.n_entries = smaller(n_untried, count - least_left)
    if sweep.n_entries < sweep.least_near:
        return True
    return call_sweep(work.callbacks.sweep, work, node, summary, entries, sweep) == sweep.n_entries


@inlined
def offer_cuts(
    work: Workspace, node: OpenNode, summary: Floats, entries: Ints, n_missing_left: int, only: int
) -> None:
    """Offer the cut with `only` present rows on its left, or `ANY_CUT`.

    The last `n_missing_left` entries are taken to come first.
    """
    min_rows = work.rules.min_leaf_rows
    least_left = larger(min_rows, n_missing_left + larger(only, 1))
    most_left = node.count - min_rows
    if only != ANY_CUT:
        most_left = smaller(most_left, n_missing_left + only)
    work.sweep[0].n_missing_left = n_missing_left
    needs_zeros, is_done = work.needs_whole_list, least_left > most_left
    while not is_done:  # twice at most
        swept = with_zeros(work, node, entries) if needs_zeros else entries
        n_before_zeros = 0
        if len(swept) - N_HEADERS < node.count:
            n_before_zeros = n_missing_left + count_below(swept, 0)
        if n_missing_left:
            swept = _with_missing_first(work, swept, n_missing_left)
        left_rows = least_left, most_left
        is_done = _sweep_from_both_ends(work, node, summary, swept, n_before_zeros, left_rows)
        needs_zeros = True


@helper
def search_list(work: Workspace, node: OpenNode, summary: Floats, feature: int) -> None:
    """Find the best cut of a feature, whose list is indexed."""
    entries, callbacks = list_at(work.lists, work.list_starts[feature]), work.callbacks
    work.sweep[0].feature, cut = feature, work.cuts[feature]
    reset(cut, feature)
    if len(entries) - N_HEADERS < work.rules.min_leaf_rows:  # the zeros stay together
        return
    if callbacks.search_levels and work.rules.n_levels[feature]:
        call_search(callbacks.search_levels, work, node, summary, cut, entries)
    elif callbacks.search_at_random:
        call_search(callbacks.search_at_random, work, node, summary, cut, entries)
    else:
        n_missing = len(entries) - N_HEADERS - count_below(entries, MISSING_RANK)
        for missing_left in range(2 if n_missing else 1):
            offer_cuts(work, node, summary, entries, missing_left * n_missing, ANY_CUT)


@inlined
def index_lists(work: Workspace, begin: int, end: int, out: Indices) -> int:
    """Note where each list starts, put their features in `out`, and count them."""
    n_lists, start = 0, begin
    while start < end:
        out[n_lists] = feature = feature_of(work.lists[start])
        work.list_starts[feature] = start
        start += length_of(work.lists[start]) + 1
        n_lists += 1
    return n_lists


@inlined
def search_lists(work: Workspace, node: OpenNode, summary: Floats, features: Indices) -> None:
    """Find the best gain of each, though maybe not its cut. Their lists are indexed."""
    shortcut = work.callbacks.best_gains
    if shortcut:
        call_best_gains(shortcut, work, node, features)
    for i in range(len(features)):
        is_known = shortcut and not math.isnan(work.cuts[features[i]].best_gain)
        if not (is_known or work.lister.stop[0]):
            search_list(work, node, summary, features[i])


@inlined
def value_at(work: Workspace, entries: Ints, n_zeros: int, place: int) -> float:
    """The value that comes `place`-th in the node, counting the zeros."""
    n_negative = count_below(entries, 0) if n_zeros else place + 1
    if place >= n_negative:
        if place < n_negative + n_zeros:
            return 0.0
        place -= n_zeros
    lister, feature, entry = work.lister, feature_of(entries[0]), entries[place + 1]
    if len(lister.ranks.values):
        return lister.ranks.values[value_place(lister.ranks, feature, rank_of(entry))]
    row = lister.table_rows[row_of(entry)]
    if len(lister.sparse_rows.starts):
        return stored_cell(lister.sparse_rows, row, feature)
    return dense_cell(lister.X, row, feature)


@inlined
def count_zeros(node: OpenNode, entries: Ints) -> int:
    """How many of the node's rows the list leaves out."""
    return node.count - (len(entries) - N_HEADERS)


@inlined
def count_up_to(
    work: Workspace, entries: Ints, n_zeros: int, n_listed: int, threshold: float
) -> int:
    """How many values are no greater, among the zeros and the first `n_listed` entries."""
    n_known, n_unknown = 0, n_listed + 1
    while n_unknown > 1:
        half = n_unknown >> 1
        n_known += half * (value_at(work, entries, 0, n_known + half - 1) <= threshold)
        n_unknown -= half
    return n_known + n_zeros * (threshold >= 0.0)


@helper
def send_numbers(work: Workspace, node: OpenNode, entries: Ints, split: Node) -> None:
    """Mark the rows that a numeric split sends left, and complete the split."""
    rules, cut, goes_left = work.rules, work.cuts[split.feature], work.goes_left
    length, n_present = len(entries) - N_HEADERS, count_below(entries, MISSING_RANK)
    n_left, n_zeros = int(cut.position), node.count - length
    below, above = value_at(work, entries, n_zeros, n_left - 1), math.inf
    if n_left < n_present + n_zeros:
        above = value_at(work, entries, n_zeros, n_left)
    split.below, split.above = below, above
    if rules.random_splits and may_stay(cut.above, below, above, rules.is_float32):
        split.below = split.above = cut.above  # as it was drawn
    split.missing_left, split.missing_seen = cut.missing_left, n_present < length
    split.n_levels = 0

    if n_zeros:
        rows, zeros_go_left = rows_of(work, node), below >= 0.0
        for i in range(len(rows)):
            goes_left[rows[i]] = zeros_go_left
        n_left -= n_zeros * zeros_go_left
    for i in range(length):
        is_missing = i >= n_present
        goes_left[row_of(entries[i + 1])] = (i < n_left) | (is_missing & cut.missing_left)
