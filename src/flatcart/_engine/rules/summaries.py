"""Summing rows into buckets, and describing a node by its summary and loss."""

import math
from collections.abc import Callable

from flatcart._engine.data import Targets, weight_of
from flatcart._engine.jit.intrinsics import clear, copy, larger
from flatcart._engine.jit.kernels import helper, inlined, kernel
from flatcart._engine.jit.vectors import Quad, load_quad, plus_quad, quad, store_quad
from flatcart._engine.jit.views import Floats, Indices
from flatcart._engine.rules.records import COUNT, GINI, POISSON, SUMS, WEIGHT, Rules
from flatcart._engine.rules.scoring import divergence, is_logarithmic, side_score
from flatcart._engine.sorting import Sorter


@inlined
def fits_a_quad(rules: Rules) -> bool:
    """With one output or two classes, a bucket is one vector register."""
    return (rules.width == 4) & (rules.n_outputs == 1)


@inlined
def quad_of(targets: Targets, row: int, centre: float) -> Quad:
    weight = weight_of(targets.weight, row)
    if len(targets.labels):
        positive = weight * targets.labels[row, 0]
        return quad(1.0, weight, weight - positive, positive)
    residual = targets.y[row, 0] - centre
    return quad(1.0, weight, weight * residual, weight * residual * residual)


@inlined
def add_row(rules: Rules, targets: Targets, row: int, summary: Floats, bucket: Floats) -> None:
    """Add a row to a bucket of the node that `summary` describes."""
    if fits_a_quad(rules):
        store_quad(bucket, 0, plus_quad(bucket, 0, quad_of(targets, row, summary[4])))
        return
    weight = weight_of(targets.weight, row)
    bucket[COUNT] += 1.0
    bucket[WEIGHT] += weight
    n_columns = rules.n_columns
    for output in range(rules.n_outputs):
        if rules.classifies:
            bucket[SUMS + output * rules.n_classes + targets.labels[row, output]] += weight
        else:
            y = targets.y[row, output]
            residual = y - summary[rules.width + output]
            bucket[SUMS + output] += weight * residual
            bucket[SUMS + n_columns + output] += weight * residual * residual
            if rules.criterion == POISSON:
                bucket[SUMS + 2 * n_columns + output] += y > 0.0


@inlined
def add_buckets(target: Floats, a: Floats, b: Floats) -> None:
    """`target = a + b`, over the length of `b`."""
    for slot in range(0, len(b), 4):
        store_quad(target, slot, plus_quad(a, slot, load_quad(b, slot)))


@inlined
def shift_centre(rules: Rules, bucket: Floats, column: int, shift: float) -> None:
    """Make a regression bucket's sums those around a centre that is higher by `shift`."""
    total = bucket[SUMS + column]
    bucket[SUMS + column] = total - shift * bucket[WEIGHT]
    bucket[SUMS + rules.n_columns + column] -= shift * (total + bucket[SUMS + column])


@kernel
def describe_classes(
    rules: Rules, targets: Targets, rows: Indices, summary: Floats, sorter: Sorter
) -> float:
    """Fill the summary of `rows` and return their loss."""
    clear(summary)
    labels, weights, n_classes = targets.labels, targets.weight, rules.n_classes
    loss = 0.0
    for output in range(rules.n_outputs):
        sums = summary[SUMS + output * n_classes :]
        for i in range(len(rows)):
            sums[labels[rows[i], output]] += weight_of(weights, rows[i])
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
            summary[rules.width + output * n_classes + label] = share
            others = minor_weight / weight if label == major else 1.0 - share
            if rules.criterion == GINI:
                loss += sums[label] * others
            elif share > 0.0:
                loss -= sums[label] * (math.log1p(-others) if share > 0.5 else math.log(share))
        summary[COUNT], summary[WEIGHT] = len(rows), weight
    return loss


@kernel
def describe_means(
    rules: Rules, targets: Targets, rows: Indices, summary: Floats, sorter: Sorter
) -> float:
    """Fill the summary of `rows` and return their loss."""
    y, weights, n_columns = targets.y, targets.weight, rules.n_columns
    loss = 0.0
    for output in range(n_columns):
        # Around one of the targets, equal targets sum to exactly zero. A start far from the mean
        # costs digits, so sum again around the mean found.
        mean = y[rows[0], output]
        for _ in range(4):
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
            if squares <= 32.0 * scatter and abs(centre) <= 1024.0 * abs(mean):
                break
        summary[COUNT], summary[WEIGHT], summary[rules.width + output] = len(rows), weight, mean
        summary[SUMS + output], summary[SUMS + n_columns + output] = total, squares
        shift_centre(rules, summary, output, mean - centre)
        if rules.criterion != POISSON:
            loss += scatter
            continue
        positives, drift = 0, summary[SUMS + output] / weight
        for i in range(len(rows)):
            target = y[rows[i], output]
            positives += target > 0.0
            if mean > 0.0:
                loss += weight_of(weights, rows[i]) * divergence(target - mean - drift, mean)
        summary[SUMS + 2 * n_columns + output] = positives
    return loss


def describer(rules: Rules) -> Callable[..., float]:
    """The kernel that describes a node under an additive criterion."""
    return describe_classes if rules.classifies else describe_means


@helper
def merge_summaries(rules: Rules, summary: Floats, other: Floats) -> float:
    """Add the rows of `other`, which is spoilt, to `summary`. Returns the loss that this adds."""
    if other[COUNT] == 0.0:
        return 0.0
    if summary[COUNT] == 0.0:
        copy(summary, other)
        return 0.0
    width, logarithmic = rules.width, is_logarithmic(rules)
    own_weight, other_weight = summary[WEIGHT], other[WEIGHT]
    weight = own_weight + other_weight
    light, heavy = (other, summary) if other_weight < own_weight else (summary, other)
    added = 0.0
    for column in range(rules.n_columns):
        own_mean, other_mean = summary[width + column], other[width + column]
        step = light[width + column] - heavy[width + column]
        if rules.classifies:
            mean = (summary[SUMS + column] + other[SUMS + column]) / weight
        else:
            mean = heavy[width + column] + step * (light[WEIGHT] / weight)
            step += light[SUMS + column] / light[WEIGHT] - heavy[SUMS + column] / heavy[WEIGHT]
            shift_centre(rules, summary, column, mean - own_mean)
            shift_centre(rules, other, column, mean - other_mean)
        excess = step * light[WEIGHT] * (heavy[WEIGHT] / weight)
        added += side_score(logarithmic, excess, mean, light[WEIGHT], False)
        added += side_score(logarithmic, -excess, mean, heavy[WEIGHT], False)
        summary[width + column] = mean
    add_buckets(summary, summary, other[:width])
    return added
