"""Shortcuts for the quadratic score on several outputs."""

import math

import numpy as np

from flatcart._engine.criteria.families.classes import MAJOR_SHARE
from flatcart._engine.data import weight_of
from flatcart._engine.jit.decorators import callback
from flatcart._engine.jit.intrinsics import clear, view_as
from flatcart._engine.jit.vectors import (
    QUAD,
    add_quads,
    in_lane,
    lanes_at_most,
    load_quad,
    minus_quad,
    multiply_quads,
    plus_quad,
    plus_where,
    quad_of_one,
    store_quad,
)
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.lists import rank_of, row_of
from flatcart._engine.presorted.search import consider
from flatcart._engine.presorted.workspace import Scratch, Sweep, Workspace, rows_of
from flatcart._engine.rules.choice import both_have_room, offer
from flatcart._engine.rules.criterion import Sweeper
from flatcart._engine.rules.records import SUMS, OpenNode, Rules

_NEAR, _SHARES, _MINOR_SHARE, _MINOR_WEIGHT = range(4)  # rows of `scratch.sums`, for classes


def _excess_scratch(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    """Each row's excesses in whole quads, and then those of the near side."""
    return Scratch(sums=np.empty((n_rows + 1, QUAD * math.ceil(rules.n_outputs / QUAD))))


@callback
def _find_excesses(work: Workspace, node: OpenNode, summary: Floats) -> None:
    rows, inverse = rows_of(work, node), 1.0 / node.weight
    means, lacking = summary[work.rules.means_at :], summary[SUMS:]  # what a mean's digits lack
    for i in range(len(rows)):
        excesses, weight = work.scratch.sums[rows[i]], weight_of(work.targets.weight, rows[i])
        store_quad(excesses, len(excesses) - QUAD, quad_of_one(0.0))
        y = work.targets.y[rows[i]]
        for output in range(len(y)):
            excesses[output] = weight * (y[output] - means[output] - lacking[output] * inverse)


@callback
def _sweep_targets(
    work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep
) -> int:
    excesses, weights = work.scratch.sums, work.targets.weight
    near = excesses[len(excesses) - 1]
    clear(near)
    at, step, least_near, limit = sweep.first, sweep.step, sweep.least_near, sweep.weight_limit
    floor, inverse, weight = node.floor, 1.0 / node.weight, 0.0
    for count in range(1, sweep.n_entries + 1):
        entry = entries[at]
        at += step
        weight += weight_of(weights, row_of(entry))
        if weight > limit:
            return count - 1
        added, lanes = excesses[row_of(entry)], quad_of_one(0.0)
        for slot in range(0, len(near), QUAD):
            sums = plus_quad(near, slot, load_quad(added, slot))
            store_quad(near, slot, sums)
            lanes = add_quads(lanes, multiply_quads(sums, sums))
        squares = (in_lane(lanes, 0) + in_lane(lanes, 1)) + (in_lane(lanes, 2) + in_lane(lanes, 3))
        gain = squares / (weight * ((node.weight - weight) * inverse))
        if count >= least_near and gain >= floor and rank_of(entry) != rank_of(entries[at]):
            floor = consider(work, node, gain, (count, weight), (math.nan, math.nan))
    return sweep.n_entries


@callback
def _offer_lanes(
    work: Workspace, node: OpenNode, summary: Floats, features: Indices, thresholds: Floats
) -> None:
    """With whole weights, the right side follows exactly from the left."""
    rules, rows, limits = work.rules, rows_of(work, node), load_quad(thresholds, 0)
    sums, means = view_as(work.lanes.patterns, np.float64), summary[rules.means_at :]
    clear(sums[: QUAD * rules.n_outputs])
    counts = weights = quad_of_one(0.0)
    for i in range(len(rows)):
        left = lanes_at_most(load_quad(work.lanes.cells, QUAD * i), limits)
        y, weight = work.targets.y[rows[i]], weight_of(work.targets.weight, rows[i])
        counts, weights = plus_where(counts, left, 1.0), plus_where(weights, left, weight)
        for output in range(len(y)):
            at, added = QUAD * output, weight * (y[output] - means[output])
            store_quad(sums, at, plus_where(load_quad(sums, at), left, added))
    shares, squares = multiply_quads(weights, quad_of_one(1.0 / node.weight)), quad_of_one(0.0)
    for output in range(rules.n_outputs):
        excesses = minus_quad(
            sums, QUAD * output, multiply_quads(shares, quad_of_one(summary[SUMS + output]))
        )
        squares = add_quads(squares, multiply_quads(excesses, excesses))
    for lane in range(len(features)):
        count, weight = in_lane(counts, lane), in_lane(weights, lane)
        if both_have_room(rules, node, count, weight):
            far_weight = node.weight - weight
            gain = in_lane(squares, lane) * (node.weight / (weight * far_weight))
            offer(node, work.cuts[features[lane]], gain, 0.0, False)


def _share_scratch(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    return Scratch(sums=np.empty((4, rules.n_components)), table=np.empty(1))


@callback
def _find_shares(work: Workspace, node: OpenNode, summary: Floats) -> None:
    """A major class gets no share and its rows no weight: its excess follows from the others'."""
    rules, sums, shares_squared = work.rules, work.scratch.sums, 0.0
    for output in range(rules.n_outputs):
        minor_share = 0.0
        for component in range(rules.class_starts[output], rules.class_starts[output + 1]):
            share = summary[rules.means_at + component]
            sums[_SHARES, component] = share = share if share <= MAJOR_SHARE else 0.0
            minor_share += share
            shares_squared += share * share
        sums[_MINOR_SHARE, output] = minor_share
    work.scratch.table[0] = shares_squared


@callback
def _sweep_labels(
    work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep
) -> int:
    """As Gini's sweep for one output, a row changes only the terms of its own classes."""
    sums, starts, shares_squared = work.scratch.sums, work.rules.class_starts, work.scratch.table[0]
    near, shares, minor_shares = sums[_NEAR], sums[_SHARES], sums[_MINOR_SHARE]
    minor_weights = sums[_MINOR_WEIGHT][: work.rules.n_outputs]
    clear(near)
    clear(minor_weights)
    at, step, least_near, limit = sweep.first, sweep.step, sweep.least_near, sweep.weight_limit
    floor, inverse = node.floor, 1.0 / node.weight
    weight = near_squared = near_times_shares = 0.0
    for count in range(1, sweep.n_entries + 1):
        entry = entries[at]
        at += step
        labels = work.targets.labels[row_of(entry)]
        row_weight = weight_of(work.targets.weight, row_of(entry))
        weight += row_weight
        if weight > limit:
            return count - 1
        squares = 0.0
        for output in range(len(labels)):
            component = starts[output] + labels[output]
            before, added = near[component], row_weight * (shares[component] > 0.0)
            near[component] = before + added
            near_squared += added * (2.0 * before + added)
            near_times_shares += added * shares[component]
            minor_weights[output] += added
            squares += (minor_shares[output] * weight - minor_weights[output]) ** 2
        squares += near_squared + weight * (weight * shares_squared - 2.0 * near_times_shares)
        gain = squares / (weight * ((node.weight - weight) * inverse))
        if count >= least_near and gain >= floor and rank_of(entry) != rank_of(entries[at]):
            floor = consider(work, node, gain, (count, weight), (math.nan, math.nan))
    return sweep.n_entries


TARGETS_SWEEPER = Sweeper(
    sweep=_sweep_targets, prepare=_find_excesses, make_scratch=_excess_scratch, cost=1
)
RANDOM_TARGETS_SWEEPER = TARGETS_SWEEPER._replace(offer_lanes=_offer_lanes)
LABELS_SWEEPER = Sweeper(sweep=_sweep_labels, prepare=_find_shares, make_scratch=_share_scratch)
