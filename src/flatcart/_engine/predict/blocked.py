"""The fast walk: a block of rows descends the packed tree together, without branches.

One row's walk waits on each load and mispredicts every other branch. Here all rows of a block
first descend the top of the tree, eight at a time in registers. Those that have not arrived go on
in rounds, and the finished ones are dropped after each round.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import helper, inlined, kernel
from flatcart._engine.jit.intrinsics import (
    address_in,
    clear,
    load,
    on_stack,
    prefetch,
    smaller,
    view_as,
)
from flatcart._engine.jit.structs import Strided
from flatcart._engine.jit.views import Indices, Ints
from flatcart._engine.memory import CACHE_LINE
from flatcart._engine.predict.layout import (
    BLOCK,
    BOUND,
    CHILDREN,
    FEATURE,
    LIMIT,
    SIGN,
    START,
    Walk,
    copy_entries,
    word_type,
)
from flatcart._engine.predict.level_sets import has_bit
from flatcart._engine.predict.plain import is_listed

_LANES = 8
_STEPS_A_ROUND = 4
Step = Callable[[Walk, int, int], int]


class Variant(NamedTuple):
    """What a walk is compiled for."""

    dtype: np.dtype
    contiguous: bool  # whether each row is, which saves a multiplication in each step
    categorical: bool


@helper
def _search(x: float, levels: Indices) -> bool:
    """Kept out of line, because it is rare and long."""
    return is_listed(x, levels)


def _make_step(variant: Variant) -> Step:
    Float, Word, item_size = variant.dtype.type, word_type(variant.dtype), variant.dtype.itemsize
    contiguous, categorical = variant.contiguous, variant.categorical

    @inlined
    def step(walk: Walk, row_address: int, node: int) -> int:
        words, floats = view_as(walk.tree.words, Word), view_as(walk.tree.words, Float)
        stride = item_size if contiguous else walk.X.column_stride
        x = load(row_address + words[node + FEATURE] * stride, Float)
        takes_second = x * floats[node + SIGN] >= floats[node + BOUND]
        if categorical:
            sets, limit = walk.tree.sets[int(words[node + START]) :], floats[node + LIMIT]
            if limit < 0:
                takes_second = _search(x, sets[: int(words[node + BOUND])])
            else:
                takes_second |= has_bit(sets, limit, x)
        return np.int64(words[node + CHILDREN]) + takes_second

    return step


def _make_descend_eight(step: Step) -> Callable[..., None]:
    @inlined
    def descend_eight(walk: Walk, first: int, n_steps: int, nodes: Ints) -> None:
        """Only separate variables stay in registers."""
        stride = walk.X.row_stride
        row = walk.X.address + first * stride
        a, b, c, d = nodes[0], nodes[1], nodes[2], nodes[3]
        e, f, g, h = nodes[4], nodes[5], nodes[6], nodes[7]
        for _ in range(n_steps):
            a = step(walk, row, a)
            b = step(walk, row + stride, b)
            c = step(walk, row + 2 * stride, c)
            d = step(walk, row + 3 * stride, d)
            e = step(walk, row + 4 * stride, e)
            f = step(walk, row + 5 * stride, f)
            g = step(walk, row + 6 * stride, g)
            h = step(walk, row + 7 * stride, h)
        nodes[0], nodes[1], nodes[2], nodes[3] = a, b, c, d
        nodes[4], nodes[5], nodes[6], nodes[7] = e, f, g, h

    return descend_eight


def _make_finish(step: Step, Word: type) -> Callable[..., None]:
    @inlined
    def finish(walk: Walk, first: int, nodes: Ints, active: Ints) -> None:
        """Take each row of the block from its entry in `nodes` down to its leaf."""
        words, stride = view_as(walk.tree.words, Word), walk.X.row_stride
        address, n_active = walk.X.address + first * stride, BLOCK
        for row in range(BLOCK):
            active[row] = row
        while n_active:
            n_left = 0
            for turn in range(n_active):
                active[n_left] = row = active[turn]
                n_left += words[nodes[row] + CHILDREN] != nodes[row]
            n_active = n_left
            for _ in range(_STEPS_A_ROUND):
                for turn in range(n_active):
                    row = active[turn]
                    nodes[row] = node = step(walk, address + row * stride, nodes[row])
                    prefetch(address_in(words, node))

    return finish


@inlined
def _lines_of_eight_rows(X: Strided, n_steps: int) -> tuple[int, int]:
    """How many cache lines hold them, and how far apart; none if few of those would be read."""
    count, spacing = abs(X.row_stride) * _LANES // CACHE_LINE, CACHE_LINE
    if abs(X.row_stride) < abs(X.column_stride):
        count, spacing = X.n_columns, X.column_stride
    return count if count <= _LANES * n_steps else 0, spacing


@cache
def walk_kernel(variant: Variant) -> Any:
    """With the signature of `call_walk`."""
    step, Word = _make_step(variant), word_type(variant.dtype)
    descend_eight, finish = _make_descend_eight(step), _make_finish(step, Word)

    @kernel
    def walk_blocks(walk: Walk, start: int, stop: int) -> None:
        X, tree, words = walk.X, walk.tree, view_as(walk.tree.words, Word)
        nodes, active = on_stack(BLOCK, np.int64), on_stack(BLOCK, np.int64)
        n_lines, spacing = _lines_of_eight_rows(X, tree.shared_depth)
        for block in range(start, stop, BLOCK):
            first = smaller(block, X.n_rows - BLOCK)  # the last block overlaps the one before
            clear(nodes)
            for row in range(0, BLOCK, _LANES):
                next_block = X.address + (first + row + BLOCK) * X.row_stride
                for line in range(n_lines):
                    prefetch(next_block + line * spacing)
                descend_eight(walk, first + row, tree.shared_depth, nodes[row:])
            if tree.shared_depth < tree.depth:
                finish(walk, first, nodes, active)
            for row in range(BLOCK):
                nodes[row] = words[nodes[row] + BOUND]
            copy_entries(walk, first, nodes)

    return walk_blocks
