"""The fastest walk: four depths in one *hop*, for float32 rows that fit two AVX-512 registers.

A tile is a complete subtree of 15 splits in heap order, as three vectors: features (with the sign
in their top bit), bounds and exits. One permutation of the row fetches all 15 values, one
comparison decides all 15 splits, and a table tells which of the 16 exits those decisions lead to.
An exit is the number of another tile, or the complement of a leaf's, which is negative.

Rows wait at a leaf until the exit. Every exit of the root's tile is a tile, so that all rows take
two hops before any is checked for having arrived.
"""

from functools import cache
from typing import Any

import numpy as np

from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import address_in, larger, on_stack, prefetch, smaller, view_as
from flatcart._engine.jit.structs import Strided
from flatcart._engine.jit.vectors import LANES, has_avx512, transpose_square
from flatcart._engine.jit.views import Bytes, Indices, Ints
from flatcart._engine.memory import CACHE_LINE, aligned_empty
from flatcart._engine.predict.layout import (
    BLOCK,
    BOUND,
    CHILDREN,
    FEATURE,
    SIGN,
    PackedTree,
    Walk,
    copy_entries,
)
from flatcart._engine.predict.picks import SIGN_BIT, compare_picked

TILE_DEPTH = 4
_TOP_DEPTH, _TOP_TILES = 2 * TILE_DEPTH, 1 + LANES  # of the first two hops
_N_SPLITS, _MOST_COLUMNS, _HEAP_SIZE = LANES - 1, 2 * LANES, 2 * LANES
_FEATURES, _BOUNDS, _EXITS, _TILE_WORDS = range(0, 4 * LANES, LANES)
_FLOAT_BYTES = 4
_CACHED_WORDS = 2**20  # fewer tiles stay near enough that prefetching only costs time
_BLOCK_FLOATS = BLOCK * _MOST_COLUMNS


def _exit_table() -> np.ndarray:
    decisions = np.arange(2**_N_SPLITS, dtype=np.int16)
    split = np.zeros_like(decisions)
    for _ in range(TILE_DEPTH):
        split = 2 * split + 1 + ((decisions >> split) & 1)
    return (split - _N_SPLITS).astype(np.uint8)


EXIT_OF = _exit_table()


def suit(n_features: int, dtype: np.dtype) -> bool:
    return dtype == np.float32 and n_features <= _MOST_COLUMNS and has_avx512()


