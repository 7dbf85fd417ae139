"""The stack builder: one loop that grows classification and regression trees alike.

The smaller child is grown first, so a tree of any depth adds under 32 nodes to the stack.
"""

import math

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import copy
from flatcart._engine.jit.views import Floats
from flatcart._engine.presorted.listing import call_list_features
from flatcart._engine.presorted.lists import (
    LAST_HEADER,
    list_at,
    partition_lists,
    partition_rows,
)
from flatcart._engine.presorted.search import index_lists, search_list, search_lists, send_numbers
from flatcart._engine.presorted.workspace import (
    Workspace,
    call_prepare,
    call_search_drawn,
    call_send,
    rows_of,
)
from flatcart._engine.rules.choice import note_best_gain, true_gain, winner
from flatcart._engine.rules.criterion import call_describe
from flatcart._engine.rules.discount import is_discounted
from flatcart._engine.rules.growth import hand_down, is_worthwhile, may_split, record_leaf
from flatcart._engine.rules.records import NO_FEATURE, UNLISTED, OpenNode

STACK_SIZE = 36  # 32, and the two children of the last node, with some to spare
READY, FINISHED, PAUSED, NEEDS_NODES, NEEDS_LISTS, NEEDS_LEVELS = range(6)


@inlined
def describe(work: Workspace, place: int) -> None:
    node, summary = work.stack[place], work.summaries[place]
    rows, sorter = rows_of(work, node), work.lister.sorter
    address = work.callbacks.describe
    node.loss = call_describe(address, work.rules, work.targets, rows, summary, sorter)


@inlined
def record(work: Workspace, place: int) -> bool:
    """Record a described node as a leaf, and return whether it may become more."""
    node, summary = work.stack[place], work.summaries[place]
    record_leaf(work.rules, node, summary, work.nodes[node.number], work.values[node.number])
    return may_split(work.rules, node, work.path_gains)


@inlined
def _move(work: Workspace, target: int, source: int) -> None:
    work.stack[target] = work.stack[source]
    copy(work.summaries[target], work.summaries[source])


@inlined
def _search_all(work: Workspace, node: OpenNode, summary: Floats) -> int:
    features = work.searched[: index_lists(work, node.lists_begin, node.lists_end, work.searched)]
    if node.count > 2 or len(work.rules.monotonic):
        search_lists(work, node, summary, features)
    else:  # two rows part in one way, and are too few to outweigh a discount
        for i in range(len(features)):
            gain = -math.inf if is_discounted(work.rules, features[i]) else 0.0
            note_best_gain(work.cuts[features[i]], gain)
    return winner(node, work.cuts, features)


@inlined
def _best_feature(work: Workspace, place: int) -> int:
    node, summary, callbacks = work.stack[place], work.summaries[place], work.callbacks
    if callbacks.prepare:
        call_prepare(callbacks.prepare, work, node, summary)
    if node.lists_end == UNLISTED or work.rules.max_features < len(work.features):
        feature = call_search_drawn(callbacks.search_drawn, work, node, summary)
    else:
        feature = _search_all(work, node, summary)
    if feature != NO_FEATURE and work.cuts[feature].gain == -math.inf:  # no cut is kept yet
        search_list(work, node, summary, feature)
        if work.cuts[feature].best_gain < node.floor:
            return NO_FEATURE
    return feature


@inlined
def stack_children(work: Workspace, place: int, n_left: int) -> None:
    """Describe them, above their parent, whose rows are partitioned."""
    node, children = work.stack[place], work.stack[place + 1 :]
    children[0] = children[1] = node
    children[0].count, children[1].count = n_left, node.count - n_left
    children[1].first_row += n_left
    describe(work, place + 1)
    describe(work, place + 2)


