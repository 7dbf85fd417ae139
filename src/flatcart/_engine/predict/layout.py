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
codes below `limit` are a bit set that begins at word `start` of `sets`. Where that would dwarf the
list of levels, `limit` is negative, and the list is there instead, with its length in `bound`.
"""

from typing import NamedTuple

import numpy as np

BOUND, SIGN, FEATURE, CHILDREN, START, LIMIT = (np.uint64(2 * field) for field in range(6))
MAX_SIZE = 2**28  # nodes and levels together, so that 32 bits address every word


class PackedTree(NamedTuple):
    words: np.ndarray
    sets: np.ndarray | None  # int32; begins with an empty bit set for the nodes that have none
    tiles: np.ndarray | None  # the top levels once more, where they can be walked by vectors
    n_hops: int  # the layers of tiles
    sweep: int  # the levels that all rows descend before any is checked for having arrived
    depth: int


def word_of(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"u{dtype.itemsize}")
