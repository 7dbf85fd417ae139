"""The packed tree: a copy laid out for a walk without branches.

Nodes are made of words as wide as X's floats, and siblings are interleaved:

    bound bound | sign sign | feature feature | children children | (start start | limit limit)

A node is addressed by the position of its first word, so its sibling is one further. The first
sibling is the one that takes missing values, and one step is

    node = children + (x * sign >= bound)

where NaN compares false. Missing on the left gives `x >= the next float above the threshold`, and
missing on the right `-x >= -threshold`. A leaf has a NaN sign and is its own child, so rows wait
there; its `bound` holds its number in the original tree.

Only trees with categorical splits have the last two fields. Such a split has a NaN sign too. Its
`level_sets` words begin at `start`, and `limit` is their header. `bound` is the length of a list.
"""

from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import inlined, interface
from flatcart._engine.jit.intrinsics import copy
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.views import Bytes, Indices, Ints

BOUND, SIGN, FEATURE, CHILDREN, START, LIMIT = range(0, 12, 2)
NUMERIC_PAIR, CATEGORICAL_PAIR = START, LIMIT + 2  # the words of two siblings
MAX_SIZE = 2**28  # nodes and levels together, so that 32 bits address every word
BLOCK = 64  # rows that descend together


@struct
class PackedTree(NamedTuple):
    words: Bytes
    sets: Indices  # empty, or begins with an empty bit set for the nodes that have none
    tiles: Indices  # the tree once more, if it can be walked by vectors
    shared_depth: int  # to which all rows descend before any is checked for having arrived
    depth: int


@struct
class Walk(NamedTuple):
    """One call's work: to copy each row's leaf's entry in `table` to `out`."""

    X: Strided
    tree: PackedTree
    table: Bytes
    out: Bytes
    entry_bytes: int


@interface
def call_walk(walk: Walk, start: int, stop: int) -> None:
    """Do these rows. Some before them may be done again, so X must have a whole block."""
    raise NotImplementedError


@inlined
def _copy_sized(walk: Walk, first: int, leaves: Ints, entry_bytes: int) -> None:
    table, out = walk.table, walk.out
    for row in range(BLOCK):
        copy(out[(first + row) * entry_bytes :], table[leaves[row] * entry_bytes :][:entry_bytes])


@inlined
def copy_entries(walk: Walk, first: int, leaves: Ints) -> None:
    """For the block of rows from `first` on."""
    if walk.entry_bytes == 8:  # a copy of constant size is one instruction
        _copy_sized(walk, first, leaves, 8)
    elif walk.entry_bytes == 16:
        _copy_sized(walk, first, leaves, 16)
    else:
        _copy_sized(walk, first, leaves, walk.entry_bytes)


def word_type(dtype: np.dtype) -> type:
    """The integers that are as wide as these floats, and that hold every position."""
    return np.uint32 if dtype == np.float32 else np.int64
