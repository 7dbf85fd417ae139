"""Checks of everything that kernels and pruning trust in a tree's arrays."""

from typing import Any

import numpy as np

from flatcart._engine import LEAF, UNDEFINED, UNLIMITED, TreeArrays

DTYPES = {
    "feature": np.int64,
    "threshold": np.float64,
    "left": np.int64,
    "right": np.int64,
    "value": np.float64,
    "impurity": np.float64,
    "n_node_samples": np.int64,
    "weighted_n_node_samples": np.float64,
    "missing_go_to_left": np.uint8,
    "missing_seen": np.uint8,
    "level_offsets": np.int64,
    "levels": np.int32,
}

# Below this, the digits that tell two losses apart are lost to underflow.
LEAST_LOSS = np.finfo(np.float64).tiny / np.finfo(np.float64).eps
_TINY_SPREAD = 1e-100  # of values; above it, an impurity of 0 was put there by hand


def checked_copy(
    arrays: TreeArrays, n_features: Any, n_classes: Any
) -> tuple[TreeArrays, int, np.ndarray]:
    """Copy a tree into the engine's dtypes, or raise a `ValueError` that names its fault."""
    _require(
        isinstance(n_features, int | np.integer) and 1 <= n_features <= UNLIMITED,
        f"n_features must be an integer from 1 to {UNLIMITED}",
    )
    n_classes = _converted("n_classes", n_classes, np.int64)
    tree = TreeArrays(
        **{name: _converted(name, getattr(arrays, name), dtype) for name, dtype in DTYPES.items()}
    )
    _check_shapes(tree, n_classes)
    _check_links(tree)
    _check_splits(tree, n_features)
    _check_levels(tree)
    _check_statistics(tree)
    return tree, int(n_features), n_classes


def check_impurity_range(tree: TreeArrays) -> None:
    """A tree grows in any units of y, but impurities in those units may not fit a float."""
    if np.isinf(tree.impurity).any():
        raise ValueError("y is so large that its impurity overflows: scale y down and fit again.")
    if tree.impurity[0] < LEAST_LOSS and 0 < np.ptp(tree.value, axis=0).max() < _TINY_SPREAD:
        raise ValueError("y is so small that its impurity underflows: scale y up and fit again.")


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise ValueError(f"Invalid tree: {rule}.")


def _converted(name: str, values: Any, dtype: type) -> np.ndarray:
    given = np.asarray(values)
    _require(given.dtype.kind in "biuf", f"{name} must hold numbers")
    with np.errstate(invalid="ignore"):
        copy: np.ndarray = np.array(given, dtype, order="C")
    if copy.dtype.kind != "f" and copy.dtype != given.dtype:
        _require((copy == given).all(), f"{name} must hold integers that fit {copy.dtype}")
    return copy


def _check_shapes(tree: TreeArrays, n_classes: np.ndarray) -> None:
    n_nodes = tree.feature.size
    _require(1 <= n_nodes <= UNLIMITED, f"it must have from 1 to {UNLIMITED} nodes")
    _require(
        n_classes.ndim == 1 and n_classes.size and n_classes.min() >= 1,
        "n_classes must hold a positive count for each output",
    )
    shapes = {
        "value": (n_nodes, len(n_classes), int(n_classes.max())),
        "level_offsets": (n_nodes + 1,),
        "levels": (tree.levels.size,),
    }
    for name, array in tree._asdict().items():
        expected = shapes.get(name, (n_nodes,))
        _require(array.shape == expected, f"{name} has shape {array.shape}, not {expected}")


def _check_links(tree: TreeArrays) -> None:
    n_nodes = len(tree.left)
    is_leaf = tree.left == LEAF
    splits = np.flatnonzero(~is_leaf)
    left, right = tree.left[splits], tree.right[splits]
    _require((tree.right[is_leaf] == LEAF).all(), "a node must have two children or none")
    _require((left == splits + 1).all(), "each left child must directly follow its parent")
    _require(
        ((left < right) & (right < n_nodes)).all(),
        "each right child must be a node that comes after the left child",
    )
    n_parents = np.bincount(np.concatenate([left, right]), minlength=n_nodes)
    _require((n_parents[1:] == 1).all(), "each node but the root must have exactly one parent")
    # In preorder, as many right children are still to come at a right child as at its parent.
    change = np.where(is_leaf, -1, 1)
    pending = np.cumsum(change) - change
    _require((pending[right] == pending[splits]).all(), "the nodes must be in preorder")


def _check_splits(tree: TreeArrays, n_features: int) -> None:
    known = (tree.feature >= 0) & (tree.feature < n_features)
    _require(
        np.where(tree.left == LEAF, tree.feature == UNDEFINED, known).all(),
        f"feature must be from 0 to {n_features - 1} at a split, and {UNDEFINED} at a leaf",
    )
    for name in ("missing_go_to_left", "missing_seen"):
        _require(getattr(tree, name).max() <= 1, f"{name} must be 0 or 1")


def _check_levels(tree: TreeArrays) -> None:
    offsets, levels = tree.level_offsets, tree.levels
    _require(
        offsets[0] == 0 and offsets[-1] == len(levels) and (offsets[:-1] <= offsets[1:]).all(),
        "level_offsets must ascend from 0 to the length of levels",
    )
    has_levels = offsets[:-1] < offsets[1:]
    _require(not has_levels[tree.left == LEAF].any(), "a leaf must have no levels")
    _require(
        (has_levels == np.isnan(tree.threshold)).all(),
        "threshold must be NaN at the splits that have levels, and nowhere else",
    )
    previous = np.roll(levels, 1)
    previous[offsets[:-1][has_levels]] = -1
    _require((previous < levels).all(), "each split's levels must ascend and not be negative")


def _check_statistics(tree: TreeArrays) -> None:
    _require(np.isfinite(tree.value).all(), "value must be finite")
    _require(not np.isnan(tree.impurity).any(), "impurity must not be NaN")
    for name in ("n_node_samples", "weighted_n_node_samples"):
        _require((getattr(tree, name) >= 0).all(), f"{name} must not be negative or NaN")
