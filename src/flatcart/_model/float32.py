"""Reading float32 as the model does, and telling whether it is too coarse for a column.

The tree does not keep its training values, but a threshold lies midway between two of them, and so
shows how finely they were written.
"""

from typing import Any

import numpy as np

from flatcart._engine import LEAF, SparseRows, as_printed, float32_thresholds
from flatcart._model.fitted import Fitted, reads_as_printed
from flatcart._model.tree import Tree
from flatcart.schema import Schema

_FLOAT32 = np.finfo(np.float32)
_SHORT_DIGITS = 10  # the midpoint of two numbers of nine digits
_MOST_JUDGED = 200  # thresholds of a column; more would tell nothing new
_NEIGHBOURS = 128  # the last digits of float32 values repeat within about so many steps
_CROWDED = 8  # float32 steps between two splits on one path
_NO_CENTS = 2.0**17  # from here a float32 step is more than 0.01
_OFTEN_WHOLE = 2.0**43  # from here a float64 has so few fractions that it may lack one by chance
# Where a step is less than this share of the column's spread, rounding moves next to no row.
_NEGLIGIBLE = 1e-6


def as_compared(encoded: Any, schema: Schema) -> np.ndarray:
    """Encoded rows as the float64 numbers that the model compares with its thresholds."""
    if isinstance(encoded, SparseRows):
        cells = np.zeros(encoded.shape)
        rows = np.repeat(np.arange(len(cells)), np.diff(encoded.indptr))
        cells[rows, encoded.indices] = encoded.data
        return cells
    if reads_as_printed(encoded, schema):
        return as_printed(encoded)
    return encoded.astype(np.float64, copy=False)


def last_float64_left_of(threshold: np.ndarray) -> np.ndarray:
    """The largest x for which `float32(x) <= threshold`."""
    with np.errstate(over="ignore"):
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, -np.float32("inf")), nearest)
        halfway = (below.astype(np.float64) + np.nextafter(below, np.float32("inf"))) / 2
        rounds_down = halfway.astype(np.float32) == below
    return np.where(rounds_down, halfway, np.nextafter(halfway, -np.inf))


def is_short(thresholds: np.ndarray) -> np.ndarray:
    """Which lie between whole numbers or decimals of a few digits, give or take binary noise."""
    with np.errstate(all="ignore"):
        last_digit = 10.0 ** (np.floor(np.log10(np.abs(thresholds))) + 1 - _SHORT_DIGITS)
        rounded = np.round(thresholds / last_digit) * last_digit
        halves = (thresholds % 0.5 == 0) & (np.abs(thresholds) < _OFTEN_WHOLE)
        return halves | _same(rounded, thresholds)


def check_float32(fitted: Fitted, advice: str) -> None:
    """Refuse a model whose splits on some column of numbers need more than float32 holds."""
    for tree in fitted.trees:
        _check_tree(tree, fitted.schema, advice)


def _check_tree(tree: Tree, schema: Schema, advice: str) -> None:
    splits = np.flatnonzero((tree.left != LEAF) & np.isfinite(tree.threshold))
    splits = splits[np.lexsort((tree.threshold[splits], tree.feature[splits]))]
    features, starts = np.unique(tree.feature[splits], return_index=True)
    last_nodes = _last_nodes(tree)
    for feature, nodes in zip(features.tolist(), np.split(splits, starts[1:]), strict=False):
        if feature not in schema.encoded and _too_coarse(tree, nodes, last_nodes):
            raise ValueError(
                f"float32 is too coarse for {schema.describe(feature)}, which is split at values "
                f"such as {tree.threshold[nodes.min()]}: rows would change sides. {advice}"
            )


