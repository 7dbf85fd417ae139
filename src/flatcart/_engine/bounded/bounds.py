"""An upper bound on the gain of every cut inside a bucket.

The score is convex, so over a polygon that holds all the bucket's prefix sums it is highest at a
corner. Each side's excess comes from its own sums, so a light side keeps its digits.
"""

import math

from flatcart._engine.jit.intrinsics import larger, smaller
from flatcart._engine.jit.kernels import inlined
from flatcart._engine.jit.views import Floats
from flatcart._engine.rules.records import SUMS, WEIGHT, Rules
from flatcart._engine.rules.scoring import excess_of, is_logarithmic, side_score


@inlined
def _score(logarithmic: bool, excess: float, mean: float, weight: float, rough: bool) -> float:
    return side_score(logarithmic, excess, mean, weight, rough) if weight > 0.0 else 0.0


@inlined
def bound_classes(
    rules: Rules, summary: Floats, below: Floats, inside: Floats, above: Floats, rough: bool
) -> float:
    """For each class, the left takes none or all of it, with none or all of the other classes."""
    logarithmic, bound = is_logarithmic(rules), 0.0
    for column in range(rules.n_columns):
        share = summary[rules.width + column]
        if share == 0.0:
            continue
        own = larger(inside[SUMS + column], 0.0)
        others = larger(inside[WEIGHT] - own, 0.0)
        if share > 0.999:  # the node's whole loss may lie in the digits that this subtraction lost
            first, others = column - column % rules.n_classes, 0.0
            for other in range(first, first + rules.n_classes):
                others += larger(inside[SUMS + other], 0.0) * (other != column)
        left, right = excess_of(summary, below, column), excess_of(summary, above, column)
        highest = 0.0
        for corner in range(4):
            own_left, others_left = own * (corner & 1), others * (corner >> 1)
            own_right, others_right = own - own_left, others - others_left
            excess = left + own_left * (1.0 - share) - others_left * share
            score = _score(
                logarithmic, excess, share, below[WEIGHT] + own_left + others_left, rough
            )
            excess = right + own_right * (1.0 - share) - others_right * share
            weight = above[WEIGHT] + own_right + others_right
            highest = larger(highest, score + _score(logarithmic, excess, share, weight, rough))
        bound += highest
    return bound


@inlined
def bound_means(
    rules: Rules,
    summary: Floats,
    below: Floats,
    inside: Floats,
    above: Floats,
    magnitude: float,
    rough: bool,
) -> float:
    """A prefix strays from the bucket's straight line by at most `sqrt(weight * scatter) / 2`."""
    logarithmic, least, bound = is_logarithmic(rules), rules.least_weight, 0.0
    # The bucket's sums may be differences. Inflate them by more than those can have lost.
    weight = larger(inside[WEIGHT], 2.0 * least) + 1e-14 * smaller(below[WEIGHT], above[WEIGHT])
    for column in range(rules.n_columns):
        mean, total = summary[rules.width + column], inside[SUMS + column]
        squares = inside[SUMS + rules.n_columns + column] + 1e-13 * magnitude
        stray = 0.5 * math.sqrt(weight * larger(squares - total * (total / weight), 0.0))
        left, right = excess_of(summary, below, column), excess_of(summary, above, column)
        own = excess_of(summary, inside, column)
        # A cut leaves at least one row on each side.
        first, highest = own * (least / weight), 0.0
        for corner in range(4):
            shift = stray if corner & 1 else -stray
            if corner & 2:
                excesses = left + (own - first) + shift, right + first - shift
                weights = below[WEIGHT] + (weight - least), above[WEIGHT] + least
            else:
                excesses = left + first + shift, right + (own - first) - shift
                weights = below[WEIGHT] + least, above[WEIGHT] + (weight - least)
            score = side_score(logarithmic, excesses[0], mean, weights[0], rough)
            score += side_score(logarithmic, excesses[1], mean, weights[1], rough)
            if logarithmic and (
                (excesses[0] < -mean * weights[0]) | (excesses[1] < -mean * weights[1])
            ):
                score = math.inf  # a negative sum of counts, where the score means nothing
            highest = larger(score, highest)
        # Near the ends it is tighter to let each row of the bucket be a child of its own.
        drift = summary[SUMS + column] / summary[WEIGHT]
        alone = squares - drift * (total + own)
        if logarithmic:
            alone = alone / mean if mean > 0.0 else 0.0
        if highest > alone:
            alone += _score(logarithmic, left, mean, below[WEIGHT], rough)
            alone += _score(logarithmic, right, mean, above[WEIGHT], rough)
        bound += smaller(highest, alone)
    return bound
