"""The weighted impurity that splits remove."""

import numpy as np

from flatcart._engine import LEAF, JoinedTrees, TreeArrays
from flatcart._model.checks import LEAST_LOSS, check_impurity_range


def gains_of_splits(trees: TreeArrays, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The feature and the gain of each split, from the loss of each node."""
    [splits] = (trees.left != LEAF).nonzero()
    gains = losses.take(splits) - losses.take(splits + 1) - losses.take(trees.right.take(splits))
    return trees.feature.take(splits), np.maximum(gains, 0)


def shares_of_gain(joined: JoinedTrees) -> tuple[np.ndarray, np.ndarray]:
    """The feature of each split, and its share of its own tree's gain."""
    trees, roots, n_nodes = joined.arrays, joined.roots[:-1], np.diff(joined.roots)
    may_be_out_of_range = (trees.impurity[roots] < LEAST_LOSS) | np.isinf(trees.impurity).any()
    for number in np.flatnonzero(may_be_out_of_range).tolist():
        check_impurity_range(joined.tree(number))
    weight = trees.weighted_n_node_samples
    losses = weight / weight[roots].repeat(n_nodes) * trees.impurity
    features, gains = gains_of_splits(trees, losses)
    owners = np.arange(len(roots)).repeat(n_nodes // 2)
    totals = np.bincount(owners, gains).take(owners)
    return features, np.divide(gains, totals, out=gains, where=totals > 0)