def _too_coarse(tree: Tree, nodes: np.ndarray, last_nodes: np.ndarray) -> bool:
    """`nodes` are one column's splits, in the order of their thresholds."""
    cuts = tree.threshold[nodes]
    sizes = np.abs(cuts[cuts != 0])
    if (sizes > _FLOAT32.max).any() or (sizes < float(_FLOAT32.smallest_subnormal) / 2).any():
        return True
    if (cuts == last_float64_left_of(cuts)).all():  # as `from_sklearn` places them
        return False
    earlier, later = np.minimum(nodes[:-1], nodes[1:]), np.maximum(nodes[:-1], nodes[1:])
    on_one_path = np.flatnonzero(later <= last_nodes[earlier])  # each with the next in order
    if is_short(cuts).mean() > 0.5:
        return _has_extra_digits(tree, nodes) or _is_crowded(cuts, on_one_path)

    # Every float64 has digits that float32 lacks. That matters where they sit on a large offset.
    step = _steps(cuts).max()
    if step <= _NEGLIGIBLE * np.ptp(cuts):
        return False
    rounded = float32_thresholds(cuts)
    n_merged = np.count_nonzero(rounded[on_one_path] == rounded[on_one_path + 1])
    if n_merged > tree.n_node_samples[0] / 10_000:
        return True
    if np.abs(cuts).min() >= _OFTEN_WHOLE:  # long identifiers, or Unix microseconds
        return _has_extra_digits(tree, nodes)
    return bool(step >= 1 and len(cuts) >= 5)


def _has_extra_digits(tree: Tree, nodes: np.ndarray) -> bool:
    """Whether many thresholds have digits that no two float32 values near them could give.

    Values of very different sizes could give any digits. Those meet near zero, in small nodes, in
    long tails and beside codes such as 999999999, so splits there are not judged.
    """
    rows, cuts = tree.n_node_samples, tree.threshold[nodes]
    sizes = np.maximum(np.abs(cuts), 1)
    gaps = np.diff(cuts, prepend=cuts[0], append=cuts[-1])
    is_dense = np.maximum(gaps[:-1], gaps[1:]) < sizes / 2
    is_judged = (sizes >= 16) & (rows[nodes] >= min(20, rows[0])) & is_dense
    for power in (np.log10(2 * sizes), np.log2(2 * sizes)):
        is_judged &= np.abs(power - power.round()) > 1e-3
    smaller_side = np.minimum(rows[tree.left[nodes]], rows[tree.right[nodes]])
    judged = np.flatnonzero(is_judged)
    judged = judged[np.argsort(-smaller_side[judged])[:_MOST_JUDGED]]
    # The fewer rows lie on one side, the further from the threshold the nearest of them may be.
    reach = sizes[judged] * np.minimum(5 / smaller_side[judged], 0.8)
    extra = judged[~(_is_midpoint(cuts[judged]) | _is_midpoint(cuts[judged], reach[:, None]))]
    if len(extra) < 3 and not (sizes[extra] >= _NO_CENTS).any():
        return False
    return 4 * len(extra) >= len(judged)


def _is_crowded(cuts: np.ndarray, pairs: np.ndarray) -> bool:
    """Whether two splits on a path lie closer than float32 values between them could explain."""
    pairs = pairs[cuts[pairs + 1] - cuts[pairs] <= _CROWDED * _steps(cuts[pairs])]
    pairs = pairs[is_short(cuts[pairs])][:_MOST_JUDGED]
    return not _is_midpoint(cuts[pairs], highest=cuts[pairs + 1, None]).all()


def _is_midpoint(cuts: np.ndarray, reach: Any = 0, highest: Any = np.inf) -> np.ndarray:
    """Which lie midway between two float32 values, tried at every step or over a `reach`."""
    middle = cuts[:, None]
    with np.errstate(over="ignore", invalid="ignore"):
        near = middle + (_steps(middle) + reach / _NEIGHBOURS) * np.arange(_NEIGHBOURS)
        above = near.astype(np.float32)
        below = (2 * middle - above).astype(np.float32)
        # Data that was widened to float64 before the fit kept its bits, not its digits.
        widened = (above.astype(np.float64) + below == 2 * middle) & (above <= highest)
        upper = as_printed(above)
        lower = as_printed((2 * middle - upper).astype(np.float32))
        printed = _same(upper / 2 + lower / 2, middle) & (np.maximum(upper, lower) <= highest)
    return (widened | printed).any(axis=1)


def _same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.abs(first - second) <= 4 * np.spacing(np.abs(second))


def _steps(values: np.ndarray) -> np.ndarray:
    return np.spacing(np.abs(values).astype(np.float32)).astype(np.float64)


def _last_nodes(tree: Tree) -> np.ndarray:
    """The last node of each subtree, which in preorder is a run of nodes."""
    last = np.where(tree.right == LEAF, np.arange(tree.node_count), tree.right)
    while (tree.right[last] != LEAF).any():
        last = last[last]
    return last
