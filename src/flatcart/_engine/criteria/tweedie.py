"""Half the Tweedie deviance, for amounts that are often zero. Its power lies from 1 to 2.

With `r` a side's mean over the node's, and `a = 2 - power`, a unit of weight scores

    mean ** a * (r ** a - 1 - a * (r - 1)) / (a * (a - 1))

This is steep where `r` is tiny, which an excess cannot express. So buckets keep their totals too.
"""

import math

import numpy as np

from flatcart._engine.criteria.families import additive, means
from flatcart._engine.data import weight_of
from flatcart._engine.jit.decorators import callback, helper, inlined
from flatcart._engine.jit.intrinsics import larger, smaller
from flatcart._engine.jit.views import Floats, Floats2, Ints
from flatcart._engine.presorted.lists import rank_of, row_of
from flatcart._engine.presorted.search import consider
from flatcart._engine.presorted.workspace import Scratch, Sweep, Workspace
from flatcart._engine.problem import Settings
from flatcart._engine.rules.criterion import Criterion, RowLoss, Sums, Sweeper
from flatcart._engine.rules.records import SUMS, OpenNode, Rules

_SERIES_BELOW, _N_TERMS = 0.01, 7  # the next term is under 1e-14, as is the formula's error above
_MOST_RATIO = 1e100  # between positive targets; beyond it, the squares of the small ones vanish
_WEIGHT, _EXCESS, _TOTAL = range(3)  # of the far side, in `scratch.sums`


@inlined
def _box_cox(log_ratio: float, exponent: float) -> float:
    """`(r ** exponent - 1) / exponent`, or its limit, to full precision."""
    return math.expm1(exponent * log_ratio) / exponent if exponent else log_ratio


@helper
def _unit_score(power: float, change: float, ratio: float) -> float:
    """The score at a mean and weight of 1. `change` is `ratio - 1`, with more digits near 0."""
    a = 2.0 - power
    if power == 1.5:  # the usual choice needs no logarithm, and nothing cancels
        return 2.0 * (change / (1.0 + math.sqrt(ratio))) ** 2
    if abs(change) < _SERIES_BELOW:  # the terms of the formula nearly cancel
        tail = 1.0
        for k in range(_N_TERMS - 2, -1, -1):
            tail = 1.0 - tail * change * ((power + k) * (1.0 / (k + 3)))
        return 0.5 * change * change * tail
    if ratio <= 0.0:
        return 1.0 / a
    change = ratio - 1.0
    log_ratio = math.log(ratio)
    if a < 0.5:  # each form would divide by nearly zero at the other's end
        return (_box_cox(log_ratio, a) - change) / (a - 1.0)
    return (ratio * _box_cox(log_ratio, a - 1.0) - change) / a


@inlined
def _scale(rules: Rules, mean: float) -> float:
    """`mean ** a`, for the usual powers without a logarithm."""
    if rules.parameter == 2.0:
        return 1.0
    return math.sqrt(mean) if rules.parameter == 1.5 else mean ** (2.0 - rules.parameter)


@inlined
def _unscaled_score(
    power: float, mean: float, weight: float, excess: float, total: float, rough: bool
) -> float:
    """The rough form is a parabola, bent upwards below the mean to meet the score at zero."""
    expected = mean * weight
    if expected <= 0.0:
        return 0.0
    if rough:
        bend = (2.0 - power) * expected + power * smaller(total, expected)
        return excess * (1.0 / mean) * (excess / bend)
    inverse = 1.0 / expected
    return weight * _unit_score(power, excess * inverse, total * inverse)


@inlined
def score(
    rules: Rules, mean: float, weight: float, excess: float, total: float, rough: bool
) -> float:
    unscaled = _unscaled_score(rules.parameter, mean, weight, excess, total, rough)
    return _scale(rules, mean) * unscaled


@inlined
def _most_loss(rules: Rules, mean: float, squares: float) -> float:
    """A row's loss over its squared error is highest at the least target."""
    if mean <= 0.0:
        return 0.0
    steepest = 1.0 / (2.0 - rules.parameter)
    if rules.least_target > 0.0:
        steepest = smaller(0.5 + math.log(larger(mean / rules.least_target, 1.0)), steepest)
    return steepest * _scale(rules, mean) * (squares / mean / mean)


