"""Kernels on the lone root of a presorted workspace, which they can start again and again.

Each takes the root's `lists`, which it does not change. They are empty if the root has none.
"""

import math

from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import copy
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.presorted import builder
from flatcart._engine.presorted.chance import write_lists
from flatcart._engine.presorted.lists import (
    MISSING_RANK,
    count_below,
    feature_of,
    list_at,
    partition_rows,
    rank_of,
    row_of,
)
from flatcart._engine.presorted.search import (
    count_up_to,
    count_zeros,
    index_lists,
    search_list,
    send_numbers,
    with_zeros,
)
from flatcart._engine.presorted.workspace import Workspace, call_prepare, call_send
from flatcart._engine.rules.choice import has_room, keeps_order, outweighs, true_gain
from flatcart._engine.rules.growth import hand_down, is_worthwhile
from flatcart._engine.rules.records import NO_FLOOR, UNLISTED, WEIGHT, Node, Nodes, OpenNode

LEGAL, ILLEGAL, ONE_SIDED = range(3)  # an illegal split breaks a limit, but is made
_CONSTANT = -1


@helper
def _open_root(work: Workspace, lists: Ints) -> None:
    copy(work.lists, lists)
    for row in range(len(work.rows)):
        work.rows[row] = row
    work.counts[0].n_levels = 0
    builder.stack_roots(work)
    builder.describe(work, 0)
    builder.record(work, 0)
    index_lists(work, work.stack[0].lists_begin, work.stack[0].lists_end, work.searched)


@kernel
def restart(work: Workspace, lists: Ints) -> None:
    """Ready the builder to grow the root."""
    _open_root(work, lists)


@helper
def _find_list(work: Workspace, node: OpenNode, feature: int) -> int:
    """Where the feature's list starts, or `_CONSTANT`."""
    end = node.lists_end
    if end == UNLISTED:
        work.list_starts[feature] = 0
        end = write_lists(work, node, work.features[feature : feature + 1], 0)
    start = work.list_starts[feature]
    return start if start < end and feature_of(work.lists[start]) == feature else _CONSTANT


@kernel
def find_best_splits(work: Workspace, lists: Ints, features: Indices, out: Nodes) -> None:
    """One for each feature, with a gain of -inf if none is legal."""
    _open_root(work, lists)
    node, summary = work.stack[0], work.summaries[0]
    is_pure = node.loss <= 0.0
    if work.callbacks.prepare and not is_pure:
        call_prepare(work.callbacks.prepare, work, node, summary)
    for i in range(len(features)):
        feature, split = features[i], out[i]
        split.feature, split.gain, node.floor = feature, -math.inf, NO_FLOOR
        start = _CONSTANT if is_pure or work.lister.stop[0] else _find_list(work, node, feature)
        if start == _CONSTANT:
            continue
        search_list(work, node, summary, feature)
        if node.floor == NO_FLOOR:
            continue
        split.gain, entries = true_gain(work.cuts[feature]), list_at(work.lists, start)
        if work.rules.n_levels[feature]:
            call_send(work.callbacks.send_levels, work, node, summary, entries, split)
        else:
            send_numbers(work, node, entries, split)


@inlined
def _send_up_to(
    work: Workspace, node: OpenNode, entries: Ints, threshold: float, split: Node
) -> bool:
    """Fails if no value is that low."""
    n_zeros, n_listed = count_zeros(node, entries), count_below(entries, MISSING_RANK)
    cut = work.cuts[split.feature]
    cut.position = count_up_to(work, entries, n_zeros, n_listed, threshold)
    cut.missing_left = split.missing_left
    if cut.position:
        send_numbers(work, node, entries, split)
    return cut.position > 0


@inlined
def _send_levels(
    work: Workspace, node: OpenNode, entries: Ints, levels: Indices, split: Node
) -> None:
    entries, place = with_zeros(work, node, entries), 0
    for at in range(1, node.count + 1):
        code = rank_of(entries[at])
        while place + 1 < len(levels) and levels[place] < code:
            place += 1
        work.goes_left[row_of(entries[at])] = (levels[place] == code) != split.missing_left
    split.missing_seen = rank_of(entries[node.count]) == MISSING_RANK
    split.first_level = 0
    split.n_levels = work.counts[0].n_levels = len(levels)
    copy(work.listed_levels, levels)


@inlined
def _is_legal(work: Workspace, node: OpenNode, split: Node) -> bool:
    """Whether a search could have made this split, whose children are on the stack."""
    rules, left, right = work.rules, work.summaries[1], work.summaries[2]
    last = rules.means_at + rules.n_components - 1
    if len(rules.monotonic) and not keeps_order(
        rules, node, split.feature, left[last], right[last]
    ):
        return False
    if split.n_levels and not split.missing_seen and outweighs(left[WEIGHT], right[WEIGHT]):
        return False  # unseen levels would go to the lighter child
    return (
        has_room(rules, work.stack[1].count, left[WEIGHT])
        and has_room(rules, work.stack[2].count, right[WEIGHT])
        and is_worthwhile(
            rules, node, node.loss - work.stack[1].loss - work.stack[2].loss, left[:0]
        )
    )


@inlined
def _pool_if_out_of_order(work: Workspace, feature: int) -> None:
    """Children that break the feature's constraint meet at their parent's value."""
    sign, last = work.rules.monotonic[feature], work.rules.n_components - 1
    low, high = (1, 2) if sign > 0 else (2, 1)
    at = work.rules.means_at + last
    if sign and work.summaries[low, at] > work.summaries[high, at]:
        work.stack[low].upper = work.stack[high].lower = work.values[0, last]


@kernel
def split_root(
    work: Workspace,
    lists: Ints,
    feature: int,
    threshold: float,
    levels: Indices,
    missing_left: bool,
    goes_on: bool,
) -> int:
    """Make nodes 1 and 2 its children. Returns `LEGAL`, `ILLEGAL` or `ONE_SIDED`.

    They are left at those places of the stack or, if the builder `goes_on`, ready for it.
    """
    _open_root(work, lists)
    node, split = work.stack[0], work.nodes[0]
    start = _find_list(work, node, feature)
    if start == _CONSTANT or work.lister.stop[0]:
        return ONE_SIDED
    if goes_on and work.callbacks.prepare:  # some scratch is filled at the root alone
        call_prepare(work.callbacks.prepare, work, node, work.summaries[0])
    split.feature, split.missing_left = feature, missing_left
    if len(levels):
        _send_levels(work, node, list_at(work.lists, start), levels, split)
    elif not _send_up_to(work, node, list_at(work.lists, start), threshold, split):
        return ONE_SIDED
    n_left = partition_rows(work.rows, work.goes_left, work.spare_lists[1])
    if n_left == 0 or n_left == node.count:
        return ONE_SIDED

    split.gain, split.left = math.inf, 1  # so that best-first growth keeps it
    work.counts[0].n_nodes = 3
    builder.stack_children(work, 0, n_left)
    is_legal = _is_legal(work, node, split)
    hand_down(work.rules, split, work.stack[1:], work.summaries[1:], work.path_gains)
    if len(work.rules.monotonic) and not is_legal:
        _pool_if_out_of_order(work, feature)
    if goes_on:
        work.counts[0].n_open = builder.replace_by_children(work, 0)
    else:
        builder.record(work, 1)
        builder.record(work, 2)
    return LEGAL if is_legal else ILLEGAL
