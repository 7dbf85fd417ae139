"""Turning a problem into the kernels' `Rules`, and their results back into its units."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.data import NO_FLOATS, NO_FLOATS2, NO_INDICES2, NO_INTS, Targets
from flatcart._engine.problem import UNLIMITED, Dataset, Settings, TreeArrays
from flatcart._engine.rules.growth import NO_FLOOR
from flatcart._engine.rules.records import (
    ABSOLUTE_ERROR,
    ENTROPY,
    GINI,
    POISSON,
    SQUARED_ERROR,
    SUMS,
    Rules,
)

_CRITERIA = {
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
    "gini": GINI,
    "entropy": ENTROPY,
}
_LEAST_WEIGHT = 1e-250  # of the greatest; anything less would overflow when inverted


class Extent(NamedTuple):
    """What must be known of all the rows before any is summed. Rows of weight 0 do not count."""

    n_rows: int
    total_weight: float
    least_weight: float
    greatest_weight: float
    greatest_target: float  # in magnitude


def measure(data: Dataset) -> Extent:
    y, weight = data.y, data.weight
    n_rows, total, least, greatest = len(y), float(len(y)), 1.0, 1.0
    if weight is not None:
        n_rows, greatest = int(np.count_nonzero(weight)), weight.max(initial=0)
        if n_rows < len(y):
            y, weight = y[weight > 0], weight[weight > 0]
        with np.errstate(over="ignore"):
            total, least = weight.sum(), weight.min(initial=np.inf)
        if total == np.inf:
            raise ValueError("The weights are too large to add up; divide them by a constant.")
    target = 0.0 if data.n_classes is not None else max(y.max(initial=0), -y.min(initial=0))
    return Extent(n_rows, total, least, greatest, target)


def join_extents(parts: list[Extent]) -> Extent:
    n_rows, total, least, greatest, target = zip(*parts, strict=True)
    return Extent(sum(n_rows), sum(total), min(least), max(greatest), max(target))


def _exponent(greatest: float, ceiling: int) -> int:
    """The power of two to divide by, which changes no digit, so that squares stay in range."""
    exponent = math.frexp(greatest)[1]
    return 0 if -100 < exponent <= ceiling else exponent - ceiling


class Units:
    """The rules of a fit, in units of target and weight in which nothing overflows."""

    def __init__(self, data: Dataset, settings: Settings, extent: Extent) -> None:
        criterion, n_outputs = _CRITERIA[settings.criterion], data.y.shape[1]
        n_classes = 1 if data.n_classes is None else max(data.n_classes.tolist())
        n_columns = n_outputs * n_classes
        sums_a_column = 1 if data.n_classes is not None else 3 if criterion == POISSON else 2
        self.target_exponent = _exponent(extent.greatest_target, 330)
        self.weight_exponent = _exponent(extent.greatest_weight, 100)
        self.impurity_exponent = self.target_exponent * (2 if criterion == SQUARED_ERROR else 1)
        self.impurity_unit = 1.0 / n_outputs / (math.log(2.0) if criterion == ENTROPY else 1.0)
        self.even_weights = extent.greatest_weight <= 1000.0 * extent.least_weight
        self.least_weight = _LEAST_WEIGHT * math.ldexp(
            extent.greatest_weight, -self.weight_exponent
        )
        least_weight = math.ldexp(extent.least_weight, -self.weight_exponent)
        self.rescales_weights = bool(self.weight_exponent or least_weight < self.least_weight)
        total_weight = math.ldexp(extent.total_weight, -self.weight_exponent)
        self.max_leaves = settings.max_leaf_nodes if settings.max_leaf_nodes < extent.n_rows else 0
        self.rules = Rules(
            criterion,
            data.n_classes is not None,
            n_outputs,
            n_classes,
            n_columns,
            -(-(SUMS + sums_a_column * n_columns) // 4) * 4,
            not extent.least_weight == extent.greatest_weight == 1.0,
            max(least_weight, self.least_weight),
            min(settings.max_depth, (self.max_leaves or UNLIMITED) - 1),
            min(max(settings.min_samples_split, 2 * settings.min_samples_leaf), 2**62),
            min(settings.min_samples_leaf, 2**62),
            settings.min_weight_fraction_leaf * total_weight * (1.0 - 1e-12),
            self._as_mean_loss(settings.min_impurity_decrease) * total_weight,
            self._as_mean_loss(settings.min_impurity_split) * (1.0 + 1e-12),
            min(settings.max_features, len(data.n_levels)),
            settings.random_splits,
            _constraints(settings.monotonic, n_classes == 1 and data.n_classes is not None),
            data.n_levels,
            isinstance(data.X, np.ndarray) and data.X.dtype == np.float32,
        )

    def _as_mean_loss(self, impurity: float) -> float:
        if impurity and self.impurity_exponent:
            with np.errstate(over="ignore"):
                impurity = float(np.ldexp(impurity, -self.impurity_exponent))
        return impurity / self.impurity_unit

    def leaders(self) -> np.ndarray:
        return np.full(self.max_leaves - 1, NO_FLOOR) if self.max_leaves else NO_FLOATS

    def targets(self, data: Dataset) -> Targets:
        weight = NO_FLOATS
        if self.rules.weighted and data.weight is not None:
            weight = np.ascontiguousarray(data.weight, np.float64)
            if self.rescales_weights:
                weight = np.maximum(np.ldexp(weight, -self.weight_exponent), self.least_weight)
        if self.rules.classifies:
            return Targets(NO_FLOATS2, np.ascontiguousarray(data.y, np.int32), weight)
        y = data.y
        if self.target_exponent:
            with np.errstate(over="ignore"):  # in rows without weight
                y = np.ldexp(y, -self.target_exponent)
        return Targets(np.ascontiguousarray(y, np.float64), NO_INDICES2, weight)

    def restore(self, tree: TreeArrays) -> None:
        """Put a laid-out tree into the units of the problem."""
        if self.target_exponent or self.weight_exponent:
            with np.errstate(over="ignore"):
                np.ldexp(tree.value, self.target_exponent, out=tree.value)
                np.ldexp(tree.impurity, self.impurity_exponent, out=tree.impurity)
                weights = tree.weighted_n_node_samples
                np.ldexp(weights, self.weight_exponent, out=weights)


def _constraints(monotonic: np.ndarray | None, has_one_class: bool) -> np.ndarray:
    if monotonic is None or has_one_class or not monotonic.any():
        return NO_INTS
    return monotonic.astype(np.int64)


def weighted_rows(data: Dataset, extent: Extent) -> np.ndarray:
    """The rows that count."""
    if data.weight is None or extent.n_rows == len(data.y):
        return np.arange(len(data.y), dtype=np.int32)
    return np.flatnonzero(data.weight).astype(np.int32)
