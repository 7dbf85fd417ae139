"""The fast walk: a block of rows descends the packed tree together, without branches.

One row's walk waits on each load and mispredicts every other branch. Here all rows of a block
first sweep down the top levels, eight at a time in registers. Those that have not arrived go on
in rounds, and the finished ones are dropped after each round.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import prange, types
from numba.extending import register_jitable

from flatcart._engine.predict.intrinsics import as_float, copy_bytes, prefetch, stack_array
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
from flatcart._engine.predict.packing import has_tiles
from flatcart._engine.predict.plain import is_listed
from flatcart._engine.predict.signatures import compiled, helper, matrix, reads, uint64, writes
from flatcart._engine.predict.tiles import LEVELS, descend_block

BLOCK = 64
_LANES = 8
_ROUND = 4


class Variant(NamedTuple):
    """What a kernel is compiled for."""

    dtype: np.dtype
    layout: str  # "C", which saves a multiplication each step, or "A" for any strides
    categorical: bool


def variant_for(X: np.ndarray, tree: PackedTree) -> tuple[Variant, PackedTree]:
    """The kernel that serves `X`, and the parts of the tree that it takes."""
    if tree.sets is None and X.flags.c_contiguous:
        return Variant(X.dtype, "C", False), tree
    if X.strides[0] != X.itemsize:  # tiles need contiguous rows or columns
        tree = tree._replace(n_hops=0)
    return Variant(X.dtype, "A", tree.sets is not None), tree


@register_jitable(_nrt=False, no_cfunc_wrapper=True)
def _search(x: float, sets: np.ndarray, start: Any, count: Any) -> bool:
    """Kept out of line, because it is rare and long."""
    return is_listed(x, sets, start, start + count)


@helper
def _step(X: np.ndarray, row: int, words: np.ndarray, sets: Any, node: int) -> int:
    x = X[uint64(row), uint64(words[node + FEATURE])]
    second = x * as_float(words[node + SIGN]) >= as_float(words[node + BOUND])
    if sets is not None:
        start, limit = np.int64(words[node + START]), as_float(words[node + LIMIT])
        if limit < 0:
            second = _search(np.float64(x), sets, start, np.int64(words[node + BOUND]))
        else:
            size = abs(x)
            code = np.int64(size if size < limit else limit)  # NaN becomes `limit`
            is_set = sets[uint64(start + (code >> 5))] >> (code & 31) & 1
            second |= (is_set != 0) & (x == code)
    return uint64(words[node + CHILDREN]) + uint64(second)


@helper
def _sweep(
    X: np.ndarray, row: int, words: np.ndarray, sets: Any, sweep: int, nodes: np.ndarray, at: int
) -> None:
    """Take eight rows down the top levels. Only separate variables stay in registers."""
    a, b, c, d = nodes[at], nodes[at + 1], nodes[at + 2], nodes[at + 3]
    e, f, g, h = nodes[at + 4], nodes[at + 5], nodes[at + 6], nodes[at + 7]
    for _ in range(sweep):
        a = _step(X, row, words, sets, a)
        b = _step(X, row + 1, words, sets, b)
        c = _step(X, row + 2, words, sets, c)
        d = _step(X, row + 3, words, sets, d)
        e = _step(X, row + 4, words, sets, e)
        f = _step(X, row + 5, words, sets, f)
        g = _step(X, row + 6, words, sets, g)
        h = _step(X, row + 7, words, sets, h)
    arrived = (a, b, c, d, e, f, g, h)
    for lane in range(_LANES):
        nodes[uint64(at + lane)] = arrived[lane]


@helper
def _finish(
    X: np.ndarray, first: int, words: np.ndarray, sets: Any, nodes: np.ndarray, active: np.ndarray
) -> None:
    """Take each row of the block from its entry in `nodes` down to its leaf."""
    n_active = BLOCK
    for index in range(BLOCK):
        active[index] = index
    while n_active:
        n_left = 0
        for index in range(n_active):
            row = active[uint64(index)]
            node = nodes[row]
            active[uint64(n_left)] = row
            n_left += words[node + CHILDREN] != node
        n_active = n_left
        for _ in range(_ROUND):
            for index in range(n_active):
                row = active[uint64(index)]
                node = _step(X, uint64(first) + row, words, sets, nodes[row])
                nodes[row] = node
                prefetch(words, np.int64(node) * words.itemsize)


@helper
def _copy_entries(
    words: np.ndarray, nodes: np.ndarray, table: np.ndarray, out: np.ndarray, first: int, width: Any
) -> None:
    for row in range(BLOCK):
        leaf = np.int64(words[nodes[row] + BOUND])
        copy_bytes(table, leaf * width, out, (first + row) * width, width)


@helper
def _lookahead(X: np.ndarray, sweep: int) -> tuple[int, int]:
    """How many cache lines hold eight rows, and how far apart; none if few would be read."""
    row_step, column_step = X.strides
    if abs(row_step) < abs(column_step):
        count, step = X.shape[1], column_step
    else:
        count, step = abs(row_step) * _LANES // 64, 64
    return count if count <= _LANES * sweep else 0, step


@register_jitable(_nrt=False, no_cfunc_wrapper=True)
def _walk(
    X: np.ndarray,
    start: int,
    stop: int,
    words: np.ndarray,
    sets: np.ndarray | None,
    tiles: np.ndarray | None,
    n_hops: int,
    sweep: int,
    depth: int,
    table: np.ndarray,
    out: np.ndarray,
    width: int,
) -> None:
    nodes, active = stack_array(BLOCK), stack_array(BLOCK)
    n_lines, line_step = _lookahead(X, sweep) if n_hops == 0 else (0, 0)
    tiled = n_hops * LEVELS
    for first in range(start, stop, BLOCK):
        if first > stop - BLOCK:
            first = stop - BLOCK  # the last block overlaps the one before
        if tiles is not None and n_hops > 0:
            descend_block(X, first, tiles, n_hops, nodes)
        else:
            for row in range(BLOCK):
                nodes[row] = 0
        if tiled < sweep:
            for at in range(0, BLOCK, _LANES):
                for line in range(n_lines):
                    prefetch(X, (first + at + BLOCK) * X.strides[0] + line * line_step)
                _sweep(X, first + at, words, sets, sweep - tiled, nodes, at)
        if sweep < depth:
            _finish(X, first, words, sets, nodes, active)
        if width == 8:
            _copy_entries(words, nodes, table, out, first, np.int64(8))
        elif width == 16:
            _copy_entries(words, nodes, table, out, first, np.int64(16))
        else:
            _copy_entries(words, nodes, table, out, first, width)


def _walk_shares(
    X: np.ndarray,
    words: np.ndarray,
    sets: np.ndarray | None,
    tiles: np.ndarray | None,
    n_hops: int,
    sweep: int,
    depth: int,
    table: np.ndarray,
    out: np.ndarray,
    width: int,
    n_shares: int,
) -> None:
    """Write each row's `width` bytes of `table` to `out`. A share has at least a block of rows."""
    n_rows = X.shape[0]
    for share in prange(n_shares):
        start = np.int64(share) * n_rows // n_shares
        stop = (np.int64(share) + 1) * n_rows // n_shares
        _walk(X, start, stop, words, sets, tiles, n_hops, sweep, depth, table, out, width)


@cache
def walk_kernel(variant: Variant, parallel: bool) -> Callable[..., Any]:
    """The `prange` kernel, or its serial twin, which never touches Numba's threading layer."""
    dtype, layout, categorical = variant
    count = types.int64
    sets = reads(np.int32) if categorical else types.none
    tiles = reads(np.uint32) if has_tiles(dtype, categorical) else types.none
    tree = (reads(word_of(dtype)), sets, tiles, count, count, count)
    rows = matrix(dtype, layout)
    arguments = (rows, *tree, reads(np.uint8), writes(np.uint8), count, count)
    name = f"{dtype.name}_{layout}_{categorical}_{parallel}"
    return compiled(_walk_shares, arguments, name, parallel=parallel)
