"""Turning a batch's best cuts into nodes, and planning the histograms of their children."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from flatcart._engine.histogram.categories import call_list_levels
from flatcart._engine.histogram.records import NO_NODE, Batch, Children, Search, Split, Splits
from flatcart._engine.histogram.scanning import Scanner
from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import copy, smaller
from flatcart._engine.jit.structs import Record, struct
from flatcart._engine.jit.views import Floats, Floats2, Indices, Ints
from flatcart._engine.rules.buckets import shift_centre
from flatcart._engine.rules.choice import true_gain, winner
from flatcart._engine.rules.growth import hand_down, is_worthwhile, may_split, record_leaf
from flatcart._engine.rules.records import COUNT, NO_FEATURE, Nodes, OpenNode, OpenNodes, Rules

_MOST_CANCELLED = 4096.0  # a subtraction may cost a child this factor of precision


class Counts(Record):
    n_nodes: int
    n_levels: int
    # The open children of the last batch:
    n_large: int
    n_small: int


@struct
class Growth(NamedTuple):
    """The part of the tree that the histogram search grows."""

    nodes: Nodes
    values: Floats2
    levels: Indices
    counts: Annotated[np.ndarray, Counts.view()]
    path_gains: Floats
    least_rows: Ints  # of a large node, by the depth that may still grow below it
    subtracts: bool  # whether a histogram may be found as a difference
    pair: OpenNodes  # the two children in hand


@kernel
def choose_splits(search: Search, scanner: Scanner, growth: Growth, splits: Splits) -> int:
    """Fill in the nodes that split, but for their thresholds. Returns how many they are."""
    counts, n_splits = growth.counts[0], 0
    for place in range(len(search.batch.nodes)):
        node = search.batch.nodes[place]
        feature = winner(node, search.cuts[place], scanner.features)
        if feature == NO_FEATURE or search.batch.plans[place].handed_over:
            continue
        cut = search.cuts[place, feature]
        if not is_worthwhile(search.rules, node, true_gain(cut), growth.path_gains):
            continue
        n_levels = 0
        if search.rules.n_levels[feature]:
            out, levels = growth.levels[counts.n_levels :], scanner.levels
            n_levels = call_list_levels(search.list_levels, search, levels, place, feature, out)

        grown, split = growth.nodes[node.number], splits[n_splits]
        split.place, split.node, split.below, split.above = place, node.number, cut.below, cut.above
        grown.feature = split.feature = feature
        grown.left = split.left = counts.n_nodes
        grown.first_level = split.first_level = counts.n_levels
        grown.n_levels = split.n_levels = n_levels
        grown.missing_left = split.missing_left = cut.missing_left
        missing = search.histograms[place, search.bins.offsets[feature + 1] - 1]
        grown.gain, grown.missing_seen = true_gain(cut), missing[COUNT] > 0.0
        n_splits += 1
        counts.n_nodes += 2
        counts.n_levels += n_levels
    return n_splits


@helper
def _enter(
    rules: Rules, node: OpenNode, summary: Floats, centres: Floats, batch: Batch, place: int
) -> float:
    """Put a node into a batch, to be summed from its own rows around `centres`.

    Returns the greatest magnitude of rounded sums that leaves it enough digits.
    """
    batch.nodes[place] = node
    plan, shifted = batch.plans[place], batch.summaries[place]
    plan.summed_node, plan.summed_count = node.number, node.count
    plan.parent, plan.sibling, plan.n_drawn, plan.handed_over = NO_NODE, 0, 0, False
    copy(shifted, summary)
    copy(batch.centres[place], centres)
    if rules.classifies:
        plan.magnitude = node.weight if rules.weighted else 0.0  # counts subtract exactly
        return _MOST_CANCELLED * node.loss
    plan.magnitude = scatter = 0.0
    for component in range(rules.n_components):
        shift = centres[component] - summary[rules.means_at + component]
        shift_centre(rules, shifted, component, shift)
        scatter += summary[rules.squares_at + component]
        plan.magnitude += shifted[rules.squares_at + component]
    return _MOST_CANCELLED * scatter


@kernel
def enter_root(
    rules: Rules, growth: Growth, root: OpenNodes, summary: Floats, batch: Batch
) -> bool:
    """Record the described root and put it into a batch. Returns whether it may split."""
    record_leaf(rules, root[0], summary, growth.nodes[0], growth.values[0])
    growth.counts[0].n_nodes = 1
    _enter(rules, root[0], summary, summary[rules.means_at :], batch, 0)
    return may_split(rules, root[0], growth.path_gains)


@inlined
def _record_children(
    search: Search, growth: Growth, split: Split, children: Children, turn: int
) -> None:
    """Complete the split, and leave its children in `growth.pair`."""
    rules, grown, pair = search.rules, growth.nodes[split.node], growth.pair
    summaries, nearest = children.summaries[turn], children.nearest[turn]
    grown.below = nearest[0] if nearest[0] > -math.inf else split.below
    grown.above = nearest[1] if nearest[1] < math.inf else split.above
    pair[0] = pair[1] = search.batch.nodes[split.place]
    hand_down(rules, grown, pair, summaries, growth.path_gains)
    for side in range(2):
        child = pair[side]
        child.loss = children.losses[turn, side]
        leaf, value = growth.nodes[child.number], growth.values[child.number]
        record_leaf(rules, child, summaries[side], leaf, value)


@helper
def _is_large(rules: Rules, growth: Growth, node: OpenNode, small: OpenNodes) -> bool:
    """Whether the node goes on in this search. If it is open but too small, it joins `small`."""
    if not may_split(rules, node, growth.path_gains):
        return False
    depth_left = smaller(rules.max_depth - node.depth, len(growth.least_rows) - 1)
    if node.count >= growth.least_rows[depth_left]:
        return True
    small[growth.counts[0].n_small] = node
    growth.counts[0].n_small += 1
    return False


@inlined
def _plan_children(
    search: Search, growth: Growth, parent: int, summaries: Floats2, large: Batch, small: OpenNodes
) -> None:
    """The child of more rows is its parent less the other, if that leaves it enough digits."""
    rules, counts, centres = search.rules, growth.counts[0], search.batch.centres[parent]
    major_side = int(summaries[1, COUNT] > summaries[0, COUNT])
    major, minor = growth.pair[major_side], growth.pair[1 - major_side]
    inherited, subtracts = search.batch.plans[parent].magnitude, False
    if _is_large(rules, growth, major, small):
        place, summary = counts.n_large, summaries[major_side]
        counts.n_large += 1
        if growth.subtracts:
            subtracts = inherited <= _enter(rules, major, summary, centres, large, place)
        if subtracts:
            plan = large.plans[place]
            plan.summed_node, plan.summed_count = minor.number, minor.count
            plan.parent, plan.magnitude = parent, inherited
        else:
            _enter(rules, major, summary, summary[rules.means_at :], large, place)
    if _is_large(rules, growth, minor, small):
        place, summary = counts.n_large, summaries[1 - major_side]
        counts.n_large += 1
        if subtracts:
            most_magnitude = _enter(rules, minor, summary, centres, large, place)
            if large.plans[place].magnitude <= most_magnitude:  # so one histogram serves both
                large.plans[place - 1].summed_node, large.plans[place - 1].sibling = NO_NODE, 1
                return
        _enter(rules, minor, summary, summary[rules.means_at :], large, place)


@kernel
def open_children(
    search: Search,
    growth: Growth,
    splits: Splits,
    children: Children,
    large: Batch,
    small: OpenNodes,
) -> None:
    """Record the children of each split, and sort those that stay open into large and small."""
    growth.counts[0].n_large = growth.counts[0].n_small = 0
    for turn in range(len(splits)):
        _record_children(search, growth, splits[turn], children, turn)
        _plan_children(search, growth, splits[turn].place, children.summaries[turn], large, small)
