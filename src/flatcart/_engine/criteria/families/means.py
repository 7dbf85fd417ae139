"""Criteria on real targets whose leaves predict the mean."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from flatcart._engine.criteria.families.additive import Score
from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.decorators import callback, inlined
from flatcart._engine.jit.intrinsics import larger, smaller
from flatcart._engine.jit.views import Floats, Indices
from flatcart._engine.rules.buckets import excess_of, shift_centre
from flatcart._engine.rules.criterion import Thirds
from flatcart._engine.rules.records import COUNT, SUMS, WEIGHT, Rules
from flatcart._engine.sorting import Sorter

_MOST_PASSES = 4
# A centre is near enough if it costs the scatter five bits at most, and the mean ten.
_SCATTER_LOST, _MEAN_LOST = 32.0, 1024.0
# A bucket's sums may be differences. Bounds inflate them by more than those can have lost.
_WEIGHT_ROUNDING, _SQUARES_ROUNDING = 1e-14, 1e-13


@inlined
def find_mean(rules: Rules, targets: Targets, rows: Indices, output: int, summary: Floats) -> float:
    """Fill in one output's mean and its sums around that, and return its squared error."""
    y, weights = targets.y, targets.weight
    # Around one of the targets, equal targets sum to exactly zero. A start far from the mean
    # costs digits, so sum again around the mean found.
    mean = y[rows[0], output]
    for _ in range(_MOST_PASSES):
        centre = mean
        weight = total = squares = 0.0
        for i in range(len(rows)):
            residual = y[rows[i], output] - centre
            row_weight = weight_of(weights, rows[i])
            weight += row_weight
            total += row_weight * residual
            squares += row_weight * residual * residual
        mean = centre + total / weight
        scatter = larger(squares - total * (total / weight), 0.0)
        if squares <= _SCATTER_LOST * scatter and abs(centre) <= _MEAN_LOST * abs(mean):
            break
    summary[COUNT], summary[WEIGHT], summary[rules.means_at + output] = len(rows), weight, mean
    summary[SUMS + output], summary[rules.squares_at + output] = total, squares
    shift_centre(rules, summary, output, mean - centre)
    return scatter


def make_describe(score: Score) -> Any:
    """For targets that are not negative. The loss is what a leaf for each row would save."""

    @callback
    def describe_deviance(
        rules: Rules, targets: Targets, rows: Indices, summary: Floats, sorter: Sorter
    ) -> float:
        loss = 0.0
        for output in range(rules.n_outputs):
            find_mean(rules, targets, rows, output, summary)
            mean = summary[rules.means_at + output]
            rounding, mass = summary[SUMS + output] / summary[WEIGHT], 0.0  # of the mean
            for i in range(len(rows) if mean > 0.0 else 0):
                y, weight = targets.y[rows[i], output], weight_of(targets.weight, rows[i])
                mass += weight * y if rules.keeps_totals else y > 0.0
                loss += weight * score(rules, mean, 1.0, y - mean - rounding, y, False)
            summary[rules.masses_at + output] = mass
        return loss

    return describe_deviance


def make_bound(score: Score, most_loss: Callable[..., float], is_deviance: bool) -> Any:
    """A prefix of a bucket strays from its straight line by at most `sqrt(weight * scatter) / 2`.

    So every cut lies in a parallelogram, and a convex score is highest at a corner. Each side's
    excess comes from its own sums, so a light side keeps its digits.

    `most_loss(rules, mean, squares)` bounds the loss of rows whose squared error is `squares`. A
    deviance has a rough score, and none for a negative total.
    """

    @inlined
    def corner_score(rules: Rules, mean: float, weight: float, excess: float, rough: bool) -> float:
        total = mean * weight + excess
        if is_deviance and total < 0.0:
            return math.inf
        return score(rules, mean, weight, excess, total, rough)

    @inlined
    def own_score(rules: Rules, summary: Floats, side: Floats, output: int, rough: bool) -> float:
        if side[WEIGHT] <= 0.0:
            return 0.0
        mean, total = summary[rules.means_at + output], side[rules.masses_at + output]
        return score(rules, mean, side[WEIGHT], excess_of(summary, side, output), total, rough)

    @inlined
    def bound(
        rules: Rules, summary: Floats, thirds: Thirds, magnitude: float, rough: bool
    ) -> float:
        below, inside, above = thirds
        least, result = rules.least_weight, 0.0  # a cut leaves at least one row on each side
        weight = larger(inside[WEIGHT], 2.0 * least)
        weight += _WEIGHT_ROUNDING * smaller(below[WEIGHT], above[WEIGHT])
        for output in range(rules.n_outputs):
            mean, total = summary[rules.means_at + output], inside[SUMS + output]
            squares = inside[rules.squares_at + output] + _SQUARES_ROUNDING * magnitude
            stray = 0.5 * math.sqrt(weight * larger(squares - total * (total / weight), 0.0))
            left, right = excess_of(summary, below, output), excess_of(summary, above, output)
            own = excess_of(summary, inside, output)
            one_row = least, own * (least / weight)  # a weight and its excess on the straight line
            the_rest = weight - least, own - one_row[1]
            highest = 0.0
            for corner in range(4):
                shift = stray if corner & 1 else -stray
                to_left, to_right = (the_rest, one_row) if corner & 2 else (one_row, the_rest)
                excess = left + to_left[1] + shift
                gain = corner_score(rules, mean, below[WEIGHT] + to_left[0], excess, rough)
                excess = right + to_right[1] - shift
                gain += corner_score(rules, mean, above[WEIGHT] + to_right[0], excess, rough)
                highest = larger(gain, highest)
            # Near the ends it is tighter to let each row of the bucket be a child of its own.
            drift = summary[SUMS + output] / summary[WEIGHT]
            alone = most_loss(rules, mean, squares - drift * (total + own))
            if highest > alone:
                alone += own_score(rules, summary, below, output, rough)
                alone += own_score(rules, summary, above, output, rough)
            result += smaller(highest, alone)
        return result

    @callback
    def bound_means(
        rules: Rules, summary: Floats, thirds: Thirds, magnitude: float, floor: float
    ) -> float:
        result = bound(rules, summary, thirds, magnitude, rough=True)
        if is_deviance and result >= floor:
            return bound(rules, summary, thirds, magnitude, rough=False)
        return result

    return bound_means


def require_counts(y: np.ndarray, name: str) -> None:
    """No target may be negative, and each output needs a positive mean."""
    if y.min() < 0:
        raise ValueError(f"Some value(s) of y are negative, which {name} regression forbids.")
    if not all(output.max() > 0 for output in y.T):
        raise ValueError(f"Sum of y is not positive, which {name} regression needs.")


def positive_means(value: np.ndarray) -> np.ndarray:
    """By node and output. The held-out deviance of a mean of 0 would decide alone."""
    floats = np.finfo(np.float64)
    return np.maximum(value[:, :, 0], floats.eps * value[0, :, 0] + floats.tiny)
