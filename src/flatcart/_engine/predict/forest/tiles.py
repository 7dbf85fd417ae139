"""Four depths in one step, as in `predict.tiles`, for blocks of rows that fit two registers.

A forest's tiles would take more memory than the forest. So they are cut anew for each tree and
block, from the root down, and only as many as the block's rows repay.

A tile has three vectors. Its *picks* hold each split's column in their lowest bits, and from
`_NEXT_SHIFT` on the tile that follows each exit, or 0. Its exits are links. A split's first child
is the one that takes missing values. Rows wait at a leaf, or where levels outgrow a word.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from flatcart._engine.jit.decorators import NO_CALLBACK, callback, inlined
from flatcart._engine.jit.intrinsics import address_in, on_stack, prefetch, view_as
from flatcart._engine.jit.vectors import LANES, has_avx512
from flatcart._engine.jit.views import NO_INDICES2, Indices, Indices2
from flatcart._engine.memory import aligned_empty
from flatcart._engine.predict.forest.job import N_LANES, Lanes, call_hop
from flatcart._engine.predict.forest.links import (
    BOUND,
    COLUMN,
    HAS_LIST,
    HAS_SET,
    HAS_WIDE_SET,
    LEFT,
    MISSING_RIGHT,
    RIGHT,
    SPLIT_WORDS,
    Splits,
)
from flatcart._engine.predict.picks import SET_BIT, SIGN_BIT, order_picked, search_picked
from flatcart._engine.predict.tiles import EXIT_OF, TILE_DEPTH

_N_SPLITS, _MOST_COLUMNS, _HEAP_SIZE = LANES - 1, 2 * LANES, 2 * LANES
_PICKS, _BOUNDS, _EXITS, _TILE_WORDS = range(0, 4 * LANES, LANES)
_NEXT_SHIFT, _MOST_TILES = 8, 2**11
_NAN = 0x7FC00000  # as a float32
_ROWS_A_TILE = 32
_NO_TILE = HAS_WIDE_SET | HAS_LIST
# For each exit, the splits on the way to it, and a bit for each of those.
_ANCESTORS = ((LANES + np.arange(LANES)[:, None]) >> np.arange(1, TILE_DEPTH + 1)) - 1
_PATH_TO = (1 << _ANCESTORS).sum(axis=1)


@inlined
def _cut_tile(splits: Splits, tile: Indices, heap: Indices) -> None:
    """From the link in `heap[0]`. The links of the exits are left at the end of the heap."""
    for at in range(_N_SPLITS):
        link = first = second = heap[at]
        pick, bound = 0, _NAN
        if link >= 0 and not splits.kinds[link] & _NO_TILE:
            words, kind = splits.words[link * SPLIT_WORDS :], splits.kinds[link]
            swaps = kind & MISSING_RIGHT
            first, second = words[LEFT + swaps], words[RIGHT - swaps]
            sign = 0 if kind & HAS_SET else swaps * SIGN_BIT
            pick = words[COLUMN] | sign | (SET_BIT if kind & HAS_SET else 0)
            bound = words[BOUND] ^ sign
        tile[_PICKS + at], tile[_BOUNDS + at] = pick, bound
        heap[2 * at + 1], heap[2 * at + 2] = first, second
    tile[_PICKS + _N_SPLITS], tile[_BOUNDS + _N_SPLITS] = 0, _NAN


@inlined
def _cut_tiles(splits: Splits, root: int, tiles: Indices2) -> None:
    """Breadth first. Until a tile is cut, its first word holds its link."""
    heap, number, n_tiles = on_stack(_HEAP_SIZE, np.int32), 0, 1
    tiles[0, 0] = root
    while number < n_tiles:
        tile = tiles[number]
        heap[0] = tile[0]
        _cut_tile(splits, tile, heap)
        for exit in range(LANES):
            tile[_EXITS + exit] = link = heap[_N_SPLITS + exit]
            if link >= 0 and n_tiles < len(tiles) and not splits.kinds[link] & _NO_TILE:
                prefetch(address_in(splits.words, link * SPLIT_WORDS))
                tiles[n_tiles, 0] = link
                tile[_PICKS + exit] |= n_tiles << _NEXT_SHIFT
                n_tiles += 1
        number += 1


@inlined
def _decide(tile: Indices, row: int, has_sets: bool) -> tuple[int, int]:
    """A bit for each split that the row leaves by its second child, and one for each tie."""
    picks, bounds = address_in(tile, _PICKS), address_in(tile, _BOUNDS)
    return search_picked(row, picks, bounds) if has_sets else order_picked(row, picks, bounds)


@inlined
def _leave(tile: Indices, decisions: int, ties: int, links: Indices, lane: int) -> int:
    """Returns the next tile. A value that equals a bound on its way leaves the lane as it was."""
    exit = EXIT_OF[decisions]
    if ties & _PATH_TO[exit]:
        return 0
    links[lane] = tile[_EXITS + exit]
    return (tile[_PICKS + exit] >> _NEXT_SHIFT) & (_MOST_TILES - 1)


@cache
def declare_hop(has_sets: bool) -> Any:
    """Declared on use, since a processor without AVX-512 must never compile it."""

    @callback
    def hop_lanes(
        splits: Splits, tiles: Indices2, is_new_tree: bool, lanes: Lanes, n_lanes: int
    ) -> None:
        if is_new_tree:
            _cut_tiles(splits, lanes.links[0], tiles)
        numbers, active, n_active = on_stack(N_LANES, np.int32), lanes.active, n_lanes
        decisions, ties = on_stack(N_LANES, np.uint16), on_stack(N_LANES, np.uint16)
        words = view_as(tiles, np.int32)
        for lane in range(n_lanes):
            active[lane], numbers[lane] = lane, 0
        while n_active:
            # In short loops, many lanes are under way at once.
            for turn in range(n_active):
                tile, row = words[numbers[turn] * _TILE_WORDS :], lanes.cells[active[turn]]
                decisions[turn], ties[turn] = _decide(tile, row, has_sets)
            for turn in range(n_active):
                tile = words[numbers[turn] * _TILE_WORDS :]
                numbers[turn] = _leave(tile, decisions[turn], ties[turn], lanes.links, active[turn])
            n_left = 0
            for turn in range(n_active):
                number = numbers[turn]
                active[n_left], numbers[n_left] = active[turn], number
                n_left += number != 0
            n_active = n_left

    return hop_lanes


def can_tile(splits: Splits) -> bool:
    return len(splits.features) <= _MOST_COLUMNS and has_avx512()


def make_tiles(splits: Splits, n_rows: int) -> tuple[np.ndarray, int]:
    """Room for the tiles of a block, and the address of the hop."""
    if n_rows < N_LANES or not can_tile(splits):
        return NO_INDICES2, NO_CALLBACK
    tiles = aligned_empty((min(n_rows // _ROWS_A_TILE, _MOST_TILES), _TILE_WORDS), np.int32)
    return tiles, call_hop.address_of(declare_hop(len(splits.sets) > 0))


def make_block(n_rows: int, n_columns: int) -> np.ndarray:
    """Of zeros. Each row starts a cache line, and a spare one follows for the registers to read."""
    block = aligned_empty((n_rows + 1, LANES * math.ceil(n_columns / LANES)), np.int32)
    block.fill(0)
    return block
