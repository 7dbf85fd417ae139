"""Random trees that use every kind of split, rows that probe them, and the obvious walk."""

import math

import numpy as np

from flatcart._engine import TreeArrays
from flatcart.tree import Tree

TINY, HUGE = 5e-324, 1.7e308
EDGES = [0.0, -0.0, TINY, -TINY, 1e-45, 0.1, -0.1, 1.0, 3.5e38, -3.5e38, HUGE, np.inf, -np.inf]
JUNK = [np.nan, -np.nan, -1.0, -0.5, 0.5, 1.5, 2.0**31, 2.0**32, 2.0**32 + 1, 2.0**63, 2.0**64]


def random_tree(seed, n_splits, n_features=5, n_levels=0, n_classes=(1,), left_share=None):
    """With `n_levels`, feature 0 is categorical. `left_share=0` gives a chain."""
    rng = np.random.default_rng(seed)
    n = 2 * n_splits + 1
    feature, threshold = np.full(n, -2), np.full(n, -2.0)
    left, right = np.full(n, -1), np.full(n, -1)
    levels = [[] for _ in range(n)]
    pending = [(0, n_splits)]
    while pending:
        node, below = pending.pop()
        if below == 0:
            continue
        on_left = int(below * (rng.random() if left_share is None else left_share))
        left[node], right[node] = node + 1, node + 2 + 2 * on_left
        pending += [(left[node], on_left), (right[node], below - 1 - on_left)]
        feature[node] = rng.integers(n_features)
        threshold[node] = rng.choice(EDGES) if rng.random() < 0.2 else rng.normal()
        if n_levels and feature[node] == 0:
            threshold[node] = np.nan
            count = rng.choice([1, 3, n_levels])
            levels[node] = np.unique(rng.integers(n_levels, size=count)).tolist()
    arrays = TreeArrays(
        feature=feature,
        threshold=threshold,
        left=left,
        right=right,
        value=rng.random((n, len(n_classes), max(n_classes))),
        impurity=rng.random(n),
        n_node_samples=np.ones(n, int),
        weighted_n_node_samples=np.ones(n),
        missing_go_to_left=rng.integers(2, size=n),
        missing_seen=rng.integers(2, size=n),
        level_offsets=np.cumsum([0] + [len(listed) for listed in levels]),
        levels=np.array([code for listed in levels for code in listed], int),
    )
    return Tree(arrays, n_features, n_classes)


def probing_rows(seed, tree, n_rows, dtype=np.float64):
    """Rows with values on and beside thresholds, listed and unlisted codes, and junk."""
    rng = np.random.default_rng(seed)
    shape = (n_rows, tree.n_features)
    with np.errstate(over="ignore"):
        on = np.concatenate([tree.threshold, EDGES]).astype(dtype)
        near = np.concatenate([on, np.nextafter(on, dtype("inf")), np.nextafter(on, dtype("-inf"))])
        X = np.where(rng.random(shape) < 0.5, rng.choice(near, shape), rng.normal(size=shape))
        if len(tree.levels):
            X[:, 0] = rng.choice(tree.levels, n_rows) + rng.choice([0, 0, 0, 1, 64], n_rows)
        return np.where(rng.random(shape) < 0.15, rng.choice(JUNK + EDGES, shape), X).astype(dtype)


def obvious_paths(tree, X):
    nodes = TreeArrays(*(array.tolist() for array in tree.arrays))
    offsets = nodes.level_offsets
    listed = [set(nodes.levels[offsets[i] : offsets[i + 1]]) for i in range(tree.node_count)]
    paths = []
    for row in np.asarray(X, np.float64).tolist():
        path = [0]
        while nodes.left[node := path[-1]] != -1:
            x, missing_left = row[nodes.feature[node]], nodes.missing_go_to_left[node]
            if listed[node]:
                goes_left = not missing_left if x in listed[node] else missing_left
            else:
                goes_left = missing_left if math.isnan(x) else x <= nodes.threshold[node]
            path.append(nodes.left[node] if goes_left else nodes.right[node])
        paths.append(path)
    return paths


def obvious_leaves(tree, X):
    return np.array([path[-1] for path in obvious_paths(tree, X)], np.int64)