def _make_scratch(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    return Scratch(by_count=np.empty(most_rows), sums=np.empty((most_rows, 3)))


@inlined
def _sum_far_sides(
    work: Workspace, entries: Ints, output: int, centre: tuple[float, float], far: Floats2
) -> None:
    """`far[count]` gets the sums of the entries after the first `count`, from their own rows."""
    (mean, rounding), weight, excess, total = centre, 0.0, 0.0, 0.0
    for count in range(len(far) - 1, 0, -1):
        row = row_of(entries[count + 1])
        y, row_weight = work.targets.y[row, output], weight_of(work.targets.weight, row)
        weight += row_weight
        excess += row_weight * (y - mean - rounding)
        total += row_weight * y
        far[count, _WEIGHT], far[count, _EXCESS], far[count, _TOTAL] = weight, excess, total


@inlined
def _sweep_output(
    work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep, output: int
) -> None:
    """Add an output's gains to those of the earlier ones. The last output offers the cuts."""
    rules, far, gains = work.rules, work.scratch.sums[: node.count], work.scratch.by_count
    mean, rounding = summary[rules.means_at + output], summary[SUMS + output] / node.weight
    power, scale, is_last = rules.parameter, _scale(rules, mean), output == rules.n_outputs - 1
    _sum_far_sides(work, entries, output, (mean, rounding), far)
    least_near, floor = sweep.least_near, node.floor if is_last else -math.inf
    weight = near_excess = total = 0.0
    for count in range(1, sweep.n_entries + 1):
        row = row_of(entries[count])
        y, row_weight = work.targets.y[row, output], weight_of(work.targets.weight, row)
        weight += row_weight
        near_excess += row_weight * (y - mean - rounding)
        total += row_weight * y
        far_weight, far_total = far[count, _WEIGHT], far[count, _TOTAL]
        excess = near_excess if weight < far_weight else -far[count, _EXCESS]
        earlier = gains[count] if output else 0.0
        gain = _unscaled_score(power, mean, weight, excess, total, rough=True)
        gain += _unscaled_score(power, mean, far_weight, -excess, far_total, rough=True)
        is_cut = (count >= least_near) & (rank_of(entries[count]) != rank_of(entries[count + 1]))
        # A leaf that predicts 0 would rule out every new target.
        is_legal = (smaller(total, far_total) > 0.0) | (mean == 0.0)
        gains[count] = -math.inf
        if is_cut & is_legal & (earlier + scale * gain >= floor):
            gain = _unscaled_score(power, mean, weight, excess, total, rough=False)
            gain += _unscaled_score(power, mean, far_weight, -excess, far_total, rough=False)
            gains[count] = earlier + scale * gain
            if is_last and gains[count] >= floor:
                values = total / weight, far_total / far_weight
                floor = consider(work, node, gains[count], (count, weight), values)


@callback
def _sweep(work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep) -> int:
    for output in range(work.rules.n_outputs):
        _sweep_output(work, node, summary, entries, sweep, output)
    return sweep.n_entries


_SWEEPER = Sweeper(sweep=_sweep, make_scratch=_make_scratch, needs_whole_list=True)


class Tweedie(Criterion):
    sums = Sums.MOMENTS_AND_TOTALS
    describe = means.make_describe(score)
    buckets = additive.bucket_callbacks(
        score, bound=means.make_bound(score, _most_loss, is_deviance=True), is_deviance=True
    )
    title = "Tweedie"

    def __init__(self, settings: Settings) -> None:
        self.parameter = settings.tweedie_power
        self.degree = 2.0 - self.parameter

    def sweeper(self, rules: Rules) -> Sweeper:
        return _SWEEPER

    def check_targets(self, y: np.ndarray) -> None:
        if self.parameter == 2.0 and y.min() <= 0:
            raise ValueError(
                f"Some value(s) of y are not positive, which {self.title} regression forbids. "
                "criterion='tweedie' with a tweedie_power below 2 takes zeros."
            )
        means.require_counts(y, self.title)
        if y.max() / _MOST_RATIO > y.min(where=y > 0, initial=np.inf):
            raise ValueError(
                f"The positive values of y differ by a factor of over {_MOST_RATIO:g}, which "
                f"{self.title} regression cannot compare."
            )

    def held_out_loss(self, value: np.ndarray) -> RowLoss:
        predictions, a = value[:, :, 0], self.degree

        def box_cox(log_ratio: np.ndarray, exponent: float) -> np.ndarray:
            return np.expm1(exponent * log_ratio) / exponent if exponent else log_ratio

        def deviance(nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
            ratio = y / predictions[nodes]
            log_ratio = np.log(np.where(y > 0, ratio, 1.0))
            if a < 0.5:
                unit = (box_cox(log_ratio, a) - (ratio - 1)) / (a - 1)
            else:
                unit = (ratio * box_cox(log_ratio, a - 1) - (ratio - 1)) / a
            return 2 * predictions[nodes] ** a * np.where(y > 0, unit, 1 / a if a else np.inf)

        if not predictions.all():  # only another criterion makes such leaves
            predictions = means.positive_means(value)
        return deviance
