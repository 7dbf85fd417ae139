"""Checks of everything that kernels and trees trust in the arrays of a forest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from flatcart._engine import UNLIMITED, CompactTrees, node_flags

_FLOAT64 = {"impurity", "threshold", "split_value"}
_MAYBE_WHOLE = {"split_weight", "leaf_weight", "class_weight", "leaf_value"}


def checked_state(state: Mapping[str, Any]) -> tuple[CompactTrees, int, np.ndarray]:
    """Copy what `Forest.state` gave, or raise a `ValueError` that names its fault."""
    names = {"n_features", "n_classes", *CompactTrees._fields}
    _require(isinstance(state, Mapping), "it must be a mapping of arrays")
    _require(set(state) == names, f"its arrays must be {', '.join(sorted(names))}")
    n_features, n_classes = (_copied(name, state[name]) for name in ("n_features", "n_classes"))
    _require(len(n_features) == 1 and _within(n_features, 1, UNLIMITED), "n_features is wrong")
    _require(
        len(n_classes) and _within(n_classes, 1, UNLIMITED // len(n_classes)), "n_classes is wrong"
    )
    trees = CompactTrees(*(_copied(name, state[name]) for name in CompactTrees._fields))
    width = len(n_classes) * int(n_classes.max())
    _check_shape(trees)
    _check_lengths(trees, width, has_classes=width > len(n_classes))
    _require(_within(trees.feature, 0, int(n_features[0]) - 1), "a feature is out of range")
    _require(_within(trees.classes, 0, width - 1), "a class is out of range")
    _check_levels(trees)
    _check_figures(trees)
    return trees, int(n_features[0]), n_classes


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise ValueError(f"Invalid forest: {rule}.")


def _within(array: np.ndarray, least: float, most: float) -> bool:
    """False for NaN."""
    return not len(array) or least <= array.min().item() <= array.max().item() <= most


def _copied(name: str, array: Any) -> np.ndarray:
    _require(isinstance(array, np.ndarray) and array.ndim == 1, f"{name} must have one axis")
    dtype = array.dtype.newbyteorder("=")
    if name in _FLOAT64 or (name in _MAYBE_WHOLE and dtype.kind == "f"):
        fits = dtype == np.float64
    elif name == "flags":
        fits = dtype == np.uint8
    else:
        fits = dtype.kind in ("u" if name in CompactTrees._fields else "iu")
    _require(fits, f"{name} cannot be of {dtype}")
    return np.array(array, dtype, order="C")


def _total(name: str, counts: np.ndarray, least: int) -> int:
    _require(_within(counts, least, UNLIMITED), f"{name} must be from {least} to {UNLIMITED}")
    return int(counts.sum(dtype=np.int64))


def _check_shape(trees: CompactTrees) -> None:
    flags, n_nodes = trees.flags, _total("node_counts", trees.node_counts, 1)
    _require(0 < n_nodes == len(flags), "it must have trees, and flags for each of their nodes")
    _require(flags.max() < 2 * node_flags.BY_ENTROPY, "a flag is unknown")
    is_leaf = flags & node_flags.IS_LEAF
    of_splits = node_flags.OWN_SIZE | node_flags.OWN_VALUE | node_flags.BY_ENTROPY
    _require(not (is_leaf * (flags & of_splits)).any(), "a leaf has the flag of a split")
    # In preorder, a tree ends at the first node where its leaves outnumber its splits.
    change, start = 1 - 2 * is_leaf.view(np.int8), 0
    for count in trees.node_counts.tolist():
        pending = change[start : start + count].cumsum(dtype=np.int32)
        _require(pending[-1] == -1 and pending.argmin() == count - 1, "a tree is not whole")
        start += count


def _check_lengths(trees: CompactTrees, width: int, has_classes: bool) -> None:
    def count(flag: int) -> int:
        return int(np.count_nonzero(trees.flags & flag))

    n_leaves, n_sized = count(node_flags.IS_LEAF), count(node_flags.OWN_SIZE)
    n_splits, n_listed = len(trees.flags) - n_leaves, _total("class_counts", trees.class_counts, 0)
    by_weight = len(trees.class_weight) > 0
    lengths = {
        "impurity": count(node_flags.OWN_IMPURITY),
        "feature": n_splits,
        "threshold": n_splits,
        "level_counts": np.count_nonzero(np.isnan(trees.threshold)),
        "levels": _total("level_counts", trees.level_counts, 1),
        "split_count": n_sized,
        "split_weight": n_sized,
        "split_value": count(node_flags.OWN_VALUE) * width,
        "leaf_count": n_leaves,
        "leaf_weight": n_leaves,
        "class_counts": n_leaves if has_classes else 0,
        "classes": n_listed,
        "class_weight": n_listed if by_weight else 0,
        "leaf_value": 0 if by_weight else n_listed if has_classes else n_leaves * width,
    }
    for name, length in lengths.items():
        found = len(getattr(trees, name))
        _require(found == length, f"{name} has {found} entries, not {length}")
    _require(has_classes or trees.leaf_value.dtype == np.float64, "leaf_value must be of float64")


def _ascend(entries: np.ndarray, counts: np.ndarray) -> bool:
    """Whether each of these runs of entries does."""
    begins_run = np.zeros(len(entries) + 1, bool)
    begins_run[counts.cumsum(dtype=np.int64)] = True
    return bool(((entries[:-1] < entries[1:]) | begins_run[1:-1]).all())


def _check_levels(trees: CompactTrees) -> None:
    _require(_within(trees.levels, 0, UNLIMITED), "a level is out of range")
    _require(_ascend(trees.levels, trees.level_counts), "each split's levels must ascend")
    _require(_ascend(trees.classes, trees.class_counts), "each leaf's classes must ascend")


def _check_figures(trees: CompactTrees) -> None:
    _require(not np.isnan(trees.impurity).any(), "impurity must not be NaN")
    for name in ("split_count", "leaf_count"):
        _require(_within(getattr(trees, name), 0, 2**63 - 1), f"{name} is out of range")
    for name in ("split_weight", "leaf_weight"):
        _require(_within(getattr(trees, name), 0, np.inf), f"{name} must not be negative or NaN")
    with np.errstate(all="ignore"):
        values = trees.split_value, trees.fractions()
    _require(all(np.isfinite(array).all() for array in values), "values must be finite")
