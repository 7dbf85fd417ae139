"""Squared error. Gini is the same loss on class indicators, and shares its shortcuts."""

import numpy as np

from flatcart._engine.criteria.families import additive, all_subsets, many_outputs, means
from flatcart._engine.criteria.families.additive import consider_means
from flatcart._engine.criteria.families.branchless import make_best_gains
from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.vectors import (
    QUAD,
    in_lane,
    lanes_at_most,
    load_quad,
    plus_where,
    quad_of_one,
)
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.lists import (
    rank_of,
    row_of,
)
from flatcart._engine.presorted.workspace import Scratch, Sweep, Workspace, rows_of
from flatcart._engine.rules.choice import both_have_room, keeps_order, offer
from flatcart._engine.rules.criterion import Criterion, RowLoss, Sums, Sweeper
from flatcart._engine.rules.records import SUMS, OpenNode, Rules
from flatcart._engine.sorting import Sorter


@inlined
def score(
    rules: Rules, mean: float, weight: float, excess: float, total: float, rough: bool
) -> float:
    return excess * (excess * (1.0 / weight))


@inlined
def _most_loss(rules: Rules, mean: float, squares: float) -> float:
    return squares


@callback
def _describe(
    rules: Rules, targets: Targets, rows: Indices, summary: Floats, sorter: Sorter
) -> float:
    loss = 0.0
    for output in range(rules.n_outputs):
        loss += means.find_mean(rules, targets, rows, output, summary)
    return loss


