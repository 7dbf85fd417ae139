"""The nodes of one tree, from and to scikit-learn's records."""

from typing import Any

import numpy as np

from flatcart._engine import LEAF, TreeArrays
from flatcart._model.float32 import is_short, last_float64_left_of
from flatcart._model.tree import Tree
from flatcart.schema import Schema

# scikit-learn's `split_kind`, and the size of its sets of levels.
_LEAF, _NUMERIC, _BITSET, _HASH = -1, 0, 1, 2
BITSET_LEVELS = 256
_SAME_FIELDS = ("feature", "impurity", "n_node_samples", "weighted_n_node_samples")


def read_tree(tree: Any, schema: Schema) -> Tree:
    """From the `tree_` of a scikit-learn estimator."""
    return Tree(_read_arrays(tree, schema), schema.n_features, tree.n_classes)


def _read_arrays(tree: Any, schema: Schema) -> TreeArrays:
    order = _preorder(tree.children_left, tree.children_right)
    number = np.append(np.argsort(order), LEAF)  # LEAF is -1, so it maps to itself
    nodes = tree.__getstate__()["nodes"][order]
    left, right = number[nodes["left_child"]], number[nodes["right_child"]]
    is_split = left != LEAF
    missing_left = is_split & (nodes["missing_go_to_left"] != 0)
    threshold = np.where(is_split, last_float64_left_of(nodes["threshold"]), nodes["threshold"])

    n_levels = schema.count_levels()
    sizes, levels = np.zeros(len(nodes) + 1, np.int64), [np.zeros(0, np.int64)]
    for node in np.flatnonzero(is_split & (n_levels[np.maximum(nodes["feature"], 0)] > 0)):
        goes_left = _levels_going_left(nodes[node], n_levels[nodes["feature"][node]])
        levels.append(np.flatnonzero(goes_left != missing_left[node]))
        sizes[node + 1], threshold[node] = len(levels[-1]), np.nan

    # Without missing values in training, they are sent to the child with more rows.
    rows = nodes["n_node_samples"]
    learned = (missing_left != (rows[left] > rows[right])) | np.isinf(threshold)
    return TreeArrays(
        threshold=threshold,
        left=left,
        right=right,
        value=tree.value[order],
        missing_go_to_left=missing_left,
        missing_seen=is_split & learned,
        level_offsets=np.cumsum(sizes),
        levels=np.concatenate(levels),
        **{name: nodes[name] for name in _SAME_FIELDS},
    )


def _preorder(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    numbers = np.arange(len(left))
    if ((left == LEAF) | (left == numbers + 1)).all():
        return numbers
    order: list[int] = []
    stack = [0]
    while stack and len(order) < len(left):
        order.append(node := stack.pop())
        if left[node] != LEAF:
            stack += right[node], left[node]
    return np.array(order)


def _levels_going_left(node: Any, n_levels: int) -> np.ndarray:
    codes, words = np.arange(n_levels, dtype=np.uint32), node["left_cat_bitset"]
    if node["split_kind"] == _BITSET:
        return (words[codes // 32] >> codes % 32) & 1 == 1
    if node["split_kind"] != _HASH:
        raise ValueError(f"This scikit-learn has an unknown kind of split: {node['split_kind']}.")
    mixed = codes ^ words[0]  # a random split routes by Chris Wellons' lowbias32 hash
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ mixed >> shift) * np.uint32(factor)
    return mixed & 1 == 1


def write_tree(
    tree: Tree, schema: Schema, codes: dict[int, list[int]] | None, float32_data: bool
) -> Any:
    """A `tree_` for a scikit-learn estimator.

    `codes` gives our code for each of its codes, by feature; None if it knows no categories.
    """
    from sklearn.tree import _tree

    nodes = np.zeros(tree.node_count, _tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = tree.left, tree.right
    nodes["threshold"] = _float32_thresholds(tree, schema, float32_data)
    for name in (*_SAME_FIELDS, "missing_go_to_left"):
        nodes[name] = getattr(tree, name)
    arguments = [schema.n_features, np.array(tree.n_classes, np.intp), tree.n_outputs]
    if codes is not None:
        _write_level_sets(nodes, tree, codes)
        counts = np.full(schema.n_features, -1, np.intp)
        counts[list(codes)] = list(map(len, codes.values()))
        arguments.append(counts)
    result = _tree.Tree(*arguments)
    state = {"max_depth": tree.max_depth, "node_count": tree.node_count}
    result.__setstate__({**state, "nodes": nodes, "values": np.array(tree.value)})
    return result


def _float32_thresholds(tree: Tree, schema: Schema, float32_data: bool) -> np.ndarray:
    cuts, moved = tree.threshold, tree.for_float32().threshold
    if not schema.widens_float32:
        return moved
    # Such a model may send 0.15 and float32 0.15 different ways. Only float64 training data gave
    # it short thresholds, so those are taken to be for float64 rows.
    for_float64 = is_short(cuts) & (cuts.astype(np.float32) != cuts) & (not float32_data)
    return np.where(for_float64, moved, cuts)


def _write_level_sets(nodes: np.ndarray, tree: Tree, codes: dict[int, list[int]]) -> None:
    by_subset = np.isnan(tree.threshold)
    nodes["split_kind"] = np.select([tree.left == LEAF, by_subset], [_LEAF, _BITSET], _NUMERIC)
    nodes["threshold"][by_subset] = -np.inf
    offsets, levels = tree.level_offsets, tree.levels
    for node in np.flatnonzero(by_subset):
        away = np.isin(codes[nodes["feature"][node]], levels[offsets[node] : offsets[node + 1]])
        goes_left = np.zeros(BITSET_LEVELS, bool)
        goes_left[: len(away)] = away != bool(nodes["missing_go_to_left"][node])
        nodes["left_cat_bitset"][node] = np.packbits(goes_left, bitorder="little").view("<u4")