@inlined
def _split(work: Workspace, place: int, feature: int) -> None:
    """Record the node's split, partition its rows, and stack its two children above it."""
    node, counts = work.stack[place], work.counts[0]
    split, summary, start = (
        work.nodes[node.number],
        work.summaries[place],
        work.list_starts[feature],
    )
    split.feature, split.gain, split.left = feature, true_gain(work.cuts[feature]), counts.n_nodes
    counts.n_nodes += 2
    if work.rules.n_levels[feature]:
        call_send(
            work.callbacks.send_levels, work, node, summary, list_at(work.lists, start), split
        )
    elif work.callbacks.send_unsorted:
        call_send(work.callbacks.send_unsorted, work, node, summary, work.lists[:0], split)
    else:
        send_numbers(work, node, list_at(work.lists, start), split)
    n_left = partition_rows(rows_of(work, node), work.goes_left, work.spare_lists[1])
    stack_children(work, place, n_left)
    children = work.stack[place + 1 :]
    hand_down(work.rules, split, children, work.summaries[place + 1 :], work.path_gains)


@inlined
def replace_by_children(work: Workspace, place: int) -> int:
    """Put those children that may split in the node's place, and count them.

    The larger one keeps the node's memory for lists, and the smaller one's lists go after that.
    """
    node, left, right = work.stack[place], place + 1, place + 2
    left_is_open, right_is_open = record(work, left), record(work, right)
    if not (left_is_open or right_is_open):
        return 0
    left_stays = left_is_open and (not right_is_open or 2 * work.stack[left].count > node.count)
    stays, moves = (left, right) if left_stays else (right, left)
    if node.lists_end != UNLISTED:
        staying, moving = work.stack[stays], work.stack[moves]
        begin, end, counts = node.lists_begin, node.lists_end, (staying.count, moving.count)
        moving.lists_begin = end + 1
        staying.lists_end, moving.lists_end = partition_lists(
            work.lists, work.goes_left, begin, end, left_stays, counts
        )
    _move(work, place, stays)
    _move(work, place + 1, moves)
    return left_is_open + right_is_open


@inlined
def _get_ready(work: Workspace, node: OpenNode) -> int:
    """List the node's features if it is time to, and see that there is room to split it."""
    counts = work.counts[0]
    if node.lists_end == UNLISTED and work.least_listed_rows <= node.count <= work.most_listed_rows:
        # No node below it on the stack has lists, so its own can start at 0.
        list_features, rows = work.callbacks.list_features, rows_of(work, node)
        end = call_list_features(list_features, work.lister, rows, work.features, work.lists)
        if end < 0:
            return end
        node.lists_end, work.lists[end] = end, LAST_HEADER
    if counts.n_nodes + 2 > len(work.nodes):
        return NEEDS_NODES
    # Partitioning writes a child's lists, a last header and one stray entry after the node's own.
    if node.lists_end + (node.lists_end - node.lists_begin) + 3 > len(work.lists):
        return NEEDS_LISTS
    n_levels = counts.n_levels + len(work.levels.codes)
    if work.callbacks.send_levels and n_levels > len(work.listed_levels):
        return NEEDS_LEVELS
    return READY


@inlined
def stack_roots(work: Workspace) -> None:
    counts, first_row = work.counts[0], 0
    counts.n_open = counts.n_nodes = len(work.roots)
    for number in range(len(work.roots)):
        work.stack[number] = work.roots[number]
        root = work.stack[number]
        root.number, root.first_row = number, first_row
        first_row += root.count
    for feature in range(len(work.features)):
        work.constant_in[feature] = first_row * work.lister.is_constant[feature]


@kernel
def build(work: Workspace, allowance: int) -> int:
    """Grow until the stack is empty, about `allowance` entries are done, or memory is short.

    Returns which it was, or `~feature` if one is infinite. A further call goes on from there.
    """
    counts, stop = work.counts[0], work.lister.stop
    if not counts.n_nodes:
        stack_roots(work)
    while counts.n_open:
        if allowance <= 0 or stop[0]:
            return PAUSED
        place = counts.n_open - 1
        node = work.stack[place]
        status = _get_ready(work, node)
        if status != READY:
            return status
        n_entries = node.lists_end - node.lists_begin
        if node.lists_end == UNLISTED:
            n_entries = node.count * work.rules.max_features
        allowance -= n_entries + node.count

        counts.n_open -= 1
        if node.number < len(work.roots):
            describe(work, place)
            if not record(work, place):
                continue
        feature = _best_feature(work, place)
        if feature == NO_FEATURE or stop[0]:
            continue
        if is_worthwhile(work.rules, node, true_gain(work.cuts[feature]), work.path_gains):
            _split(work, place, feature)
            counts.n_open += replace_by_children(work, place)
    return FINISHED
