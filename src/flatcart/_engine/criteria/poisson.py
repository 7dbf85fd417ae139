"""Half the Poisson deviance, for counts and rates. Entropy is the same on class indicators."""

import math

import numpy as np

from flatcart._engine.criteria.families import additive, means
from flatcart._engine.criteria.families.additive import consider_means
from flatcart._engine.criteria.squared_error import excess_scratch, find_excesses
from flatcart._engine.data import weight_of
from flatcart._engine.jit.decorators import callback, helper, inlined
from flatcart._engine.jit.intrinsics import larger, smaller
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.lists import rank_of, row_of
from flatcart._engine.presorted.workspace import Sweep, Workspace
from flatcart._engine.rules.criterion import Criterion, RowLoss, Sums, Sweeper
from flatcart._engine.rules.records import OpenNode, Rules


@helper
def _divergence(excess: float, expected: float) -> float:
    """`x log(x / expected) - excess` for `x = expected + excess`, to full precision."""
    observed = expected + excess
    if observed <= 0.0:
        return expected
    z = excess / (observed + expected)
    if abs(z) > 0.1:
        return observed * math.log(observed / expected) - excess
    # The two terms above nearly cancel here; the series of atanh(z) leaves only their difference.
    s = z * z
    tail = 1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11 + s * (1 / 13 + s / 15)))))
    return z * (excess + 2.0 * observed * s * tail)


@inlined
def score(
    rules: Rules, mean: float, weight: float, excess: float, total: float, rough: bool
) -> float:
    """The rough form takes no logarithm, and is close where the excess is small."""
    expected = mean * weight
    if expected <= 0.0:
        return 0.0
    if rough:
        return excess * (excess / (2.0 * expected + smaller(larger(excess, -expected), 0.0)))
    return _divergence(excess, expected)


@inlined
def _most_loss(rules: Rules, mean: float, squares: float) -> float:
    """Pearson's chi-squared."""
    return squares / mean if mean > 0.0 else 0.0


@callback
def _prepare(work: Workspace, node: OpenNode, summary: Floats) -> None:
    find_excesses(work, node, summary)


@callback
def _sweep(work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep) -> int:
    rules, excesses, y, weights = (
        work.rules,
        work.scratch.by_row,
        work.targets.y,
        work.targets.weight,
    )
    at, step, least_near, limit = sweep.first, sweep.step, sweep.least_near, sweep.weight_limit
    mean, all_positives = summary[rules.means_at], summary[rules.masses_at]
    floor, all_weight, excess, weight, n_positives = node.floor, node.weight, 0.0, 0.0, 0
    for count in range(1, sweep.n_entries + 1):
        entry = entries[at]
        at += step
        row = row_of(entry)
        excess += excesses[row]
        weight += weight_of(weights, row)
        n_positives += y[row, 0] > 0.0
        if weight > limit:
            return count - 1
        gain = score(rules, mean, weight, excess, 0.0, rough=True)
        gain += score(rules, mean, all_weight - weight, -excess, 0.0, rough=True)
        if (
            count >= least_near
            and gain >= floor
            and rank_of(entry) != rank_of(entries[at])
            and 0 < n_positives < all_positives
        ):
            gain = score(rules, mean, weight, excess, 0.0, rough=False)
            gain += score(rules, mean, all_weight - weight, -excess, 0.0, rough=False)
            floor = consider_means(work, node, summary, gain, (count, weight), excess)
    return sweep.n_entries


BUCKET_SWEEPER = additive.bucket_sweeper(score, is_deviance=True)
_SWEEPER = Sweeper(sweep=_sweep, prepare=_prepare, make_scratch=excess_scratch)


class Poisson(Criterion):
    sums = Sums.MOMENTS_AND_POSITIVES
    describe = means.make_describe(score)
    buckets = additive.bucket_callbacks(
        score, bound=means.make_bound(score, _most_loss, is_deviance=True), is_deviance=True
    )

    def sweeper(self, rules: Rules) -> Sweeper:
        return BUCKET_SWEEPER if rules.n_outputs > 1 else _SWEEPER

    def check_targets(self, y: np.ndarray) -> None:
        means.require_counts(y, "Poisson")

    def held_out_loss(self, value: np.ndarray) -> RowLoss:
        predictions = means.positive_means(value)

        def deviance(nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
            mean = predictions[nodes]
            return 2 * (y * (np.log(np.where(y > 0, y, mean)) - np.log(mean)) - y + mean)

        return deviance
