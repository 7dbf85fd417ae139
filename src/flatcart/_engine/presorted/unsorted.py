"""The random splitter on dense numbers, which needs no order and so no lists.

Four features are tried at once, each in a *lane* of a vector.
"""

import math
from typing import Any

import numpy as np

from flatcart._engine.data import FLOAT32, FLOAT64, cell_address, dense_cell
from flatcart._engine.jit.decorators import callback, helper, inlined
from flatcart._engine.jit.intrinsics import clear, larger, load_number, on_stack, smaller
from flatcart._engine.jit.vectors import (
    QUAD,
    lanes_at_most,
    larger_quad,
    load_quad,
    quad,
    quad_of_one,
    smaller_quad,
    store_quad,
)
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.chance import (
    draw_side,
    draw_threshold,
    draws_more,
    may_vary,
    note_constant,
    write_lists,
)
from flatcart._engine.presorted.workspace import (
    Lanes,
    Workspace,
    call_offer_lanes,
    call_search,
    rows_of,
)
from flatcart._engine.rules.buckets import add_buckets, add_row
from flatcart._engine.rules.choice import offer, reset, winner
from flatcart._engine.rules.criterion import call_gain
from flatcart._engine.rules.draws import draw_feature, undo_draws
from flatcart._engine.rules.records import NO_FEATURE, SUMS, Node, OpenNode
from flatcart._engine.thresholds import may_stay

_N_PATTERNS = 1 << QUAD  # the ways in which a row can go left or right in each lane
_ALL_LANES = _N_PATTERNS - 1
_ANY_TYPE = -1


def make_lanes(most_rows: int, width: int, most_levels: int) -> Lanes:
    return Lanes(
        features=np.empty(QUAD, np.int32),
        cells=np.empty(QUAD * most_rows),
        patterns=np.empty((_N_PATTERNS + 2, width)),
        level_places=np.zeros(most_levels + 1, np.int32),
        present=np.empty(width, np.int32),
        n_present=np.zeros(1, np.int64),
    )


NO_LANES = make_lanes(0, 0, 0)


@inlined
def _find_present_classes(work: Workspace, summary: Floats) -> None:
    n_present = 0
    for component in range(work.rules.n_components):
        work.lanes.present[n_present] = component
        n_present += summary[SUMS + component] > 0.0
    work.lanes.n_present[0] = n_present


@helper
def _offer_by_buckets(
    work: Workspace, node: OpenNode, summary: Floats, features: Indices, thresholds: Floats
) -> None:
    """Serves any criterion. A row is added up once, in the bucket of its pattern."""
    rules, rows, patterns = work.rules, rows_of(work, node), work.lanes.patterns
    missing_left = 0
    for lane in range(len(features)):
        if thresholds[lane] < math.inf:
            missing_left |= draw_side(node, features[lane]) << lane
    limits, means = load_quad(thresholds, 0), summary[rules.means_at :]
    clear(patterns[:_N_PATTERNS])
    for i in range(len(rows)):
        cells = load_quad(work.lanes.cells, QUAD * i)
        missing = ~lanes_at_most(cells, quad_of_one(math.inf))
        pattern = lanes_at_most(cells, limits) | (missing & missing_left)
        add_row(rules, work.targets, rows[i], means, patterns[pattern])

    left, right = patterns[_N_PATTERNS], patterns[_N_PATTERNS + 1]
    for lane in range(QUAD - 1, -1, -1):  # each lane is folded away once it has been read
        half = 1 << lane
        clear(patterns[_N_PATTERNS:])
        for pattern in range(half):
            add_buckets(right, right, patterns[pattern])
            add_buckets(left, left, patterns[half + pattern])
            add_buckets(patterns[pattern], patterns[pattern], patterns[half + pattern])
        if lane < len(features):
            feature = features[lane]
            gain = call_gain(work.callbacks.gain, rules, node, summary, feature, left, right)
            offer(node, work.cuts[feature], gain, 0.0, (missing_left & half) > 0)


