"""The stack builder: one loop that grows classification and regression trees alike.

The smaller child is grown first, so a tree of any depth adds under 32 nodes to the stack.
"""

import math

from flatcart._engine.jit.intrinsics import call, copy
from flatcart._engine.jit.kernels import inlined, kernel
from flatcart._engine.presorted.lines import (
    HEADER,
    LAST_HEADER,
    line_at,
    partition_lines,
    partition_rows,
    rows_in_hand,
)
from flatcart._engine.presorted.search import search_line, send_numbers
from flatcart._engine.presorted.workspace import BEGIN, END, FIRST_ROW, UNLISTED, Workspace
from flatcart._engine.rules.choice import winner
from flatcart._engine.rules.growth import hand_down, is_worthwhile, may_split, open_node
from flatcart._engine.sorting import LOW_HALF

STACK_SIZE = 36
FINISHED, PAUSED, NEEDS_NODES, NEEDS_LINES, NEEDS_LEVELS = range(5)


@inlined
def _describe(work: Workspace, place: int, count: int) -> None:
    first = work.spans[place, FIRST_ROW]
    rows, summary = work.rows[first : first + count], work.summaries[place]
    loss = call(work.plugs.describe, work.rules, work.targets, rows, summary, work.sorter)
    work.sites[place].loss = loss


@inlined
def _open(work: Workspace, place: int) -> bool:
    """Record a described site as a leaf, and return whether it may become more."""
    site = work.sites[place]
    open_node(
        work.rules, site, work.summaries[place], work.nodes[site.node], work.values[site.node]
    )
    return may_split(work.rules, site, work.leaders)


@inlined
def _move(work: Workspace, target: int, source: int) -> None:
    work.sites[target] = work.sites[source]
    work.spans[target, FIRST_ROW] = work.spans[source, FIRST_ROW]
    copy(work.summaries[target], work.summaries[source])


@inlined
def _best_feature(work: Workspace, top: int) -> int:
    site, summary, plugs = work.sites[top], work.summaries[top], work.plugs
    start, end = work.spans[top, BEGIN], work.spans[top, END]
    cuts, searched, n_searched = work.cuts, work.searched, 0
    if plugs.prepare:
        call(plugs.prepare, work, site, summary, rows_in_hand(work, site.count))
    if end == UNLISTED or work.rules.max_features < len(cuts):
        return int(call(plugs.search_drawn, work, site, summary, start, end))
    all_tie = site.count == 2 and not len(work.rules.monotonic)
    if plugs.skim and not all_tie:
        n_searched, start = int(call(plugs.skim, work, site, start, end)), end
    while start < end:
        searched[n_searched] = feature = (work.lines[start] >> 32) - HEADER
        work.line_starts[feature], cuts[feature].top = start, 0.0 if all_tie else math.nan
        n_searched, start = n_searched + 1, start + (work.lines[start] & LOW_HALF) + 1
    for i in range(n_searched):
        if math.isnan(cuts[searched[i]].top) and not work.stop[0]:
            search_line(work, site, summary, work.line_starts[searched[i]])
    feature = winner(site, cuts, searched[:n_searched])
    if feature >= 0 and (all_tie or plugs.skim):  # only its top gain is known
        search_line(work, site, summary, work.line_starts[feature])
        return feature if cuts[feature].top >= site.floor else -1
    return feature


@inlined
def _split(work: Workspace, top: int, feature: int) -> int:
    """Replace the top site by those of its children that may split, and count them."""
    rules, state, sites, spans = work.rules, work.state[0], work.sites, work.spans
    site, node = sites[top], work.nodes[sites[top].node]
    node.feature, node.gain, node.left = feature, work.cuts[feature].top, state.n_nodes
    state.n_nodes += 2
    line = line_at(work.lines, work.line_starts[feature])
    if rules.n_levels[feature]:
        call(work.plugs.send_levels, work, site, work.summaries[top], line, node)
    else:
        send_numbers(work, site, line, node)
    n_left = partition_rows(rows_in_hand(work, site.count), work.goes_left, work.spare_lines[1])

    left, right = top + 1, top + 2
    sites[left] = sites[right] = site
    spans[left, FIRST_ROW], spans[right, FIRST_ROW] = state.first_row, state.first_row + n_left
    _describe(work, left, n_left)
    _describe(work, right, site.count - n_left)
    summaries = work.summaries
    hand_down(
        rules, node, sites[left], sites[right], summaries[left], summaries[right], work.leaders
    )
    left_open, right_open = _open(work, left), _open(work, right)
    if not (left_open or right_open):
        return 0

    left_stays = left_open and (not right_open or 2 * n_left > site.count)
    stays, moves = (left, right) if left_stays else (right, left)
    begin, end, counts = (
        spans[top, BEGIN],
        spans[top, END],
        (sites[stays].count, sites[moves].count),
    )
    spans[top + 1, BEGIN], spans[top + 1, END] = end + 1, UNLISTED
    if end != UNLISTED:
        spans[top, END], spans[top + 1, END] = partition_lines(
            work.lines, work.goes_left, begin, end, left_stays, counts
        )
    _move(work, top, stays)
    _move(work, top + 1, moves)
    return left_open + right_open


@kernel
def build(work: Workspace, allowance: int) -> int:
    """Grow until the stack is empty, about `allowance` entries are done, or memory is short.

    Returns which it was, or `~feature` if one is infinite. A further call goes on from there.
    """
    state, spans = work.state[0], work.spans
    while state.n_open:
        top = state.n_open - 1
        site, state.first_row = work.sites[top], spans[top, FIRST_ROW]
        if allowance <= 0 or work.stop[0]:
            return PAUSED
        if (
            spans[top, END] == UNLISTED
            and work.least_listed_rows <= site.count <= work.most_listed_rows
        ):
            # No node below it on the stack has lines, so its own can start at 0.
            rows = rows_in_hand(work, site.count)
            spans[top, END] = end = int(call(work.plugs.list_features, work, rows, work.deck, 0))
            if end < 0:
                return end
            work.lines[end] = LAST_HEADER
        size = spans[top, END] - spans[top, BEGIN]
        if state.n_nodes + 2 > len(work.nodes):
            return NEEDS_NODES
        if spans[top, END] + size + 3 > len(work.lines):
            return NEEDS_LINES
        if work.plugs.send_levels and (
            state.n_levels + len(work.levels.codes) > len(work.listed_levels)
        ):
            return NEEDS_LEVELS
        allowance -= (size if size > 0 else site.count * work.rules.max_features) + site.count
        state.n_open = top
        if site.node < state.n_roots:
            _describe(work, top, site.count)
            if not _open(work, top):
                continue
        feature = _best_feature(work, top)
        if feature < 0 or work.stop[0]:
            continue
        if is_worthwhile(work.rules, site, work.cuts[feature].top, work.leaders):
            state.n_open += _split(work, top, feature)
    return FINISHED
