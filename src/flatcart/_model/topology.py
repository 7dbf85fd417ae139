"""How the nodes of a tree hang together. In preorder, the right children alone tell."""

from collections.abc import Iterator

import numpy as np

from flatcart._engine import LEAF, UNDEFINED, TreeArrays


def parents(right: np.ndarray) -> np.ndarray:
    """Each node's parent; -1 for the root."""
    parent = np.arange(-1, len(right) - 1, dtype=np.int64)
    splits = np.flatnonzero(right >= 0)
    parent[right[splits]] = splits
    return parent


def depths(right: np.ndarray) -> np.ndarray:
    """Each node's distance from the root, by pointer doubling, which needs no compiling."""
    ancestor = np.maximum(parents(right), 0)
    depth = np.minimum(np.arange(len(right)), 1)
    while ancestor.any():
        depth += depth[ancestor]
        ancestor = ancestor[ancestor]
    return depth


def splits_by_depth(right: np.ndarray) -> Iterator[np.ndarray]:
    """The splits of each depth in turn, from the root down."""
    nodes = np.zeros(1, np.int64)
    while len(splits := nodes[right[nodes] >= 0]):
        yield splits
        nodes = np.concatenate([splits + 1, right[splits]])


def reachable(right: np.ndarray, is_split: np.ndarray) -> np.ndarray:
    """Which nodes remain when only those in `is_split` keep their children."""
    parent = parents(right)
    ancestor = np.maximum(parent, 0)
    remains = is_split[ancestor]
    remains[0] = True
    while ancestor.any():
        remains &= remains[ancestor]
        ancestor = ancestor[ancestor]
    return remains


def keep_nodes(tree: TreeArrays, kept: np.ndarray, is_split: np.ndarray) -> TreeArrays:
    """The nodes that `reachable` gave for `is_split`, renumbered."""
    number = np.cumsum(kept, dtype=np.int64) - 1
    n_levels = np.diff(tree.level_offsets)
    levels = tree.levels[np.repeat(kept & is_split, n_levels)]
    kept = np.flatnonzero(kept)
    is_split = is_split[kept]
    return TreeArrays(
        feature=np.where(is_split, tree.feature[kept], UNDEFINED),
        threshold=np.where(is_split, tree.threshold[kept], UNDEFINED),
        left=np.where(is_split, number[tree.left[kept]], LEAF),
        right=np.where(is_split, number[tree.right[kept]], LEAF),
        value=tree.value[kept],
        impurity=tree.impurity[kept],
        n_node_samples=tree.n_node_samples[kept],
        weighted_n_node_samples=tree.weighted_n_node_samples[kept],
        missing_go_to_left=tree.missing_go_to_left[kept] * is_split,
        missing_seen=tree.missing_seen[kept] * is_split,
        level_offsets=np.concatenate([[0], np.cumsum(n_levels[kept] * is_split)]),
        levels=levels,
    )