def excess_scratch(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    by_count = np.empty(most_rows * rules.most_repeats)
    return Scratch(by_row=np.empty(n_rows), by_count=by_count)


def _scratch_with_repeats(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    """Weights serve `branchless` better as integers."""
    codes = np.empty((1, n_rows), np.int32)
    return excess_scratch(rules, n_rows, most_rows)._replace(codes=codes)


@inlined
def tabulate_balance(by_count: Floats, count: int, factor: float) -> None:
    """A gain is the near side's squared excess times this, by its weight if that is whole."""
    for near in range(1, count):
        by_count[near - 1] = factor * count / (near * (count - near))


@inlined
def _excess_of_row(work: Workspace, summary: Floats, rounding: float, row: int) -> float:
    """For one output, or the second of two classes. `rounding` is what the mean's digits lack."""
    rules, targets, mean = work.rules, work.targets, summary[len(summary) - 1]
    if rules.classifies:  # the first class's share is `1 - mean` with all its digits
        label = targets.labels[row, 0]
        excess = label * summary[rules.means_at] - (1 - label) * mean
    else:
        excess = targets.y[row, 0] - mean - rounding
    return weight_of(targets.weight, row) * excess


@inlined
def find_excesses(work: Workspace, node: OpenNode, summary: Floats) -> None:
    """Put each row's in `scratch.by_row`."""
    rows, rounding = rows_of(work, node), summary[SUMS] / node.weight
    for i in range(len(rows)):
        work.scratch.by_row[rows[i]] = _excess_of_row(work, summary, rounding, rows[i])


@callback
def _prepare(work: Workspace, node: OpenNode, summary: Floats) -> None:
    find_excesses(work, node, summary)
    if len(work.scratch.codes) and node.number < len(work.roots):
        rows = rows_of(work, node)
        for i in range(len(rows)):
            work.scratch.codes[0, rows[i]] = int(work.targets.weight[rows[i]])
    if work.rules.most_repeats:
        tabulate_balance(work.scratch.by_count, int(node.weight), work.rules.n_components)


@callback
def _sweep(work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep) -> int:
    excesses, balance, weights = work.scratch.by_row, work.scratch.by_count, work.targets.weight
    at, step, least_near, limit = sweep.first, sweep.step, sweep.least_near, sweep.weight_limit
    inverse, n_components = 1.0 / node.weight, float(work.rules.n_components)
    floor, excess, weight, has_balance = node.floor, 0.0, 0.0, work.rules.most_repeats > 0
    for count in range(1, sweep.n_entries + 1):
        entry = entries[at]
        at += step
        excess += excesses[row_of(entry)]
        weight = weight + weights[row_of(entry)] if len(weights) else count
        if has_balance:
            gain = excess * excess * balance[int(weight) - 1]
        elif weight > limit:
            return count - 1
        else:
            gain = n_components * excess * (excess / (weight * (1.0 - weight * inverse)))
        if count >= least_near and gain >= floor and rank_of(entry) != rank_of(entries[at]):
            floor = consider_means(work, node, summary, gain, (count, weight), excess)
    return sweep.n_entries


@callback
def _offer_lanes(
    work: Workspace, node: OpenNode, summary: Floats, features: Indices, thresholds: Floats
) -> None:
    """With whole weights, the right side follows exactly from the left."""
    rules, rows, limits = work.rules, rows_of(work, node), load_quad(thresholds, 0)
    rounding = summary[SUMS] / node.weight
    counts = weights = excesses = quad_of_one(0.0)
    for i in range(len(rows)):
        left = lanes_at_most(load_quad(work.lanes.cells, QUAD * i), limits)
        counts = plus_where(counts, left, 1.0)
        weights = plus_where(weights, left, weight_of(work.targets.weight, rows[i]))
        excesses = plus_where(excesses, left, _excess_of_row(work, summary, rounding, rows[i]))
    for lane in range(len(features)):
        count, weight, excess = (
            in_lane(counts, lane),
            in_lane(weights, lane),
            in_lane(excesses, lane),
        )
        far_weight = node.weight - weight
        is_legal = both_have_room(rules, node, count, weight)
        if len(rules.monotonic) and is_legal:
            mean = summary[len(summary) - 1]
            values = mean + excess / weight, mean - excess / far_weight
            is_legal = keeps_order(rules, node, features[lane], values[0], values[1])
        if is_legal:
            gain = rules.n_components * excess * (excess * (node.weight / (weight * far_weight)))
            offer(node, work.cuts[features[lane]], gain, 0.0, False)


BUCKET_SWEEPER = additive.bucket_sweeper(score, is_deviance=False)
_SWEEPER = Sweeper(sweep=_sweep, prepare=_prepare, make_scratch=excess_scratch)
_RANDOM_SWEEPER = _SWEEPER._replace(offer_lanes=_offer_lanes)
_BRANCHLESS_SWEEPER = _SWEEPER._replace(best_gains=make_best_gains(weighted=False))
_REPEATS_SWEEPER = _SWEEPER._replace(
    best_gains=make_best_gains(weighted=True), make_scratch=_scratch_with_repeats
)


def single_excess_sweeper(rules: Rules) -> Sweeper:
    """For one output, or two classes, whose excesses differ only in sign."""
    if rules.most_repeats and rules.random_splits:
        return _RANDOM_SWEEPER
    if not rules.most_repeats or len(rules.monotonic):
        return _SWEEPER
    if not rules.weighted:
        return _BRANCHLESS_SWEEPER
    return _SWEEPER if rules.min_leaf_weight > 0.0 else _REPEATS_SWEEPER


class SquaredError(Criterion):
    sums = Sums.MOMENTS
    describe = _describe
    buckets = additive.bucket_callbacks(
        score,
        bound=means.make_bound(score, _most_loss, is_deviance=False),
        is_deviance=False,
        subsets=all_subsets.BY_PRODUCTS,
    )
    degree = 2.0

    def sweeper(self, rules: Rules) -> Sweeper:
        if rules.n_outputs == 1:
            return single_excess_sweeper(rules)
        if rules.least_weight < additive.LEAST_SQUARED_WEIGHT:
            return BUCKET_SWEEPER
        if rules.random_splits and rules.most_repeats:
            return many_outputs.RANDOM_TARGETS_SWEEPER
        return many_outputs.TARGETS_SWEEPER

    def held_out_loss(self, value: np.ndarray) -> RowLoss:
        return lambda nodes, y: np.square(value[nodes, :, 0] - y)