def _make_search(number_type: int) -> Any:
    @inlined
    def read(work: Workspace, address: int) -> float:
        is_fixed = number_type != _ANY_TYPE
        return load_number(address, number_type if is_fixed else work.lister.X.number_type)

    @inlined
    def fill_lanes(work: Workspace, rows: Indices, lowest: Floats, highest: Floats) -> bool:
        """Read the cells of the lanes' features, and return whether none is missing."""
        X, table_rows, lanes = work.lister.X, work.lister.table_rows, work.lanes.features
        a, b = cell_address(X, 0, lanes[0]), cell_address(X, 0, lanes[1])
        c, d = cell_address(X, 0, lanes[2]), cell_address(X, 0, lanes[3])
        low, high, complete = quad_of_one(math.inf), quad_of_one(-math.inf), _ALL_LANES
        for i in range(len(rows)):
            at = table_rows[rows[i]] * X.row_stride
            cells = quad(
                read(work, a + at), read(work, b + at), read(work, c + at), read(work, d + at)
            )
            store_quad(work.lanes.cells, QUAD * i, cells)
            low, high = smaller_quad(cells, low), larger_quad(cells, high)
            complete &= lanes_at_most(cells, cells)
        store_quad(lowest, 0, low)
        store_quad(highest, 0, high)
        return complete == _ALL_LANES

    @helper
    def try_features(work: Workspace, node: OpenNode, summary: Floats, features: Indices) -> None:
        lowest, highest = on_stack(QUAD, np.float64), on_stack(QUAD, np.float64)
        for lane in range(QUAD):
            work.lanes.features[lane] = features[smaller(lane, len(features) - 1)]
        is_complete = fill_lanes(work, rows_of(work, node), lowest, highest)
        thresholds, shortcut = on_stack(QUAD, np.float64), work.callbacks.offer_lanes
        for lane in range(QUAD):
            feature = work.lanes.features[lane]
            thresholds[lane] = draw_threshold(node, feature, lowest[lane], highest[lane])
            work.cuts[feature].above = thresholds[lane]
            if is_complete and lowest[lane] == highest[lane]:
                note_constant(work, node, feature)
        if shortcut and is_complete:
            call_offer_lanes(shortcut, work, node, summary, features, thresholds)
        else:
            _offer_by_buckets(work, node, summary, features, thresholds)

    @callback
    def search_unsorted(work: Workspace, node: OpenNode, summary: Floats) -> int:
        """Draws features as `search_drawn` does. Categorical ones are searched one by one."""
        features, max_features, waiting = work.features, work.rules.max_features, work.searched
        search_levels = work.callbacks.search_levels
        shuffles, n_drawn, n_waiting = max_features < len(features), 0, 0
        if work.rules.classifies:
            _find_present_classes(work, summary)
        while draws_more(work, node, n_drawn):
            feature = draw_feature(node, features, n_drawn) if shuffles else n_drawn
            reset(work.cuts[feature], feature)
            if not work.rules.n_levels[feature]:
                waiting[n_waiting] = feature
                n_waiting += may_vary(work, node, feature)
            elif may_vary(work, node, feature):
                call_search(search_levels, work, node, summary, work.cuts[feature], work.lists[:0])
            n_drawn += 1
            if n_waiting == QUAD or (n_waiting and n_drawn >= max_features):
                try_features(work, node, summary, waiting[:n_waiting])
                n_waiting = 0
        feature = winner(node, work.cuts, features[:n_drawn])
        if shuffles:
            undo_draws(features, n_drawn)
        if feature != NO_FEATURE and work.rules.n_levels[feature]:
            work.list_starts[feature] = 0
            write_lists(work, node, features[feature : feature + 1], 0)
        return feature

    return search_unsorted


_SEARCHES = {"f": _make_search(FLOAT32), "d": _make_search(FLOAT64)}
_SEARCH_OF_ANY = _make_search(_ANY_TYPE)


def search_for(dtype: np.dtype) -> Any:
    return _SEARCHES.get(dtype.char, _SEARCH_OF_ANY)


@inlined
def _cells_of(work: Workspace, rows: Indices, feature: int) -> Floats:
    """Every fourth is the feature's. They are read again only if no lane still has them."""
    for lane in range(QUAD):
        if work.lanes.features[lane] == feature:
            return work.lanes.cells[lane:]
    for i in range(len(rows)):
        work.lanes.cells[QUAD * i] = dense_cell(
            work.lister.X, work.lister.table_rows[rows[i]], feature
        )
    return work.lanes.cells


@helper
def _look_at_neighbours(work: Workspace, cells: Floats, count: int, split: Node) -> None:
    """Have the threshold placed between them, unless it may stay."""
    threshold = split.above
    below, above = -math.inf, math.inf
    for i in range(count):
        value = cells[QUAD * i]
        below = larger(value if value <= threshold else -math.inf, below)
        above = smaller(value if value > threshold else math.inf, above)
    if not may_stay(threshold, below, above, work.rules.is_float32):
        split.below, split.above = below, above


@callback
def send_unsorted(
    work: Workspace, node: OpenNode, summary: Floats, entries: Ints, split: Node
) -> None:
    cut, rows = work.cuts[split.feature], rows_of(work, node)
    cells, threshold, missing_left = (
        _cells_of(work, rows, split.feature),
        cut.above,
        cut.missing_left,
    )
    nearest_float32, is_close, missing_seen = np.float32(threshold), False, False
    for i in range(len(rows)):
        value = cells[QUAD * i]
        work.goes_left[rows[i]] = (value <= threshold) | (math.isnan(value) & missing_left)
        missing_seen |= math.isnan(value)
        is_close |= np.float32(value) == nearest_float32
    split.below = split.above = threshold
    if is_close:
        _look_at_neighbours(work, cells, len(rows), split)
    split.missing_left, split.missing_seen, split.n_levels = missing_left, missing_seen, 0
