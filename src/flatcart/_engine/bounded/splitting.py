"""Turning a batch's best cuts into nodes, and planning the histograms of their children."""

import math
from typing import NamedTuple

from flatcart._engine.bounded.records import Batch, Search, Splits
from flatcart._engine.bounded.routing import Children
from flatcart._engine.bounded.scanning import Scanner
from flatcart._engine.jit.intrinsics import call, copy, smaller
from flatcart._engine.jit.kernels import helper, inlined, kernel
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Floats, Floats2, Indices, Ints
from flatcart._engine.rules.choice import winner
from flatcart._engine.rules.growth import hand_down, is_worthwhile, may_split, open_node
from flatcart._engine.rules.records import COUNT, SUMS, Nodes, Rules, Site, Sites
from flatcart._engine.rules.summaries import shift_centre
from flatcart._engine.thresholds import threshold_between

N_NODES, N_LEVELS, N_LARGE, N_SMALL = range(4)
_MOST_CANCELLED = 4096.0  # a subtraction may cost a child this factor of precision


@struct
class Top(NamedTuple):
    """The part of the tree that the bounded search grows."""

    nodes: Nodes
    values: Floats2
    levels: Indices
    leaders: Floats
    least_rows: Ints  # of a large node, by the levels that may still grow below it
    subtracts: bool  # whether the weights are even enough for it
    counts: Ints


@kernel
def choose_splits(
    search: Search, scanner: Scanner, top: Top, list_levels: int, splits: Splits
) -> int:
    """Fill in the nodes that split, but for their thresholds. Returns how many they are."""
    n_splits = 0
    for index in range(len(search.batch.sites)):
        site = search.batch.sites[index]
        feature = winner(site, search.cuts[index], scanner.deck)
        if feature < 0:
            continue
        cut, node, split = search.cuts[index, feature], top.nodes[site.node], splits[n_splits]
        if not is_worthwhile(search.rules, site, cut.top, top.leaders):
            continue
        n_splits += 1
        split.site, split.node, split.below, split.above = index, site.node, cut.below, cut.above
        node.feature = split.feature = feature
        node.left = split.left = top.counts[N_NODES]
        node.first_level = split.first_level = top.counts[N_LEVELS]
        node.missing_left = split.missing_left = cut.missing_left
        node.missing_seen = (
            search.histograms[index, search.bins.offsets[feature + 1] - 1, COUNT] > 0
        )
        node.gain, node.n_levels = cut.top, 0
        if search.rules.n_levels[feature]:
            listed = top.levels[node.first_level :]
            node.n_levels = int(call(list_levels, search, scanner.levels, index, feature, listed))
        split.n_levels = node.n_levels
        top.counts[N_NODES] += 2
        top.counts[N_LEVELS] += node.n_levels
    return n_splits


@helper
def _enter(
    rules: Rules, site: Site, summary: Floats, frame: Floats, batch: Batch, index: int
) -> float:
    """Put a site into a batch, to be summed from its own rows around the centres of `frame`.

    Returns the size of what matters in its sums, to compare with the plan's `magnitude`.
    """
    batch.sites[index] = site
    plan, shifted = batch.plans[index], batch.summaries[index]
    plan.summed_node, plan.summed_count, plan.parent, plan.n_drawn = site.node, site.count, -1, 0
    plan.sibling = 0
    copy(shifted, summary)
    copy(batch.frames[index], frame)
    if rules.classifies:
        plan.magnitude = site.weight if rules.weighted else 0.0  # counts subtract exactly
        return site.loss
    plan.magnitude = scatter = 0.0
    for column in range(rules.n_columns):
        at = rules.width + column
        shift_centre(rules, shifted, column, frame[at] - summary[at])
        scatter += summary[SUMS + rules.n_columns + column]
        plan.magnitude += shifted[SUMS + rules.n_columns + column]
    return scatter


@inlined
def _is_large(rules: Rules, top: Top, site: Site) -> bool:
    levels_left = smaller(rules.max_depth - site.depth, len(top.least_rows) - 1)
    return site.count >= top.least_rows[levels_left]


@kernel
def plant(rules: Rules, top: Top, site: Sites, summary: Floats, batch: Batch) -> bool:
    """Record the described root and enter it into a batch. Returns whether it may split."""
    open_node(rules, site[0], summary, top.nodes[0], top.values[0])
    top.counts[N_NODES] = 1
    _enter(rules, site[0], summary, summary, batch, 0)
    return may_split(rules, site[0], top.leaders)


@kernel
def branch_out(
    search: Search,
    top: Top,
    splits: Splits,
    children: Children,
    pair: Sites,
    large: Batch,
    small: Sites,
) -> int:
    """Record the children of each split, and sort those that stay open into large and small."""
    rules, counts = search.rules, top.counts
    counts[N_LARGE] = counts[N_SMALL] = 0
    for i in range(len(splits)):
        split, summaries, nearest = splits[i], children.summaries[i], children.nearest[i]
        node = top.nodes[split.node]
        below = nearest[0] if nearest[0] > -math.inf else split.below
        above = nearest[1] if nearest[1] < math.inf else split.above
        node.threshold = math.nan
        if not node.n_levels:
            node.threshold = threshold_between(below, above, rules.is_float32)
        pair[0] = pair[1] = search.batch.sites[split.site]
        hand_down(rules, node, pair[0], pair[1], summaries[0], summaries[1], top.leaders)
        first, larger_side = counts[N_LARGE], int(summaries[1, COUNT] > summaries[0, COUNT])
        for side in range(2):
            site = pair[side]
            site.loss = children.losses[i, side]
            open_node(rules, site, summaries[side], top.nodes[site.node], top.values[site.node])
        subtracts = False
        for side in (larger_side, 1 - larger_side):
            site, summary = pair[side], summaries[side]
            if not may_split(rules, site, top.leaders):
                continue
            if not _is_large(rules, top, site):
                small[counts[N_SMALL]] = site
                counts[N_SMALL] += 1
                continue
            # The larger child is the parent less the smaller, if that leaves both enough digits.
            index, inherited = counts[N_LARGE], search.batch.plans[split.site].magnitude
            counts[N_LARGE] += 1
            plan, frame = large.plans[index], search.batch.frames[split.site]
            if subtracts or (top.subtracts and side == larger_side):
                precision = _MOST_CANCELLED * _enter(rules, site, summary, frame, large, index)
                if side == larger_side and inherited <= precision:
                    plan.summed_node, plan.summed_count = pair[1 - side].node, pair[1 - side].count
                    plan.parent, plan.magnitude, subtracts = split.site, inherited, True
                    continue
                if side != larger_side and plan.magnitude <= precision:
                    large.plans[first].summed_node, large.plans[first].sibling = -1, 1
                    continue
            _enter(rules, site, summary, summary, large, index)
    return 0
