"""Builds the packed tree that `layout` describes."""

import math
from functools import cache
from typing import Any

import numpy as np

from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.intrinsics import view_as
from flatcart._engine.jit.views import NO_INDICES, Bytes, Ints
from flatcart._engine.memory import aligned_empty
from flatcart._engine.predict import tiles
from flatcart._engine.predict.layout import (
    BOUND,
    CATEGORICAL_PAIR,
    CHILDREN,
    FEATURE,
    LIMIT,
    NUMERIC_PAIR,
    SIGN,
    START,
    PackedTree,
    word_type,
)
from flatcart._engine.predict.level_sets import pack_sets
from flatcart._engine.predict.plain import Routes, routes_of
from flatcart._engine.problem import TreeArrays

_NEAR_THE_END = 5  # depths; checking which rows have arrived costs about as much
_CACHED_NODES = 2**14  # below these, eight rows are too few to wait for memory together


def pack(tree: TreeArrays, n_features: int, dtype: np.dtype) -> PackedTree:
    """Pack `tree` for rows of float32 or float64."""
    n_nodes, categorical = len(tree.feature), len(tree.levels) > 0
    pair_size = CATEGORICAL_PAIR if categorical else NUMERIC_PAIR
    words = aligned_empty(((n_nodes + 1) // 2 * pair_size,), word_type(dtype))
    words.fill(0)
    positions, depths = np.zeros((2, n_nodes), np.int64)
    pack_kernel(dtype)(routes_of(tree), pair_size, words.view(np.uint8), positions, depths)

    # All rows descend until a quarter of the training rows have arrived, or the cache is outgrown.
    arrived = np.bincount(depths, tree.n_node_samples * (tree.feature < 0)).cumsum()
    cached_depth = np.bincount(depths).cumsum().searchsorted(_CACHED_NODES)
    shared_depth = int(min(arrived.searchsorted(arrived[-1] / 4), cached_depth))
    depth = len(arrived) - 1
    if depth <= shared_depth + _NEAR_THE_END:
        shared_depth = depth
    has_tiles = tiles.suit(n_features, dtype) and not categorical
    return PackedTree(
        words=words.view(np.uint8),
        sets=_pack_levels(tree, words, positions) if categorical else NO_INDICES,
        tiles=tiles.cut_tiles(words, tree.feature >= 0, depths) if has_tiles else NO_INDICES,
        shared_depth=shared_depth,
        depth=depth,
    )


@cache
def pack_kernel(dtype: np.dtype) -> Any:
    Float, Word = dtype.type, word_type(dtype)

    @kernel
    def pack_nodes(tree: Routes, pair_size: int, out: Bytes, positions: Ints, depths: Ints) -> None:
        words, floats, last_pair = view_as(out, Word), view_as(out, Float), 0
        for node in range(len(tree.feature)):
            here = positions[node]
            words[here + BOUND], floats[here + SIGN], words[here + CHILDREN] = node, math.nan, here
            if tree.feature[node] < 0:
                continue
            last_pair += pair_size
            missing_left, threshold = tree.missing_go_to_left[node] != 0, tree.threshold[node]
            words[here + FEATURE], words[here + CHILDREN] = tree.feature[node], last_pair
            positions[node + 1] = last_pair + 1 - missing_left
            positions[tree.right[node]] = last_pair + missing_left
            depths[node + 1] = depths[tree.right[node]] = depths[node] + 1
            if math.isnan(threshold) or (missing_left and threshold == math.inf):
                continue  # no comparison leads to the second child
            floats[here + SIGN] = 1.0 if missing_left else -1.0
            floats[here + BOUND] = threshold if missing_left else -threshold  # to the nearest
            bound = floats[here + BOUND]
            if bound <= threshold if missing_left else bound < -threshold:
                # Take the next float up: neighbouring floats have neighbouring bits.
                if bound == 0:
                    words[here + BOUND] = 1
                else:
                    words[here + BOUND] += 1 if bound > 0 else -1

    return pack_nodes


def _pack_levels(tree: TreeArrays, words: np.ndarray, positions: np.ndarray) -> np.ndarray:
    nodes = np.flatnonzero(np.isnan(tree.threshold))
    counts = np.diff(tree.level_offsets)[nodes]
    sets, headers = pack_sets(tree.levels, counts)
    here = positions[nodes]
    words[here + START] = headers + 1
    words[here + BOUND] = counts
    words.view(f"f{words.itemsize}")[here + LIMIT] = sets[headers]
    return sets
