"""Checks of everything that kernels and pruning trust in a tree's arrays."""

from typing import Any

import numpy as np

from flatcart._engine import LEAF, UNLIMITED, TreeArrays, broken_rule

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
    if rule := broken_rule(tree, int(n_features)):
        raise _invalid(rule)
    return tree, int(n_features), n_classes


def checked_splits(nodes: Any, tree: TreeArrays) -> tuple[int, ...]:
    """The distinct numbers of these splits, ascending."""
    if type(nodes) is tuple and not nodes:
        return ()
    numbers = _converted("forced", nodes, np.int64)
    _require(np.isin(numbers, np.flatnonzero(tree.left != LEAF)).all(), "forced must hold splits")
    return tuple(np.unique(numbers).tolist())


def check_impurity_range(tree: TreeArrays) -> None:
    """A tree grows in any units of y, but impurities in those units may not fit a float."""
    if np.isinf(tree.impurity).any():
        raise ValueError("y is so large that its impurity overflows: scale y down and fit again.")
    if tree.impurity[0] < LEAST_LOSS and 0 < np.ptp(tree.value, axis=0).max() < _TINY_SPREAD:
        raise ValueError("y is so small that its impurity underflows: scale y up and fit again.")


def lies_in_bytes(array: np.ndarray) -> bool:
    """Whether its memory is a `bytes` object, which nobody can change."""
    return type(array.base) is bytes and not array.flags.writeable


def _invalid(rule: str) -> ValueError:
    return ValueError(f"Invalid tree: {rule}.")


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise _invalid(rule)


def _converted(name: str, values: Any, dtype: type) -> np.ndarray:
    given = np.asarray(values)
    if given.dtype == dtype:
        if lies_in_bytes(given) and given.flags.aligned and given.flags.c_contiguous:
            return given.view()
        return given.copy()
    if np.can_cast(given.dtype, dtype):
        return given.astype(dtype, order="C")
    _require(given.dtype.kind in "biuf", f"{name} must hold numbers")
    with np.errstate(invalid="ignore"):
        copy: np.ndarray = np.array(given, dtype, order="C")
    if copy.dtype.kind != "f":
        _require((copy == given).all(), f"{name} must hold integers that fit {copy.dtype}")
    return copy


def _check_shapes(tree: TreeArrays, n_classes: np.ndarray) -> None:
    n_nodes, counts = tree.feature.size, n_classes.tolist()
    _require(1 <= n_nodes <= UNLIMITED, f"it must have from 1 to {UNLIMITED} nodes")
    _require(
        n_classes.ndim == 1 and counts and min(counts) >= 1,
        "n_classes must hold a positive count for each output",
    )
    shapes = {
        "value": (n_nodes, len(counts), max(counts)),
        "level_offsets": (n_nodes + 1,),
        "levels": (tree.levels.size,),
    }
    for name, array in zip(tree._fields, tree, strict=True):
        if array.shape != (expected := shapes.get(name, (n_nodes,))):
            raise _invalid(f"{name} has shape {array.shape}, not {expected}")
