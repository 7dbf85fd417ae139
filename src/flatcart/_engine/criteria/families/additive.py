"""The callbacks that follow from a score alone.

A *deviance* is a score that is not quadratic. It has a rough form, and on real targets its buckets
have masses.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from flatcart._engine.jit.decorators import callback, helper, inlined
from flatcart._engine.jit.intrinsics import clear, copy
from flatcart._engine.jit.views import Floats, Ints
from flatcart._engine.presorted.lists import rank_of, row_of
from flatcart._engine.presorted.search import consider
from flatcart._engine.presorted.workspace import Scratch, Sweep, Workspace
from flatcart._engine.rules.buckets import (
    add_buckets,
    add_row,
    classes_beside,
    excess_of,
    shift_centre,
)
from flatcart._engine.rules.choice import has_room, keeps_order
from flatcart._engine.rules.criterion import BucketCallbacks, SubsetScorer, Sweeper
from flatcart._engine.rules.records import COUNT, SUMS, WEIGHT, OpenNode, Rules

Score = Callable[[Rules, float, float, float, float, bool], float]
LEAST_SQUARED_WEIGHT = 1e-30  # shortcuts square sums before dividing, and less might vanish
_NEARLY_ALL = 1.0 - 1e-9  # the excess of a class with more of the weight is lost in rounding


@inlined
def consider_means(
    work: Workspace,
    node: OpenNode,
    summary: Floats,
    gain: float,
    near: tuple[int, float],
    excess: float,
) -> float:
    """`consider` a cut, given the near side's excess in the last component."""
    mean, weight = summary[len(summary) - 1], near[1]
    values = mean + excess / weight, mean - excess / (node.weight - weight)
    return consider(work, node, gain, near, values)


@helper
def _excess_from_others(rules: Rules, summary: Floats, bucket: Floats, component: int) -> float:
    """The excesses of an output's classes add up to zero."""
    (first, end), excess = classes_beside(rules, component), 0.0
    for other in range(first, end):
        excess -= excess_of(summary, bucket, other) if other != component else 0.0
    return excess


@inlined
def precise_excess(rules: Rules, summary: Floats, bucket: Floats, component: int) -> float:
    if rules.classifies and summary[rules.means_at + component] > _NEARLY_ALL:
        return _excess_from_others(rules, summary, bucket, component)
    return excess_of(summary, bucket, component)


def _make_gain_of(score: Score, is_deviance: bool) -> Callable[..., float]:
    @inlined
    def gain_of(rules: Rules, summary: Floats, light: Floats, heavy: Floats, rough: bool) -> float:
        """Of the heavier side it reads the weight and masses. The lighter has the better digits."""
        gain, has_masses = 0.0, is_deviance and not rules.classifies
        for component in range(rules.n_components):
            mean, at = summary[rules.means_at + component], rules.masses_at + component
            if mean == 0.0 and rules.classifies:
                continue
            if has_masses and mean > 0.0 and (light[at] <= 0.0 or heavy[at] <= 0.0):
                return -math.inf  # a leaf that predicts 0 would rule out every new target
            excess = precise_excess(rules, summary, light, component)
            gain += score(rules, mean, light[WEIGHT], excess, light[at], rough)
            gain += score(rules, mean, heavy[WEIGHT], -excess, heavy[at], rough)
        return gain

    return gain_of


def _make_legal_gain(gain_of: Callable[..., float], is_deviance: bool) -> Any:
    @callback
    def legal_gain(
        rules: Rules, node: OpenNode, summary: Floats, feature: int, left: Floats, right: Floats
    ) -> float:
        if not has_room(rules, left[COUNT], left[WEIGHT]):
            return -math.inf
        if not has_room(rules, right[COUNT], right[WEIGHT]):
            return -math.inf
        light, heavy = (left, right) if left[WEIGHT] < right[WEIGHT] else (right, left)
        gain = gain_of(rules, summary, light, heavy, rough=True)
        if gain < node.floor:
            return -math.inf
        if len(rules.monotonic):
            last = rules.n_components - 1
            mean = summary[rules.means_at + last]
            left_value = mean + excess_of(summary, left, last) / left[WEIGHT]
            right_value = mean + excess_of(summary, right, last) / right[WEIGHT]
            if rules.keeps_totals:
                left_value = left[rules.masses_at] / left[WEIGHT]
                right_value = right[rules.masses_at] / right[WEIGHT]
            if not keeps_order(rules, node, feature, left_value, right_value):
                return -math.inf
        return gain_of(rules, summary, light, heavy, rough=False) if is_deviance else gain

    return legal_gain


