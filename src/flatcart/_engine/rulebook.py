"""Turning settings into the kernels' `Rules`, in units in which nothing overflows, and back."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine.data import Targets
from flatcart._engine.jit.vectors import QUAD
from flatcart._engine.jit.views import NO_FLOATS, NO_FLOATS2, NO_INDICES2, NO_INTS
from flatcart._engine.problem import UNLIMITED, Dataset, Settings, TreeArrays
from flatcart._engine.rules.components import place_classes, unpacked
from flatcart._engine.rules.criterion import BucketCallbacks, Criterion, Sums
from flatcart._engine.rules.growth import make_path_gains
from flatcart._engine.rules.records import SUMS, Rules

# Powers of two. Squared targets times squared weights, summed over all rows, stay below 2**1023.
_MOST_TARGET_EXPONENT, _MOST_WEIGHT_EXPONENT, _LEAST_EXPONENT = 330, 100, -100
_LEAST_WEIGHT = 1e-250  # of the greatest; anything less would overflow when inverted
_EVEN_WEIGHTS = 1000.0  # beyond this ratio, subtracting histograms would lose the light rows
MOST_REPEATS = 16  # which a bootstrap of a billion rows does not reach
_ROUNDING = 1e-12  # a limit that is met but for this share of it is met


class Extent(NamedTuple):
    """What must be known of all the rows before any is summed. Rows of weight 0 do not count."""

    n_rows: int
    total_weight: float
    least_weight: float
    greatest_weight: float
    has_repeats: bool  # whether each weight is a small whole number, as in a bootstrap
    least_target: float = 0.0
    greatest_target: float = 0.0


def counted_targets(data: Dataset) -> np.ndarray:
    return data.y if data.weight is None or data.weight.all() else data.y[data.weight > 0]


def measure_weights(weight: np.ndarray | None, n_rows: int) -> Extent:
    if weight is None:
        return Extent(
            n_rows,
            total_weight=float(n_rows),
            least_weight=1.0,
            greatest_weight=1.0,
            has_repeats=True,
        )
    if not weight.all():
        weight = weight[weight > 0]
    with np.errstate(over="ignore"):
        total = float(weight.sum())
    if total == math.inf:
        raise ValueError("The weights are too large to add up; divide them by a constant.")
    least, greatest = weight.min(initial=np.inf), weight.max(initial=0)
    has_repeats = bool(
        least >= 1 and greatest <= MOST_REPEATS and (weight == np.rint(weight)).all()
    )
    return Extent(
        len(weight),
        total_weight=total,
        least_weight=least,
        greatest_weight=greatest,
        has_repeats=has_repeats,
    )


def measure(data: Dataset) -> Extent:
    weights = measure_weights(data.weight, len(data.y))
    if data.n_classes is not None or not weights.n_rows:
        return weights
    y = counted_targets(data)
    return weights._replace(least_target=y.item(y.argmin()), greatest_target=y.item(y.argmax()))


def join_extents(parts: list[Extent]) -> Extent:
    parts = [part for part in parts if part.n_rows] or parts
    return Extent(
        n_rows=sum(part.n_rows for part in parts),
        total_weight=sum(part.total_weight for part in parts),
        least_weight=min(part.least_weight for part in parts),
        greatest_weight=max(part.greatest_weight for part in parts),
        has_repeats=all(part.has_repeats for part in parts),
        least_target=min(part.least_target for part in parts),
        greatest_target=max(part.greatest_target for part in parts),
    )


def _unit_exponent(greatest: float, most_exponent: int) -> int:
    """The power of two to divide by, which changes no digit, so that squares stay in range."""
    exponent = math.frexp(greatest)[1]
    return 0 if _LEAST_EXPONENT < exponent <= most_exponent else exponent - most_exponent


def _times_power_of_two(values: np.ndarray | float, exponent: float) -> np.ndarray:
    whole = math.floor(exponent)
    with np.errstate(over="ignore"):
        return np.ldexp(values * 2.0 ** (exponent - whole), whole)


class Rulebook:
    """All that is fixed before one tree grows. It holds no rows, and can be sent to a worker."""

    def __init__(
        self,
        data: Dataset,
        settings: Settings,
        criterion: Criterion,
        extent: Extent,
        may_pack: bool = False,
    ) -> None:
        """Of `data`, only the shapes and dtypes matter."""
        self.settings, self.criterion, self.n_rows = settings, criterion, extent.n_rows
        self.most_levels = int(data.n_levels.max())
        self.max_leaves = settings.max_leaf_nodes if settings.max_leaf_nodes < self.n_rows else 0
        self.impurity_unit = criterion.impurity_per_loss / data.y.shape[1]
        # A total is kept for its digits, so it must not be a difference either.
        self.subtracts = (
            extent.greatest_weight <= _EVEN_WEIGHTS * extent.least_weight
            and criterion.sums is not Sums.MOMENTS_AND_TOTALS
        )
        magnitude = max(extent.greatest_target, -extent.least_target)
        self._target_exponent = _unit_exponent(magnitude, _MOST_TARGET_EXPONENT)
        self._weight_exponent = _unit_exponent(extent.greatest_weight, _MOST_WEIGHT_EXPONENT)
        self._rescales_weights = bool(self._weight_exponent) or (
            extent.least_weight < _LEAST_WEIGHT * extent.greatest_weight
        )
        self._total_weight = extent.total_weight
        self.rules = self._make_rules(data, extent, may_pack)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays that come over a network may be unaligned."""
        vars(self).update(state)
        n_levels, monotonic = self.rules.n_levels.copy(), self.rules.monotonic.copy()
        self.rules = self.rules._replace(
            n_levels=n_levels, monotonic=monotonic, class_starts=self.rules.class_starts.copy()
        )

    def _make_rules(self, data: Dataset, extent: Extent, may_pack: bool) -> Rules:
        settings, sums, n_outputs = self.settings, self.criterion.sums, data.y.shape[1]
        classifies = self.criterion.classifies()
        sizes = [1] * n_outputs if data.n_classes is None else data.n_classes.tolist()
        n_classes, (class_starts, n_components) = max(sizes), place_classes(sizes, may_pack)
        counts_positives = sums is Sums.MOMENTS_AND_POSITIVES
        keeps_totals = sums is Sums.MOMENTS_AND_TOTALS
        squares_at = SUMS if classifies else SUMS + n_components
        masses_at = squares_at + n_components if counts_positives or keeps_totals else squares_at
        n_floats = QUAD * math.ceil((masses_at + n_components) / QUAD)
        has_echo = (
            extent.least_weight < extent.greatest_weight
            and self.most_levels > settings.discount_levels_above
        )
        width = 2 * n_floats if has_echo else n_floats

        total_weight = math.ldexp(extent.total_weight, -self._weight_exponent)
        greatest_weight = math.ldexp(extent.greatest_weight, -self._weight_exponent)
        least_weight = math.ldexp(extent.least_weight, -self._weight_exponent)
        monotonic = settings.monotonic
        is_free = monotonic is None or not monotonic.any() or (classifies and n_classes == 1)
        return Rules(
            classifies=classifies,
            n_outputs=n_outputs,
            n_classes=n_classes,
            class_starts=class_starts,
            n_components=n_components,
            weighted=not extent.least_weight == extent.greatest_weight == 1.0,
            most_repeats=int(extent.greatest_weight) if extent.has_repeats else 0,
            least_weight=max(least_weight, _LEAST_WEIGHT * greatest_weight),
            least_target=math.ldexp(extent.least_target, -self._target_exponent),
            parameter=self.criterion.parameter,
            width=width,
            squares_at=squares_at,
            masses_at=masses_at,
            counts_positives=counts_positives,
            keeps_totals=keeps_totals,
            echo_at=n_floats if has_echo else 0,
            means_at=width,
            n_levels=data.n_levels,
            is_float32=isinstance(data.X, np.ndarray) and data.X.dtype.char == "f",
            monotonic=NO_INTS if is_free else np.asarray(monotonic, np.int64),
            discount_levels_above=settings.discount_levels_above,
            max_features=min(settings.max_features, len(data.n_levels)),
            random_splits=settings.random_splits,
            max_depth=min(settings.max_depth, (self.max_leaves or UNLIMITED) - 1),
            min_split_rows=max(settings.min_samples_split, 2 * settings.min_samples_leaf),
            min_leaf_rows=settings.min_samples_leaf,
            min_leaf_weight=settings.min_weight_fraction_leaf * total_weight * (1.0 - _ROUNDING),
            min_gain=self._as_mean_loss(settings.min_impurity_decrease) * total_weight,
            min_mean_loss=self._as_mean_loss(settings.min_impurity_split) * (1.0 + _ROUNDING),
        )

    def _as_mean_loss(self, impurity: float) -> float:
        if impurity and self._target_exponent:
            exponent = self._target_exponent * self.criterion.degree
            impurity = float(_times_power_of_two(impurity, -exponent))
        return impurity / self.impurity_unit

    def bucket_callbacks(self) -> BucketCallbacks:
        if self.criterion.buckets is None:
            raise ValueError(f"The {self.settings.criterion} criterion cannot use histograms.")
        return self.criterion.buckets

    def path_gains(self) -> np.ndarray:
        return make_path_gains(self.max_leaves)

    @cached_property
    def leaf_cost(self) -> float:
        """The loss that a split must remove for pruning to keep it."""
        total_weight = math.ldexp(self._total_weight, -self._weight_exponent)
        return self._as_mean_loss(self.settings.ccp_alpha) * total_weight

    def targets(self, y: np.ndarray, weight: np.ndarray | None) -> Targets:
        """In the kernels' units. Only extreme values make that a copy."""
        if weight is None or not self.rules.weighted:
            weight = NO_FLOATS
        elif self._rescales_weights:
            weight = np.maximum(np.ldexp(weight, -self._weight_exponent), self.rules.least_weight)
        weight = np.ascontiguousarray(weight, np.float64)
        if self.rules.classifies:
            return Targets(y=NO_FLOATS2, labels=np.ascontiguousarray(y, np.int32), weight=weight)
        if self._target_exponent:
            y = _times_power_of_two(y, -self._target_exponent)
        return Targets(y=np.ascontiguousarray(y, np.float64), labels=NO_INDICES2, weight=weight)

    def restore_units(self, tree: TreeArrays) -> TreeArrays:
        if self.rules.n_outputs > 1:
            tree = tree._replace(value=unpacked(self.rules, tree.value))
        if not (self._target_exponent or self._weight_exponent):
            return tree
        loss_exponent = self._target_exponent * self.criterion.degree
        weights = _times_power_of_two(tree.weighted_n_node_samples, self._weight_exponent)
        return tree._replace(
            value=_times_power_of_two(tree.value, self._target_exponent),
            impurity=_times_power_of_two(tree.impurity, loss_exponent),
            weighted_n_node_samples=weights,
        )
