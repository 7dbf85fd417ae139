"""Trees in few bytes: each figure only where there is one, in the narrowest type that is exact."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from flatcart._engine.predict.forest.figures import (
    IS_LEAF,
    MISSING_LEFT,
    MISSING_SEEN,
    OWN_IMPURITY,
    OWN_SIZE,
    OWN_VALUE,
    figures_of,
    flag_own_figures,
    restore_figures,
)
from flatcart._engine.problem import LEAF, UNDEFINED, JoinedTrees, TreeArrays

_NOTHING = np.empty(0, np.uint8)


class CompactTrees(NamedTuple):
    """Trees end to end, each in preorder. Saved files hold these arrays, so they may not change.

    All have one axis. Those marked float64 are so; the others are of unsigned integers, but for
    weights and class fractions that are not whole. The bits of `flags` are:

    1   The node is a leaf. In preorder, that tells the shape of the tree.
    2   `missing_go_to_left`.
    4   `missing_seen`.
    8   The split has its own count and weight. Otherwise they are the sums of its children's.
    16  The split has its own value. Otherwise that is the weighted mean of its children's.
    32  The node has its own impurity. Otherwise a leaf's is 0, and a split's is the variance of its
        two children pooled, as a mean over the outputs.
    64  In place of that variance, take the entropy of that weighted mean, in bits.

    A value is a row of `outputs * most classes` components. If some output has several classes,
    a leaf lists only the components that are not 0, and either `leaf_value` has their fractions
    or `class_weight` has those times the leaf's weight. The other one is empty.
    """

    node_counts: np.ndarray  # for each tree
    flags: np.ndarray  # for each node; uint8
    impurity: np.ndarray  # for each node that has its own; float64
    feature: np.ndarray  # for each split
    threshold: np.ndarray  # for each split; float64, and NaN if it is categorical
    level_counts: np.ndarray  # for each categorical split
    levels: np.ndarray  # so many for each
    split_count: np.ndarray  # for each split that has its own
    split_weight: np.ndarray  # likewise
    split_value: np.ndarray  # a row for each split that has its own; float64
    leaf_count: np.ndarray  # for each leaf
    leaf_weight: np.ndarray  # for each leaf
    class_counts: np.ndarray  # for each leaf, how many components it lists; empty for regression
    classes: np.ndarray  # so many for each: positions in the row
    class_weight: np.ndarray  # for each of `classes`
    leaf_value: np.ndarray  # for each of `classes`; for regression a row for each leaf, float64

    def fractions(self) -> np.ndarray:
        """Of each of `classes`."""
        if not len(self.class_weight):
            return self.leaf_value
        return self.class_weight / np.repeat(
            self.leaf_weight.astype(float), _signed(self.class_counts)
        )


def _signed(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.int64)


def narrowed(integers: np.ndarray) -> np.ndarray:
    """None of them may be negative."""
    return integers.astype(np.min_scalar_type(integers.max())) if len(integers) else _NOTHING


def _narrowed_if_whole(floats: np.ndarray) -> np.ndarray:
    if not len(floats):
        return _NOTHING
    if floats.min() < 0 or (highest := floats.max()) >= 2**32:
        return floats
    integers = floats.astype(np.min_scalar_type(int(highest)))
    return integers if (integers == floats).all() else floats


def running_starts(counts: np.ndarray) -> np.ndarray:
    """Where each of these runs begins, and then where the last one ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=starts[1:])
    return starts


