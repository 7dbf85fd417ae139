"""The searches that leave something to chance: which features to try, and where to cut."""

import math

from flatcart._engine.jit.decorators import callback, helper, inlined
from flatcart._engine.jit.intrinsics import high_half, join_halves, larger, low_half, smaller
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.listing import call_list_features
from flatcart._engine.presorted.lists import (
    LAST_HEADER,
    MISSING_RANK,
    count_below,
    feature_of,
    rank_of,
)
from flatcart._engine.presorted.search import (
    count_up_to,
    count_zeros,
    index_lists,
    offer_cuts,
    search_lists,
    value_at,
)
from flatcart._engine.presorted.workspace import Workspace, rows_of
from flatcart._engine.rules.choice import winner
from flatcart._engine.rules.draws import DRAW_LIMIT, SIDE, THRESHOLD, draw, draw_feature, undo_draws
from flatcart._engine.rules.records import NO_FEATURE, NO_FLOOR, UNLISTED, Cut, OpenNode


@inlined
def draws_more(work: Workspace, node: OpenNode, n_drawn: int) -> bool:
    is_done = n_drawn >= work.rules.max_features and node.floor > NO_FLOOR
    return n_drawn < len(work.features) and not (is_done or work.lister.stop[0])


@inlined
def note_constant(work: Workspace, node: OpenNode, feature: int) -> None:
    work.constant_in[feature] = join_halves(node.first_row, node.first_row + node.count)


@inlined
def may_vary(work: Workspace, node: OpenNode, feature: int) -> bool:
    """Unless it was constant in an ancestor, among whose rows the node's lie."""
    begin, end = high_half(work.constant_in[feature]), low_half(work.constant_in[feature])
    return (node.first_row < begin) | (node.first_row >= end)


@inlined
def write_lists(work: Workspace, node: OpenNode, features: Indices, start: int) -> int:
    """Write the lists of those features that vary at `start`, and return where they end."""
    rows, out = rows_of(work, node), work.lists[start:]
    n_words = call_list_features(work.callbacks.list_features, work.lister, rows, features, out)
    end = start + larger(n_words, 0)
    work.lists[end] = LAST_HEADER
    return end


@inlined
def _has_list(work: Workspace, feature: int, begin: int, end: int) -> bool:
    start = work.list_starts[feature]  # which may be left over from other lists
    return begin <= start < end and feature_of(work.lists[start]) == feature


@helper
def _search_own_lists(work: Workspace, node: OpenNode, summary: Floats) -> int:
    begin, end = node.lists_begin, node.lists_end
    n_varying = index_lists(work, begin, end, work.searched)
    n_drawn = n_searched = 0
    while n_searched < n_varying and draws_more(work, node, n_drawn):
        batch, size = work.searched[n_searched:], 0
        for _ in range(larger(work.rules.max_features - n_drawn, 1)):
            batch[size] = feature = draw_feature(node, work.features, n_drawn)
            size += _has_list(work, feature, begin, end)
            n_drawn += 1
        search_lists(work, node, summary, batch[:size])
        n_searched += size
    undo_draws(work.features, n_drawn)
    return winner(node, work.cuts, work.searched[:n_searched])


@helper
def _search_in_batches(work: Workspace, node: OpenNode, summary: Floats) -> int:
    """A node without lists has room for two batches: the best so far, and the one in hand."""
    batch_room = len(work.lists) // 2
    batch_size = (batch_room - 1) // (node.count + 1)
    n_drawn = n_searched = begin = kept_begin = kept_end = 0
    while draws_more(work, node, n_drawn):
        batch, size = work.searched[n_searched:], 0
        for _ in range(smaller(larger(work.rules.max_features - n_drawn, 1), batch_size)):
            batch[size] = feature = draw_feature(node, work.features, n_drawn)
            size += may_vary(work, node, feature)
            n_drawn += 1
        if not size:
            continue
        for i in range(size):
            note_constant(work, node, batch[i])  # until its list shows otherwise
        floor, end = node.floor, write_lists(work, node, batch[:size], begin)
        n_lists = index_lists(work, begin, end, batch)
        search_lists(work, node, summary, batch[:n_lists])
        for i in range(n_lists):
            work.constant_in[batch[i]] = 0
        n_searched += n_lists
        if node.floor > floor:
            kept_begin, kept_end, begin = begin, end, batch_room - begin
    undo_draws(work.features, n_drawn)

    feature = winner(node, work.cuts, work.searched[:n_searched])
    if feature != NO_FEATURE and not _has_list(work, feature, kept_begin, kept_end):  # it won a tie
        work.list_starts[feature] = 0
        write_lists(work, node, work.features[feature : feature + 1], 0)
    return feature


@callback
def search_drawn(work: Workspace, node: OpenNode, summary: Floats) -> int:
    if node.lists_end == UNLISTED:
        return _search_in_batches(work, node, summary)
    return _search_own_lists(work, node, summary)


@inlined
def draw_threshold(node: OpenNode, feature: int, lowest: float, highest: float) -> float:
    """Uniform between the node's values. If only missing values differ, it is infinite."""
    share = draw(node.key, THRESHOLD, feature) * (1.0 / DRAW_LIMIT)
    threshold = lowest * (1.0 - share) + highest * share
    if not lowest < highest:
        return math.inf
    return threshold if lowest <= threshold < highest else lowest


@inlined
def draw_side(node: OpenNode, feature: int) -> int:
    """1 if a random cut sends the missing values left."""
    return draw(node.key, SIDE, feature) & 1


@inlined
def draw_level_key(node: OpenNode, feature: int, code: int) -> float:
    """Where a level comes in a random order."""
    return draw(draw(node.key, SIDE, feature), SIDE, code)


@inlined
def draw_levels_left(node: OpenNode, feature: int, n_levels: int) -> int:
    return 1 + draw(node.key, THRESHOLD, feature) % (n_levels - 1)


@callback
def search_at_random(
    work: Workspace, node: OpenNode, summary: Floats, cut: Cut, entries: Ints
) -> None:
    """Offer one cut of a list, at a drawn threshold."""
    n_zeros = count_zeros(node, entries)
    n_listed = count_below(entries, MISSING_RANK)
    n_present = n_listed + n_zeros
    lowest = value_at(work, entries, n_zeros, 0)
    highest = value_at(work, entries, n_zeros, n_present - 1)
    threshold = draw_threshold(node, cut.feature, lowest, highest)
    n_left, n_missing_left = n_present, 0
    if threshold < math.inf:
        if highest != 0.0:  # the values that equal it need not be read
            n_listed = count_below(entries, rank_of(entries[n_listed]))
        n_left = count_up_to(work, entries, n_zeros, n_listed, threshold)
        n_missing_left = (node.count - n_present) * draw_side(node, cut.feature)
    cut.above = threshold
    offer_cuts(work, node, summary, entries, n_missing_left, n_left)


@callback
def order_at_random(
    work: Workspace, node: OpenNode, feature: int, rows: Indices, code: int
) -> float:
    return draw_level_key(node, feature, code)
