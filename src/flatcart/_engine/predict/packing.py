"""Builds the packed tree that `layout` describes."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types, uint64

from flatcart._engine.predict import tiles
from flatcart._engine.predict.layout import (
    BOUND,
    CHILDREN,
    FEATURE,
    LIMIT,
    SIGN,
    START,
    PackedTree,
    word_of,
)
from flatcart._engine.predict.plain import SPLITS, splits_of
from flatcart._engine.predict.signatures import compiled, writes
from flatcart._engine.problem import TreeArrays

_CACHE_LINE = 64


def has_tiles(dtype: np.dtype, categorical: bool) -> bool:
    return dtype == np.float32 and not categorical and tiles.supported()


def pack(tree: TreeArrays, n_features: int, dtype: np.dtype) -> PackedTree:
    """Pack `tree` for rows of float32 or float64."""
    n_nodes, categorical = len(tree.feature), len(tree.levels) > 0
    pair_size = 12 if categorical else 8
    words = _aligned_zeros((n_nodes + 1) // 2 * pair_size, word_of(dtype))
    position, depth = np.zeros((2, n_nodes), np.int64)
    pack_kernel(dtype)(splits_of(tree), pair_size, words, words.view(dtype), position, depth)
    sets = _pack_levels(tree, words, position) if categorical else None
    sweep, deepest = _sweep_and_depth(tree, depth)
    if not has_tiles(dtype, categorical):
        return PackedTree(words, sets, None, 0, sweep, deepest)
    n_hops = tiles.count_hops(n_features, sweep)
    top = tiles.cut_tiles(words, n_hops)
    aligned = _aligned_zeros(top.size, top.dtype)
    aligned[:] = top
    return PackedTree(words, sets, aligned, n_hops, sweep, deepest)


def _aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    spare = np.zeros(count + _CACHE_LINE, dtype)
    return spare[-spare.ctypes.data % _CACHE_LINE // dtype.itemsize :][:count]


def _sweep_and_depth(tree: TreeArrays, depth: np.ndarray) -> tuple[int, int]:
    """Sweep until a quarter of the training rows have arrived, or to the end if that is near."""
    arrived = np.bincount(depth, tree.n_node_samples * (tree.feature < 0)).cumsum()
    sweep, deepest = int(arrived.searchsorted(arrived[-1] / 4)), len(arrived) - 1
    return deepest if deepest <= sweep + 5 else sweep, deepest


def _pack_nodes(
    splits: tuple[np.ndarray, ...],
    pair_size: int,
    words: np.ndarray,
    floats: np.ndarray,
    position: np.ndarray,
    depth: np.ndarray,
) -> None:
    feature, threshold, right, missing_go_to_left, _, _ = splits
    free = 0
    for node in range(feature.shape[0]):
        here = uint64(position[node])
        words[here + BOUND] = node
        floats[here + SIGN] = np.nan
        words[here + CHILDREN] = here
        if feature[node] < 0:
            continue
        free += pair_size
        missing_left = missing_go_to_left[node] != 0
        words[here + FEATURE] = feature[node]
        words[here + CHILDREN] = free
        position[node + 1] = free + 1 - missing_left
        position[right[node]] = free + missing_left
        depth[node + 1] = depth[right[node]] = depth[node] + 1
        cut = threshold[node]
        if cut != cut or (missing_left and cut == np.inf):
            continue  # no comparison leads to the second child
        floats[here + SIGN] = 1.0 if missing_left else -1.0
        floats[here + BOUND] = cut if missing_left else -cut  # rounds to the nearest
        bound = floats[here + BOUND]
        if bound <= cut if missing_left else bound < -cut:
            # Neighbouring floats have neighbouring bits.
            if bound == 0:
                words[here + BOUND] = 1
            else:
                words[here + BOUND] = np.int64(words[here + BOUND]) + (1 if bound > 0 else -1)


@cache
def pack_kernel(dtype: np.dtype) -> Callable[..., Any]:
    outputs = (writes(word_of(dtype)), writes(dtype), writes(np.int64), writes(np.int64))
    return compiled(_pack_nodes, (SPLITS, types.int64, *outputs), dtype.name, _nrt=False)


def _pack_levels(tree: TreeArrays, words: np.ndarray, position: np.ndarray) -> np.ndarray:
    nodes = np.flatnonzero(np.isnan(tree.threshold))
    stops = tree.level_offsets[nodes + 1]
    counts = stops - tree.level_offsets[nodes]
    limits = tree.levels[stops - 1].astype(np.int64) + 1
    # A bit set may take four words a level, and float32 must hold its limit exactly.
    has_bits = limits <= np.minimum(128 * (counts + 2), 2**24)
    sizes = np.where(has_bits, limits // 32 + 1, counts)  # the bit at `limit` exists, unset
    starts = 1 + np.cumsum(sizes) - sizes

    in_bits, start, levels = np.repeat(has_bits, counts), np.repeat(starts, counts), tree.levels
    rank = np.arange(len(levels)) - np.repeat(stops - counts, counts)
    sets = np.zeros(1 + sizes.sum(), np.int32)
    np.add.at(  # the levels of a split differ, so adding sets their bits
        sets,
        start + np.where(in_bits, levels >> 5, rank),
        np.where(in_bits, np.int32(1) << (levels & 31), levels),
    )
    here = position[nodes].astype(np.uint64)
    words[here + START] = starts
    words[here + BOUND] = counts
    words.view(f"f{words.itemsize}")[here + LIMIT] = np.where(has_bits, limits, -1)
    return sets