def cut_tiles(words: np.ndarray, is_split: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """From the words of a packed tree that has no categorical splits."""
    begins_tile = is_split & (depths >= _TOP_DEPTH) & (depths % TILE_DEPTH == 0)
    n_tiles = _TOP_TILES + int(np.count_nonzero(begins_tile))
    tiles = aligned_empty((n_tiles * _TILE_WORDS,), np.int32)
    _cut_tiles(words.view(np.uint8), tiles)
    return tiles


@kernel
def _cut_tiles(packed: Bytes, tiles: Indices) -> None:
    """Breadth first. Until a tile is cut, its first word holds its node."""
    words, floats = view_as(packed, np.uint32), view_as(packed, np.float32)
    heap, n_tiles = on_stack(_HEAP_SIZE, np.int64), 1
    tiles[0] = 0
    for start in range(0, len(tiles), _TILE_WORDS):
        tile = tiles[start:]
        heap[0] = tile[0]
        for at in range(_N_SPLITS):
            node = heap[at]
            sign, first = words[node + SIGN], words[node + CHILDREN]
            compares = floats[node + SIGN] == floats[node + SIGN]
            tile[_FEATURES + at] = words[node + FEATURE] | (sign & SIGN_BIT)
            tile[_BOUNDS + at] = words[node + BOUND] if compares else sign
            heap[2 * at + 1], heap[2 * at + 2] = first, first + (first != node)
        tile[_FEATURES + _N_SPLITS] = tile[_BOUNDS + _N_SPLITS] = 0
        for exit in range(LANES):
            node = heap[_N_SPLITS + exit]
            tile[_EXITS + exit] = ~words[node + BOUND]
            if start == 0 or words[node + CHILDREN] != node:
                tile[_EXITS + exit], tiles[n_tiles * _TILE_WORDS] = n_tiles, node
                n_tiles += 1


@inlined
def _hop(tiles: Indices, row_address: int, n_columns: int, number: int) -> int:
    tile = tiles[number * _TILE_WORDS :]
    features, bounds = address_in(tile, _FEATURES), address_in(tile, _BOUNDS)
    decisions = compare_picked(row_address, n_columns, features, bounds) & ((1 << _N_SPLITS) - 1)
    return tile[_EXITS + EXIT_OF[decisions]]


@inlined
def _take_first_hops(tiles: Indices, row_address: int, n_columns: int) -> int:
    return _hop(tiles, row_address, n_columns, _hop(tiles, row_address, n_columns, 0))


@inlined
def _hop_on(tree: PackedTree, address: int, row_stride: int, n_columns: int, exits: Ints) -> None:
    """In rounds, so that the rows of a block wait for their tiles together."""
    tiles, active, n_active = tree.tiles, on_stack(BLOCK, np.int64), BLOCK
    for row in range(BLOCK):
        active[row] = row
    for _ in range(_TOP_DEPTH, tree.depth, TILE_DEPTH):
        n_left = 0
        for turn in range(n_active):
            active[n_left] = row = active[turn]
            n_left += exits[row] >= 0
        if not n_left:
            return
        n_active = n_left
        for turn in range(n_active):
            row = active[turn]
            exits[row] = number = _hop(tiles, address + row * row_stride, n_columns, exits[row])
            if len(tiles) > _CACHED_WORDS:
                for vector in range(0, _TILE_WORDS, LANES):
                    prefetch(address_in(tiles, larger(number, 0) * _TILE_WORDS + vector))


@inlined
def _turn_into_rows(X: Strided, first: int, rows: Indices) -> None:
    """Sixteen rows of an X whose columns are contiguous."""
    corner = X.address + first * _FLOAT_BYTES
    for column in range(X.n_columns):
        prefetch(corner + BLOCK * _FLOAT_BYTES + column * X.column_stride)
    for column in range(0, X.n_columns, LANES):
        source, target = corner + column * X.column_stride, address_in(rows, column)
        transpose_square(source, X.column_stride, X.n_columns - column, target)


@cache
def walk_kernel(by_columns: bool) -> Any:
    """With the signature of `call_walk`. A processor without AVX-512 must never compile it."""

    @kernel
    def walk_tiles(walk: Walk, start: int, stop: int) -> None:
        X, tiles = walk.X, walk.tree.tiles
        exits, rows = on_stack(BLOCK, np.int64), on_stack(_BLOCK_FLOATS, np.int32)
        for block in range(start, stop, BLOCK):
            first = smaller(block, X.n_rows - BLOCK)  # the last block overlaps the one before
            address, stride, n_columns = X.address + first * X.row_stride, X.row_stride, X.n_columns
            if by_columns:
                address, stride = address_in(rows, 0), _MOST_COLUMNS * _FLOAT_BYTES
            for group in range(0, BLOCK, LANES):
                if by_columns:
                    _turn_into_rows(X, first + group, rows[group * _MOST_COLUMNS :])
                for row in range(group, group + LANES):
                    if not by_columns:
                        prefetch(address + (row + BLOCK) * stride)
                        prefetch(address + (row + BLOCK) * stride + CACHE_LINE)
                    exits[row] = _take_first_hops(tiles, address + row * stride, n_columns)
            if walk.tree.depth > _TOP_DEPTH:
                _hop_on(walk.tree, address, stride, n_columns, exits)
            for row in range(BLOCK):
                exits[row] = ~exits[row]
            copy_entries(walk, first, exits)

    return walk_tiles