def compact(joined: JoinedTrees, by_entropy: bool) -> CompactTrees:
    """The result shares no memory with `joined`."""
    trees = joined.arrays
    is_leaf = trees.feature < 0
    leaves, splits = is_leaf.nonzero()[0], (~is_leaf).nonzero()[0]
    flags = trees.missing_go_to_left * np.uint8(MISSING_LEFT)
    flags |= trees.missing_seen * np.uint8(MISSING_SEEN)
    flags |= is_leaf
    figures = figures_of(trees, flags)
    flag_own_figures(figures, by_entropy)

    own_size, own_value = _flagged(flags, OWN_SIZE), _flagged(flags, OWN_VALUE)
    level_counts = np.diff(trees.level_offsets) if len(trees.levels) else _NOTHING
    leaf_weight, leaf_value = figures.weight.take(leaves), figures.value.take(leaves, axis=0)
    regression = CompactTrees(
        node_counts=narrowed(joined.roots[1:] - joined.roots[:-1]),
        flags=flags,
        impurity=trees.impurity.take(_flagged(flags, OWN_IMPURITY)),
        feature=narrowed(trees.feature.take(splits)),
        threshold=trees.threshold.take(splits),
        level_counts=narrowed(level_counts[level_counts > 0]),
        levels=narrowed(trees.levels),
        split_count=narrowed(trees.n_node_samples.take(own_size)),
        split_weight=_narrowed_if_whole(figures.weight.take(own_size)),
        split_value=figures.value.take(own_value, axis=0).ravel(),
        leaf_count=narrowed(trees.n_node_samples.take(leaves)),
        leaf_weight=_narrowed_if_whole(leaf_weight),
        class_counts=_NOTHING,
        classes=_NOTHING,
        class_weight=_NOTHING,
        leaf_value=leaf_value.ravel(),
    )
    return regression if trees.value.shape[2] == 1 else _list_classes(regression, leaf_weight)


def _flagged(flags: np.ndarray, flag: int) -> np.ndarray:
    return (flags & flag != 0).nonzero()[0]


def _list_classes(trees: CompactTrees, leaf_weight: np.ndarray) -> CompactTrees:
    n_leaves = len(leaf_weight)
    width, listed = len(trees.leaf_value) // n_leaves, (trees.leaf_value != 0).nonzero()[0]
    leaves = listed // width
    fractions, weights = trees.leaf_value.take(listed), leaf_weight.take(leaves)
    with np.errstate(all="ignore"):
        class_weight = np.rint(fractions * weights)
        is_exact = (class_weight / weights == fractions).all()
    return trees._replace(
        class_counts=narrowed(np.bincount(leaves, minlength=n_leaves)),
        classes=narrowed(listed - leaves * width),
        class_weight=_narrowed_if_whole(class_weight) if is_exact else _NOTHING,
        leaf_value=_NOTHING if is_exact else _narrowed_if_whole(fractions),
    )


def join_compact(parts: Sequence[CompactTrees]) -> CompactTrees:
    """The same arrays as if all the trees had been compacted together."""
    if any(len(part.leaf_value) for part in parts):
        parts = [_with_fractions(part) if len(part.class_weight) else part for part in parts]
    return CompactTrees(*map(np.concatenate, zip(*parts, strict=True)))


def _with_fractions(trees: CompactTrees) -> CompactTrees:
    return trees._replace(class_weight=_NOTHING, leaf_value=_narrowed_if_whole(trees.fractions()))


def locate_trees(trees: CompactTrees, width: int) -> np.ndarray:
    """Where each tree begins in each of the arrays, of shape (arrays, trees + 1)."""
    numbers, nodes = np.arange(len(trees.node_counts) + 1), running_starts(trees.node_counts)
    leaves, splits = (nodes + numbers) // 2, (nodes - numbers) // 2
    own_size = _flagged(trees.flags, OWN_SIZE).searchsorted(nodes)
    subsets = np.isnan(trees.threshold).nonzero()[0].searchsorted(splits)
    none, has_classes = 0 * numbers, len(trees.class_counts) > 0
    listed = running_starts(trees.class_counts)[leaves] if has_classes else none
    values = listed if has_classes else leaves * width
    starts = CompactTrees(
        node_counts=numbers,
        flags=nodes,
        impurity=_flagged(trees.flags, OWN_IMPURITY).searchsorted(nodes),
        feature=splits,
        threshold=splits,
        level_counts=subsets,
        levels=running_starts(trees.level_counts)[subsets],
        split_count=own_size,
        split_weight=own_size,
        split_value=_flagged(trees.flags, OWN_VALUE).searchsorted(nodes) * width,
        leaf_count=leaves,
        leaf_weight=leaves,
        class_counts=leaves if has_classes else none,
        classes=listed,
        class_weight=listed if len(trees.class_weight) else none,
        leaf_value=values if len(trees.leaf_value) else none,
    )
    return np.array(starts)


