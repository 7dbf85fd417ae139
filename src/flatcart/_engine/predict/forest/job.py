"""What the parts of the walk share."""

from typing import NamedTuple

from flatcart._engine.data import Compressed
from flatcart._engine.jit.decorators import interface
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.views import (
    Bytes,
    Bytes2,
    Floats,
    Floats2,
    Indices,
    Indices2,
    Ints,
    Ints2,
)
from flatcart._engine.predict.forest.links import Leaves, Splits

N_LANES = 256
MOST_LANES = 9 * N_LANES  # for a partition; arrays a power of two apart would clash in the cache


@struct
class Job(NamedTuple):
    """One call's work. One of `X` and `sparse` is empty, and one of `sums` and `nodes`."""

    splits: Splits
    leaves: Leaves
    X: Strided
    sparse: Compressed
    as_printed: bool
    counted: Bytes2  # (trees, rows), or empty for all
    sums: Floats2  # (rows, components)
    nodes: Ints2  # (rows, trees)
    # The most by which one tree can change the lead of one class over another. Unless it is 0, a
    # row stops once it is *settled*: the trees to come can no longer change its largest sum.
    swing: float


@struct
class Room(NamedTuple):
    """One thread's memory."""

    block: Indices2  # rows of float32; for a sparse X, all zeros between calls
    table: Floats  # for the values of one tree
    unsettled: Bytes  # for each row of the block, or empty if all go down every tree
    tiles: Indices2
    hop: int  # the address of a `call_hop`, if there are tiles


class Lanes(NamedTuple):
    """A *lane* is one row in one tree."""

    links: Indices  # where each is now
    cells: Ints  # the address of its row in the block
    rows: Ints  # the number of that row in X
    active: Indices  # those that are at a split


@interface
def call_hop(
    splits: Splits, tiles: Indices2, is_new_tree: bool, lanes: Lanes, n_lanes: int
) -> None:
    """Take lanes that are all at one split, a root, some way down."""
    raise NotImplementedError