def _make_score_of(score: Score) -> Any:
    @callback
    def score_of(rules: Rules, summary: Floats, bucket: Floats) -> float:
        result = 0.0
        if bucket[WEIGHT] > 0.0:
            for component in range(rules.n_components):
                mean, total = (
                    summary[rules.means_at + component],
                    bucket[rules.masses_at + component],
                )
                excess = precise_excess(rules, summary, bucket, component)
                result += score(rules, mean, bucket[WEIGHT], excess, total, False)
        return result

    return score_of


def _make_merge(score: Score) -> Any:
    @callback
    def merge(rules: Rules, summary: Floats, other: Floats) -> float:
        if other[COUNT] == 0.0:
            return 0.0
        if summary[COUNT] == 0.0:
            copy(summary, other)
            return 0.0
        weight, added = summary[WEIGHT] + other[WEIGHT], 0.0
        light, heavy = (other, summary) if other[WEIGHT] < summary[WEIGHT] else (summary, other)
        for component in range(rules.n_components):
            at, sum_at, mass_at = (
                rules.means_at + component,
                SUMS + component,
                rules.masses_at + component,
            )
            step = light[at] - heavy[at]
            if rules.classifies:
                mean = (summary[sum_at] + other[sum_at]) / weight
            else:
                mean = heavy[at] + step * (light[WEIGHT] / weight)
                step += light[sum_at] / light[WEIGHT] - heavy[sum_at] / heavy[WEIGHT]
                shift_centre(rules, summary, component, mean - summary[at])
                shift_centre(rules, other, component, mean - other[at])
            # The loss that is added is what splitting them again would gain.
            excess = step * light[WEIGHT] * (heavy[WEIGHT] / weight)
            added += score(rules, mean, light[WEIGHT], excess, light[mass_at], False)
            added += score(rules, mean, heavy[WEIGHT], -excess, heavy[mass_at], False)
            summary[at] = mean
        add_buckets(summary, summary, other[: rules.width])
        return added

    return merge


def bucket_callbacks(
    score: Score, bound: Any, is_deviance: bool, subsets: SubsetScorer | None = None
) -> BucketCallbacks:
    return BucketCallbacks(
        gain=_make_legal_gain(_make_gain_of(score, is_deviance), is_deviance),
        score=_make_score_of(score),
        bound=bound,
        merge=_make_merge(score),
        subsets=subsets,
    )


def _two_buckets(rules: Rules, n_rows: int, most_rows: int) -> Scratch:
    return Scratch(sums=np.empty((2, rules.width)))


def bucket_sweeper(score: Score, is_deviance: bool) -> Sweeper:
    """Serves any outputs and weights, at a cost for each component. Criteria have shortcuts.

    It finds the far side by subtraction, and so does not serve a criterion that keeps totals.
    """
    gain_of = _make_gain_of(score, is_deviance)

    @callback
    def sweep_buckets(
        work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep
    ) -> int:
        rules, near, far = work.rules, work.scratch.sums[0], work.scratch.sums[1]
        means, at, step = summary[rules.means_at :], sweep.first, sweep.step
        clear(work.scratch.sums)
        least_near, limit = sweep.least_near, sweep.weight_limit
        for count in range(1, sweep.n_entries + 1):
            entry = entries[at]
            at += step
            add_row(rules, work.targets, row_of(entry), means, near)
            if near[WEIGHT] > limit:
                return count - 1
            if count < least_near or rank_of(entry) == rank_of(entries[at]):
                continue
            far[WEIGHT] = node.weight - near[WEIGHT]
            if is_deviance and rules.counts_positives:
                for slot in range(rules.masses_at, rules.masses_at + rules.n_components):
                    far[slot] = summary[slot] - near[slot]
            gain = gain_of(rules, summary, near, far, rough=True)
            if gain >= node.floor:
                if is_deviance:
                    gain = gain_of(rules, summary, near, far, rough=False)
                excess = excess_of(summary, near, rules.n_components - 1)
                consider_means(work, node, summary, gain, (count, near[WEIGHT]), excess)
        return sweep.n_entries

    return Sweeper(sweep=sweep_buckets, make_scratch=_two_buckets)
