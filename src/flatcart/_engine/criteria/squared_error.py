"""Squared error. Gini is the same loss on class indicators, and shares its shortcuts."""

import math

import numpy as np

from flatcart._engine.criteria.families import additive, means
from flatcart._engine.criteria.families.additive import consider_means
from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.intrinsics import float_bits, from_bits, larger, shift_right, smaller
from flatcart._engine.jit.views import Floats, Indices, Ints
from flatcart._engine.presorted.lists import (
    MISSING_RANK,
    N_HEADERS,
    count_below,
    feature_of,
    list_at,
    rank_of,
    row_of,
)
from flatcart._engine.presorted.workspace import Scratch, Sweep, Workspace, rows_of
from flatcart._engine.rules.choice import TIE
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
    return Scratch(by_row=np.empty(n_rows), by_count=np.empty(most_rows))


@inlined
def tabulate_balance(by_count: Floats, count: int, factor: float) -> None:
    """With unit weights, a gain is the near side's squared excess times this."""
    for near in range(1, count):
        by_count[near - 1] = factor * count / (near * (count - near))


@inlined
def find_excesses(work: Workspace, node: OpenNode, summary: Floats) -> None:
    """Each row's excess in `scratch.by_row`, for one output or for the second of two classes."""
    rules, targets, excesses, rows = (
        work.rules,
        work.targets,
        work.scratch.by_row,
        rows_of(work, node),
    )
    mean, rounding = summary[len(summary) - 1], summary[SUMS] / node.weight
    for i in range(len(rows)):
        row = rows[i]
        if rules.classifies:  # the first class's share is `1 - mean` with all its digits
            label = targets.labels[row, 0]
            excess = label * summary[rules.means_at] - (1 - label) * mean
        else:
            excess = targets.y[row, 0] - mean - rounding
        excesses[row] = weight_of(targets.weight, row) * excess


@callback
def _prepare(work: Workspace, node: OpenNode, summary: Floats) -> None:
    find_excesses(work, node, summary)
    if not work.rules.weighted:
        tabulate_balance(work.scratch.by_count, node.count, work.rules.n_components)


@callback
def _sweep(work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep) -> int:
    excesses, balance, weights = work.scratch.by_row, work.scratch.by_count, work.targets.weight
    at, step, least_near, limit = sweep.first, sweep.step, sweep.least_near, sweep.weight_limit
    inverse, n_components = 1.0 / node.weight, float(work.rules.n_components)
    floor, excess, weight = node.floor, 0.0, 0.0
    for count in range(1, sweep.n_entries + 1):
        entry = entries[at]
        at += step
        excess += excesses[row_of(entry)]
        if len(weights):
            weight += weights[row_of(entry)]
            if weight > limit:
                return count - 1
            gain = n_components * excess * (excess / (weight * (1.0 - weight * inverse)))
        else:
            weight, gain = count, excess * excess * balance[count - 1]
        if count >= least_near and gain >= floor and rank_of(entry) != rank_of(entries[at]):
            floor = consider_means(work, node, summary, gain, (count, weight), excess)
    return sweep.n_entries


@inlined
def _best_gain(scratch: Scratch, entries: Ints, at: int, step: int, least: int, n: int) -> float:
    """What a sweep of `n` entries would find, with at least `least` rows on the near side."""
    excesses, balance, excess = scratch.by_row, scratch.by_count, 0.0
    for _ in range(smaller(least - 1, n)):
        excess += excesses[row_of(entries[at])]
        at += step
    best, entry = -1, entries[at]
    for moved in range(least - 1, n):
        excess += excesses[row_of(entry)]
        at += step
        # Gains order as their bits do, and among integers the compiler does not branch.
        all_ones_if_tied = (shift_right(entry ^ entries[at], 32) - 1) >> 63
        best = larger(float_bits(excess * excess * balance[moved]) | all_ones_if_tied, best)
        entry = entries[at]
    return from_bits(best) if best >= 0 else -math.inf


@callback
def _best_gains(work: Workspace, node: OpenNode) -> int:
    """Most nodes of a deep tree have a few rows and many tied cuts, where a sweep's branches cannot
    be guessed. This does the arithmetic of `_sweep` for unit weights, without any."""
    rules, scratch, count = work.rules, work.scratch, node.count
    least = larger(rules.min_leaf_rows, math.ceil(rules.min_leaf_weight))
    n_lists, start, end, best_of_all = 0, node.lists_begin, node.lists_end, -math.inf
    while start < end:
        entries = list_at(work.lists, start)
        feature, length = feature_of(entries[0]), len(entries) - N_HEADERS
        if rules.n_levels[feature] or rank_of(entries[length]) == MISSING_RANK:
            best = math.nan
        elif work.lister.is_distinct[feature] & (least == 1):
            best = excess = 0.0
            for moved in range(count - 1):
                excess += scratch.by_row[row_of(entries[moved + 1])]
                best = larger(excess * excess * scratch.by_count[moved], best)
        elif length == count:
            best = _best_gain(scratch, entries, 1, 1, least, count - least)
        else:  # from both ends to the zeros
            n_negative = count_below(entries, 0)
            n_up, n_down = (
                smaller(n_negative, count - least),
                smaller(length - n_negative, count - least),
            )
            best = larger(
                _best_gain(scratch, entries, 1, 1, least, n_up),
                _best_gain(scratch, entries, length, -1, least, n_down),
            )
        work.searched[n_lists], work.list_starts[feature] = feature, start
        work.cuts[feature].best_gain, best_of_all = best, larger(best, best_of_all)
        n_lists += 1
        start += length + 1
    node.floor = larger(node.floor, best_of_all - TIE * node.loss)
    return n_lists


BUCKET_SWEEPER = additive.bucket_sweeper(score, is_deviance=False)
_SWEEPER = Sweeper(sweep=_sweep, prepare=_prepare, make_scratch=excess_scratch)
_BRANCHLESS_SWEEPER = _SWEEPER._replace(best_gains=_best_gains)


def single_excess_sweeper(rules: Rules) -> Sweeper:
    """For one output, or two classes, whose excesses differ only in sign."""
    is_plain = not (rules.weighted or len(rules.monotonic) or rules.random_splits)
    return _BRANCHLESS_SWEEPER if is_plain else _SWEEPER


class SquaredError(Criterion):
    sums = Sums.MOMENTS
    describe = _describe
    buckets = additive.bucket_callbacks(
        score, bound=means.make_bound(score, _most_loss, is_deviance=False), is_deviance=False
    )
    degree = 2.0

    def sweeper(self, rules: Rules) -> Sweeper:
        return BUCKET_SWEEPER if rules.n_outputs > 1 else single_excess_sweeper(rules)

    def held_out_loss(self, value: np.ndarray) -> RowLoss:
        return lambda nodes, y: np.square(value[nodes, :, 0] - y)
