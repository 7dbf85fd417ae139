"""The gain of a split under the four additive criteria."""

import math

from flatcart._engine.jit.intrinsics import larger, smaller
from flatcart._engine.jit.kernels import helper, inlined
from flatcart._engine.jit.views import Floats
from flatcart._engine.rules.records import ENTROPY, POISSON, SUMS, WEIGHT, Rules


@helper
def divergence(excess: float, expected: float) -> float:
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
def is_logarithmic(rules: Rules) -> bool:
    return (rules.criterion == POISSON) | (rules.criterion == ENTROPY)


@inlined
def side_score(logarithmic: bool, excess: float, mean: float, weight: float, rough: bool) -> float:
    """What one column of one child adds to the gain. It is convex in excess and weight.

    A rough score takes no logarithm. It is never too low, and close where the excess is small.
    """
    if not logarithmic:
        return excess * (excess * (1.0 / weight))
    expected = mean * weight
    if expected <= 0.0:
        return 0.0
    if rough:
        return excess * (excess / (2.0 * expected + smaller(larger(excess, -expected), 0.0)))
    return divergence(excess, expected)


@inlined
def excess_of(summary: Floats, bucket: Floats, column: int) -> float:
    share = bucket[WEIGHT] * (1.0 / summary[WEIGHT])
    return bucket[SUMS + column] - summary[SUMS + column] * share


@helper
def score_of(rules: Rules, summary: Floats, bucket: Floats) -> float:
    """What these rows add to the gain if they are one part of a partition of the node."""
    score = 0.0
    if bucket[WEIGHT] > 0.0:
        for column in range(rules.n_columns):
            excess, mean = excess_of(summary, bucket, column), summary[rules.width + column]
            score += side_score(is_logarithmic(rules), excess, mean, bucket[WEIGHT], False)
    return score


@helper
def gain_of(rules: Rules, summary: Floats, side: Floats, other_weight: float, rough: bool) -> float:
    """The gain of parting `side` from the rest, or -inf if Poisson cannot fit one of them.

    Pass the lighter side: its sums keep their digits however unequal the weights are.
    """
    logarithmic = is_logarithmic(rules)
    gain = 0.0
    for column in range(rules.n_columns):
        if rules.criterion == POISSON:
            positives = SUMS + 2 * rules.n_columns + column
            if summary[positives] and not 0.0 < side[positives] < summary[positives]:
                return -math.inf
        mean = summary[rules.width + column]
        if rules.classifies and mean == 0.0:
            continue
        excess = excess_of(summary, side, column)
        gain += side_score(logarithmic, excess, mean, side[WEIGHT], rough)
        gain += side_score(logarithmic, -excess, mean, other_weight, rough)
    return gain
