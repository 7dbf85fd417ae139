"""Reading float32 as the model does, and telling whether it is too coarse for a column.

The tree does not keep its training values, but a threshold lies midway between two of them, and so
shows how finely they were written. Two splits on one path show how densely they lie. A lone split
shows no density, so a column of very small spread may pass if the tree splits it only once.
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
_MANY_ROWS = 20  # fewer may be stragglers, far from all other values
_TOLERATED = 5e-4  # the share of rows that may lie within rounding of a threshold
_MOST_IN_NOISE = 2e-3  # the share of rows that splits within rounding errors may part
_ALL_WHOLE = 2.0**24  # up to here float32 holds every whole number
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


def for_float32_columns(tree: Tree, columns: frozenset[int]) -> Tree:
    """As `Tree.for_float32`, where only some columns are of float32. The last one is kept."""
    known, moved = tree._derived.get("float32 columns", (None, None))
    if known != columns:
        moves = np.isin(tree.feature, list(columns))
        threshold = np.where(moves, float32_thresholds(tree.threshold), tree.threshold)
        moved = tree._with_thresholds(threshold)
        tree._derived["float32 columns"] = columns, moved
    return moved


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
        is_exact = feature in schema.whole and np.abs(tree.threshold[nodes]).max() < _ALL_WHOLE
        if feature in schema.encoded or is_exact:
            continue
        noisy = _splits_of_twins(tree, nodes, schema)
        if len(noisy) or _too_coarse(tree, nodes, last_nodes):
            example = tree.threshold[(noisy if len(noisy) else nodes).min()]
            raise ValueError(
                f"float32 is too coarse for {schema.describe(feature)}, which is split at values "
                f"such as {example}: rows would change sides. {advice}"
            )


def _splits_of_twins(tree: Tree, nodes: np.ndarray, schema: Schema) -> np.ndarray:
    """Those that part values which differ only by rounding errors, if they part many rows."""
    if not schema.twin_cuts:
        return nodes[:0]
    cuts = zip(tree.feature[nodes].tolist(), tree.threshold[nodes].tolist(), strict=True)
    noisy = nodes[[cut in schema.twin_cuts for cut in cuts]]
    is_many = _smaller_sides(tree, noisy).sum() > _MOST_IN_NOISE * tree.n_node_samples[0]
    return noisy if is_many else noisy[:0]


def _too_coarse(tree: Tree, nodes: np.ndarray, last_nodes: np.ndarray) -> bool:
    """`nodes` are one column's splits, in the order of their thresholds."""
    cuts = tree.threshold[nodes]
    sizes = np.abs(cuts[cuts != 0])
    if (sizes > _FLOAT32.max).any() or (sizes < float(_FLOAT32.smallest_subnormal) / 2).any():
        return True
    if (cuts == last_float64_left_of(cuts)).all():  # as `from_sklearn` places them
        return False
    # Every float64 has digits that float32 lacks. That matters where they sit on a large offset.
    step = _steps(cuts).max()
    has_offset = step > _NEGLIGIBLE * np.ptp(cuts)
    # A long midpoint may have been raised to what a float32 prints as, so those tell nothing.
    telling = cuts[cuts != as_printed(cuts.astype(np.float32))]
    are_short = is_short(telling).sum() > max(len(telling) / 2, len(cuts) / 4)
    if (has_offset or are_short) and _share_in_doubt(tree, np.sort(nodes), last_nodes) > _TOLERATED:
        return True
    if are_short:
        return _has_extra_digits(tree, nodes)
    if not has_offset or step < 1:
        return False
    if np.abs(cuts).min() >= _OFTEN_WHOLE:  # long identifiers, or Unix microseconds
        return _has_extra_digits(tree, nodes)
    if len(cuts) >= 5:
        return True
    # A few splits may lie far out in a long tail. Amid many rows, they may be on Unix seconds.
    return bool(_smaller_sides(tree, nodes).min() >= _MANY_ROWS) and _has_extra_digits(tree, nodes)


def _share_in_doubt(tree: Tree, nodes: np.ndarray, last_nodes: np.ndarray) -> float:
    """An estimate of the share of rows that rounding could carry over one column's thresholds.

    The rows between two splits on one path tell how densely the column's values lie there.
    """
    rows, cuts = tree.n_node_samples, tree.threshold[nodes]
    low, high = _bounds(tree, nodes, last_nodes)
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    n_between = rows[tree.left[nodes]] * has_low + rows[tree.right[nodes]] * has_high
    width = np.where(has_high, high, cuts) - np.where(has_low, low, cuts)
    half_step = _steps(cuts) / 2
    shares = n_between / rows[0] * half_step / np.maximum(width, half_step)
    if not shares.any():
        return 0.0

    # A split between two float32 values moves no row. The splits that matter most speak for all.
    judged = np.argsort(-shares)[:_MOST_JUDGED]
    room = np.minimum(cuts - low, high - cuts)
    is_safe = _is_midpoint(cuts[judged], highest=(cuts + room)[judged, None])
    return float(shares.sum() * np.average(~is_safe, weights=shares[judged]))


def _bounds(tree: Tree, nodes: np.ndarray, last_nodes: np.ndarray) -> np.ndarray:
    """The lower and upper limits that earlier splits put on a column, at its splits in preorder."""
    bounds = []
    pending = [(tree.node_count, -np.inf, np.inf)]  # subtrees, by their last node
    columns = nodes, tree.threshold[nodes], tree.right[nodes], last_nodes[nodes]
    for node, cut, right, last in zip(*(column.tolist() for column in columns), strict=True):
        while pending[-1][0] < node:
            pending.pop()
        _, low, high = pending[-1]
        bounds.append((low, high))
        pending += [(last, cut, high), (right - 1, low, cut)]
    return np.transpose(bounds)


def _has_extra_digits(tree: Tree, nodes: np.ndarray) -> bool:
    """Whether many thresholds have digits that no two float32 values near them could give.

    Values of very different sizes could give any digits. Those meet near zero, in small nodes, in
    long tails and beside codes such as 999999999, so splits there are not judged.
    """
    rows, cuts = tree.n_node_samples, tree.threshold[nodes]
    sizes = np.maximum(np.abs(cuts), 1)
    gaps = np.diff(cuts, prepend=cuts[0], append=cuts[-1])
    is_dense = np.maximum(gaps[:-1], gaps[1:]) < sizes / 2
    is_judged = (sizes >= 16) & (rows[nodes] >= min(_MANY_ROWS, rows[0])) & is_dense
    for power in (np.log10(2 * sizes), np.log2(2 * sizes)):
        is_judged &= np.abs(power - power.round()) > 1e-3
    smaller_side = _smaller_sides(tree, nodes)
    judged = np.flatnonzero(is_judged)
    judged = judged[np.argsort(-smaller_side[judged])[:_MOST_JUDGED]]
    # The fewer rows lie on one side, the further from the threshold the nearest of them may be.
    reach = sizes[judged] * np.minimum(5 / smaller_side[judged], 0.8)
    extra = judged[~(_is_midpoint(cuts[judged]) | _is_midpoint(cuts[judged], reach[:, None]))]
    if len(extra) < 3 and not (sizes[extra] >= _NO_CENTS).any():
        return False
    return 4 * len(extra) >= len(judged)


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


def _smaller_sides(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    rows = tree.n_node_samples
    return np.minimum(rows[tree.left[nodes]], rows[tree.right[nodes]])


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
