"""A forest laid out for the walk: sixteen bytes a split, and no node for a leaf.

Splits and leaves are numbered apart, through all the trees. A *link* is the number of a split, or
the complement of a leaf's, which is negative.

A split's `bound` is its threshold rounded to float32. Rounding keeps the order of numbers, so a
value that is rounded likewise needs the threshold itself only if it equals the bound. One layout
thus serves every dtype. Categorical columns must hold codes, which rounding does not change.
"""

from typing import NamedTuple

import numpy as np

from flatcart._engine.data import dense_cell
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import view_as
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.views import NO_FLOATS, NO_INDICES, NO_INTS, Bytes, Floats, Indices, Ints
from flatcart._engine.memory import aligned_empty
from flatcart._engine.predict.forest.compact import CompactTrees, narrowed, running_starts
from flatcart._engine.predict.forest.figures import IS_LEAF, MISSING_LEFT
from flatcart._engine.predict.level_sets import pack_sets

BOUND, COLUMN, LEFT, RIGHT, SPLIT_WORDS = range(5)
# The bits of a split's kind. The `bound` of a categorical split is a bit set of its levels if they
# are all below `SET_SIZE`, and otherwise the place of its header among the `level_sets`.
MISSING_RIGHT, HAS_SET, HAS_WIDE_SET, HAS_LIST = 1, 2, 4, 8
SET_SIZE = 31


@struct
class Splits(NamedTuple):
    roots: Indices  # a link for each tree
    words: Indices
    kinds: Bytes
    threshold: Floats
    sets: Indices  # empty if no split is categorical
    features: Indices  # those that some split reads; a block of rows has a *column* for each
    columns: Indices  # of each feature up to the last of those; the others share one more column


@struct
class Leaves(NamedTuple):
    """Arrays of any dtype are passed as matrices of one column."""

    left_turns: Strided  # on the way from the root
    first: Ints  # of each tree
    values: Floats  # for regression
    labels: Indices  # if each leaf gives 1 to a single class
    class_starts: Strided  # otherwise
    classes: Strided
    amounts: Strided  # of those classes
    weight: Strided  # by which to divide the amounts, unless it is empty


@inlined
def entry(array: Strided, index: int) -> float:
    return dense_cell(array, index, 0)


def used_features(trees: CompactTrees) -> np.ndarray:
    is_used = np.zeros(int(trees.feature.max(initial=0)) + 1, bool)
    is_used[trees.feature] = True
    return is_used.nonzero()[0]


def link(trees: CompactTrees) -> tuple[Splits, Leaves, float]:
    """The splits, the leaves, and their mean depth."""
    n_splits, features = len(trees.feature), used_features(trees).astype(np.int32)
    columns = np.full(int(features.max(initial=0)) + 1, len(features), np.int32)
    columns[features] = np.arange(len(features))
    sets, headers = NO_INDICES, NO_INTS
    if len(trees.levels):
        sets, headers = pack_sets(trees.levels, trees.level_counts)
    splits = Splits(
        roots=np.empty(len(trees.node_counts), np.int32),
        words=aligned_empty((n_splits * SPLIT_WORDS,), np.int32),
        kinds=np.empty(n_splits, np.uint8),
        threshold=trees.threshold,
        sets=sets,
        features=features,
        columns=columns,
    )
    left_turns = np.empty(len(trees.leaf_count), np.int32)
    places, depths = np.empty((2, int(trees.node_counts.max())), np.int64)
    total_depth = _link_nodes(
        trees.flags, trees.feature[:, None], headers, splits, left_turns, places, depths
    )
    return splits, _leaves_of(trees, narrowed(left_turns)), total_depth / len(left_turns)


def _leaves_of(trees: CompactTrees, left_turns: np.ndarray) -> Leaves:
    has_classes, by_weight = len(trees.class_counts) > 0, len(trees.class_weight) > 0
    amounts = trees.class_weight if by_weight else trees.leaf_value
    are_pure = (
        has_classes
        and bool((trees.class_counts == 1).all())
        and bool((amounts == (trees.leaf_weight if by_weight else 1)).all())
    )
    class_starts = NO_INDICES if are_pure else running_starts(trees.class_counts)
    return Leaves(
        left_turns=left_turns[:, None],
        first=running_starts(trees.node_counts // 2 + 1),
        values=NO_FLOATS if has_classes else trees.leaf_value,
        labels=trees.classes.astype(np.int32) if are_pure else NO_INDICES,
        class_starts=narrowed(class_starts)[:, None],
        classes=trees.classes[:, None],
        amounts=amounts[:, None],
        weight=trees.leaf_weight[: None if by_weight else 0, None],
    )


@inlined
def _link_subset(splits: Splits, split: int, header: int) -> None:
    limit = splits.sets[header]
    kind, word = HAS_WIDE_SET if limit > 0 else HAS_LIST, header
    if 0 < limit <= SET_SIZE:
        kind, word = HAS_SET, splits.sets[header + 1]
    splits.kinds[split] |= kind
    splits.words[split * SPLIT_WORDS + BOUND] = word


@kernel
def _link_nodes(
    flags: Bytes,
    feature: Strided,
    headers: Ints,
    splits: Splits,
    left_turns: Indices,
    places: Ints,
    depths: Ints,
) -> int:
    """Returns the sum of the leaves' depths. `places` is a stack of the links yet to be set."""
    words, bounds = splits.words, view_as(splits.words, np.float32)
    tree = split = leaf = subset = height = total_depth = 0
    for node in range(len(flags)):
        is_leaf, depth = flags[node] & IS_LEAF, 0
        if height:
            height -= 1
            words[places[height]], depth = ~leaf if is_leaf else split, depths[height]
        else:
            splits.roots[tree] = ~leaf if is_leaf else split
            tree += 1
        if is_leaf:
            left_turns[leaf] = height
            total_depth += depth
            leaf += 1
            continue
        here, threshold = split * SPLIT_WORDS, splits.threshold[split]
        bounds[here + BOUND] = threshold
        words[here + COLUMN] = splits.columns[int(entry(feature, split))]
        splits.kinds[split] = 0 if flags[node] & MISSING_LEFT else MISSING_RIGHT
        if threshold != threshold:
            _link_subset(splits, split, headers[subset])
            subset += 1
        places[height], places[height + 1] = here + RIGHT, here + LEFT
        depths[height] = depths[height + 1] = depth + 1
        height += 2
        split += 1
    return total_depth