def cut_runs(trees: CompactTrees, width: int, n_nodes: int) -> list[CompactTrees]:
    """Views of whole trees in turn, with about so many nodes each, or one tree of more."""
    if len(trees.flags) <= n_nodes or len(trees.node_counts) == 1:
        return [trees]
    run_of_tree = trees.node_counts.cumsum(dtype=np.int64) // n_nodes
    firsts = np.unique(run_of_tree, return_index=True)[1]
    edges = locate_trees(trees, width)[:, [*firsts, len(run_of_tree)]].T.tolist()
    return [
        CompactTrees(*(array[span] for array, span in zip(trees, map(slice, *ends), strict=True)))
        for ends in pairwise(edges)
    ]


def expand(trees: CompactTrees, value_shape: tuple[int, int]) -> TreeArrays:
    """The arrays of the trees, end to end. `value_shape` is (outputs, most classes)."""
    flags, n_nodes = trees.flags, len(trees.flags)
    is_leaf = flags & IS_LEAF != 0
    leaves, splits = is_leaf.nonzero()[0], (~is_leaf).nonzero()[0]

    def spread(nodes: np.ndarray, entries: np.ndarray, others: float) -> np.ndarray:
        array = np.full(n_nodes, others, np.int64 if isinstance(others, int) else np.float64)
        array[nodes] = entries
        return array

    subsets = splits[np.isnan(trees.threshold)]
    arrays = TreeArrays(
        feature=spread(splits, trees.feature, UNDEFINED),
        threshold=spread(splits, trees.threshold, float(UNDEFINED)),
        left=spread(splits, splits + 1, LEAF),
        right=spread(splits, _right_children(is_leaf).take(splits), LEAF),
        value=np.zeros((n_nodes, *value_shape)),
        impurity=spread(_flagged(flags, OWN_IMPURITY), trees.impurity, 0.0),
        n_node_samples=spread(leaves, trees.leaf_count, 0),
        weighted_n_node_samples=spread(leaves, trees.leaf_weight, 0.0),
        missing_go_to_left=(flags & MISSING_LEFT != 0).astype(np.uint8),
        missing_seen=(flags & MISSING_SEEN != 0).astype(np.uint8),
        level_offsets=running_starts(spread(subsets, trees.level_counts, 0)),
        levels=trees.levels.astype(np.int32),
    )
    figures, own_size = figures_of(arrays, flags), _flagged(flags, OWN_SIZE)
    value, width = figures.value, figures.value.shape[1]
    figures.n_rows[own_size], figures.weight[own_size] = trees.split_count, trees.split_weight
    value[_flagged(flags, OWN_VALUE)] = trees.split_value.reshape(-1, width)
    if len(trees.class_counts):
        value[np.repeat(leaves, _signed(trees.class_counts)), trees.classes] = trees.fractions()
    else:
        value[leaves] = trees.leaf_value.reshape(-1, width)
    restore_figures(figures)
    return arrays


def _right_children(is_leaf: np.ndarray) -> np.ndarray:
    """A split's right child is the next node at which as many right children are still to come.

    The entries of the leaves mean nothing.
    """
    change = 1 - 2 * is_leaf.astype(np.int64)
    pending = change.cumsum() - change  # each tree begins one lower than the one before
    order = narrowed(pending - pending[-1]).argsort(kind="stable")
    right = np.empty(len(order), np.int64)
    right[order[:-1]] = order[1:]
    return right
