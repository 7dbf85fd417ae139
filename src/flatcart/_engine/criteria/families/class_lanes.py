"""The random splitter's shortcut for classes, whose cost follows the classes that a node has."""

from typing import Any

import numpy as np

from flatcart._engine.criteria.families.additive import Score
from flatcart._engine.data import weight_of
from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.intrinsics import view_as
from flatcart._engine.jit.vectors import (
    QUAD,
    in_lane,
    lanes_at_most,
    load_quad,
    plus_where,
    quad_of_one,
    store_quad,
)
from flatcart._engine.jit.views import Floats, Indices
from flatcart._engine.presorted.workspace import Workspace, rows_of
from flatcart._engine.rules.choice import both_have_room, offer
from flatcart._engine.rules.criterion import Sweeper
from flatcart._engine.rules.records import SUMS, WEIGHT, OpenNode, Rules

# A class has two quads of sums, for odd and even rows, so that a row need not wait for the last.
_PAIR = 2 * QUAD


def make_offer_lanes(score: Score, is_deviance: bool) -> Any:
    """With whole weights, the right side follows exactly from the left."""

    @inlined
    def gain_of(work: Workspace, summary: Floats, lefts: Floats, left: float, rough: bool) -> float:
        """`lefts` start at one lane's sums, and `left` is their weight."""
        rules, present, whole, gain = work.rules, work.lanes.present, summary[WEIGHT], 0.0
        for i in range(work.lanes.n_present[0]):
            at, share = _PAIR * present[i], summary[rules.means_at + present[i]]
            own = lefts[at] + lefts[at + QUAD]
            excess = (own * whole - summary[SUMS + present[i]] * left) * (1.0 / whole)
            near = score(rules, share, left, excess, 0.0, rough)
            far = score(rules, share, whole - left, -excess, 0.0, rough)
            gain += near + far
        return gain

    @callback
    def offer_lanes(
        work: Workspace, node: OpenNode, summary: Floats, features: Indices, thresholds: Floats
    ) -> None:
        rules, targets, rows = work.rules, work.targets, rows_of(work, node)
        sums, limits = view_as(work.lanes.patterns, np.float64), load_quad(thresholds, 0)
        counts = weights = zeros = quad_of_one(0.0)
        for i in range(work.lanes.n_present[0]):
            store_quad(sums, _PAIR * work.lanes.present[i], zeros)
            store_quad(sums, _PAIR * work.lanes.present[i] + QUAD, zeros)
        for i in range(len(rows)):
            lanes = lanes_at_most(load_quad(work.lanes.cells, QUAD * i), limits)
            weight = weight_of(targets.weight, rows[i])
            for output in range(rules.n_outputs):
                component = rules.class_starts[output] + targets.labels[rows[i], output]
                at = _PAIR * component + QUAD * (i & 1)
                store_quad(sums, at, plus_where(load_quad(sums, at), lanes, weight))
            counts, weights = plus_where(counts, lanes, 1.0), plus_where(weights, lanes, weight)
        for lane in range(len(features)):
            count, weight = in_lane(counts, lane), in_lane(weights, lane)
            if both_have_room(rules, node, count, weight):
                gain = gain_of(work, summary, sums[lane:], weight, rough=True)
                if is_deviance and gain >= node.floor:
                    gain = gain_of(work, summary, sums[lane:], weight, rough=False)
                offer(node, work.cuts[features[lane]], gain, 0.0, False)

    return offer_lanes


def with_lanes(sweeper: Sweeper, offer_lanes: Any, rules: Rules) -> Sweeper:
    """With the shortcut, where that serves."""
    serves = rules.random_splits and rules.most_repeats and not len(rules.monotonic)
    return sweeper._replace(offer_lanes=offer_lanes) if serves else sweeper
