"""Criteria on class labels. A leaf predicts each class's share of its weight."""

from collections.abc import Callable
from typing import Any

import numpy as np

from flatcart._engine.criteria.families.additive import Score
from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.decorators import callback, helper, inlined
from flatcart._engine.jit.intrinsics import clear, larger
from flatcart._engine.jit.views import Floats, Indices
from flatcart._engine.presorted.workspace import Scratch, Workspace, rows_of
from flatcart._engine.rules.buckets import classes_beside, excess_of
from flatcart._engine.rules.criterion import Thirds
from flatcart._engine.rules.records import COUNT, SUMS, WEIGHT, OpenNode, Rules
from flatcart._engine.sorting import Sorter

MAJOR_SHARE = 0.75  # in Gini's sweeps, a class with more would swamp the digits of the others
_NEARLY_ALL = 0.999  # beside a class with more, the node's whole loss may lie in the last digits


@inlined
def _sum_classes(targets: Targets, rows: Indices, output: int, sums: Floats) -> None:
    labels, weights = targets.labels, targets.weight
    if len(sums) == 2:  # in registers, where a row need not wait for the one before
        negative = positive = 0.0
        for i in range(len(rows)):
            weight, label = weight_of(weights, rows[i]), labels[rows[i], output]
            negative, positive = negative + weight * (1 - label), positive + weight * label
        sums[0], sums[1] = negative, positive
        return
    for i in range(len(rows)):
        sums[labels[rows[i], output]] += weight_of(weights, rows[i])


def make_describe(class_loss: Callable[[float, float], float]) -> Any:
    """`class_loss(share, others)` is that of a unit of a class's weight. `others` is the rest."""

    @callback
    def describe_classes(
        rules: Rules, targets: Targets, rows: Indices, summary: Floats, sorter: Sorter
    ) -> float:
        clear(summary)
        loss = 0.0
        for output in range(rules.n_outputs):
            first = rules.class_starts[output]
            n_classes, sums = rules.class_starts[output + 1] - first, summary[SUMS + first :]
            _sum_classes(targets, rows, output, sums[:n_classes])
            # Summed apart, the minor classes keep their digits beside a class that is nearly all.
            major, minor_weight = 0, 0.0
            for label in range(1, n_classes):
                if sums[label] > sums[major]:
                    minor_weight += sums[major]
                    major = label
                else:
                    minor_weight += sums[label]
            weight = sums[major] + minor_weight
            for label in range(n_classes):
                share = sums[label] / weight
                summary[rules.means_at + first + label] = share
                others = minor_weight / weight if label == major else 1.0 - share
                loss += sums[label] * class_loss(share, others)
            summary[COUNT], summary[WEIGHT] = len(rows), weight
        return loss

    return describe_classes


@inlined
def _weight_of_others(rules: Rules, bucket: Floats, component: int, share: float) -> float:
    """Of the same output's other classes."""
    if share <= _NEARLY_ALL:
        return larger(bucket[WEIGHT] - larger(bucket[SUMS + component], 0.0), 0.0)
    (first, end), weight = classes_beside(rules, component), 0.0
    for other in range(first, end):
        weight += larger(bucket[SUMS + other], 0.0) * (other != component)
    return weight


def make_bound(score: Score, is_deviance: bool) -> Any:
    """For each class, the left takes none or all of it, with none or all of the other classes.

    Those are the corners of a box that holds every cut, and a convex score is highest at a corner.
    Each side's excess comes from its own sums, so a light side keeps its digits.
    """

    @inlined
    def side_score(rules: Rules, share: float, weight: float, excess: float, rough: bool) -> float:
        return score(rules, share, weight, excess, 0.0, rough) if weight > 0.0 else 0.0

    @inlined
    def bound(rules: Rules, summary: Floats, thirds: Thirds, rough: bool) -> float:
        below, inside, above = thirds
        result = 0.0
        for component in range(rules.n_components):
            share = summary[rules.means_at + component]
            if share == 0.0:
                continue
            own = larger(inside[SUMS + component], 0.0)
            others = _weight_of_others(rules, inside, component, share)
            left, right = excess_of(summary, below, component), excess_of(summary, above, component)
            highest = 0.0
            for corner in range(4):
                own_left, others_left = own * (corner & 1), others * (corner >> 1)
                own_right, others_right = own - own_left, others - others_left
                excess = left + own_left * (1.0 - share) - others_left * share
                gain = side_score(
                    rules, share, below[WEIGHT] + own_left + others_left, excess, rough
                )
                excess = right + own_right * (1.0 - share) - others_right * share
                weight = above[WEIGHT] + own_right + others_right
                highest = larger(highest, gain + side_score(rules, share, weight, excess, rough))
            result += highest
        return result

    @callback
    def bound_classes(
        rules: Rules, summary: Floats, thirds: Thirds, magnitude: float, floor: float
    ) -> float:
        result = bound(rules, summary, thirds, rough=True)
        if is_deviance and result >= floor:
            return bound(rules, summary, thirds, rough=False)
        return result

    return bound_classes


# A sweep gives each class in the node a *slot*, so that its cost does not depend on the others.
SLOT_OF, CLASS_IN, N_SLOTS, FREE_ROW = range(4)  # rows of `scratch.counts`


def slot_scratch(rules: Rules, n_rows: int, most_rows: int, **others: np.ndarray) -> Scratch:
    return Scratch(
        codes=np.empty((1, n_rows), np.int32),  # each row's slot
        by_count=np.empty(most_rows * rules.most_repeats),
        counts=np.empty((FREE_ROW + 2, rules.n_classes), np.int64),
        **others,
    )


@helper
def assign_slots(work: Workspace, node: OpenNode, summary: Floats) -> int:
    """Give slots to the node's classes and rows, and count them."""
    counts, slots, rows = work.scratch.counts, work.scratch.codes[0], rows_of(work, node)
    slot_of, class_in, n_slots = counts[SLOT_OF], counts[CLASS_IN], 0
    for label in range(work.rules.n_classes):
        slot_of[label], class_in[n_slots] = n_slots, label
        n_slots += summary[SUMS + label] > 0.0
    for i in range(len(rows)):
        slots[rows[i]] = slot_of[work.targets.labels[rows[i], 0]]
    counts[N_SLOTS, 0] = n_slots
    return n_slots


def share_of_label(value: np.ndarray, nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each row and output, the share that the row's node gives to the row's own class."""
    return value[nodes[:, None], np.arange(y.shape[1]), y]
