"""A run of trees as the walk reads it, and the memory that the walk works in.

Only the leaves' weights and values are read, so what a split itself predicts does not matter.
"""

import math
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import kernel
from flatcart._engine.jit.intrinsics import larger
from flatcart._engine.jit.structs import Record, struct
from flatcart._engine.jit.vectors import OCTET
from flatcart._engine.jit.views import Bytes, Floats, Floats2, Indices, Ints
from flatcart._engine.memory import aligned_empty
from flatcart._engine.predict.forest.compact import CompactTrees, running_starts
from flatcart._engine.predict.forest.figures import IS_LEAF
from flatcart._engine.predict.forest.links import used_features

BLOCK = 64  # the most rows that are walked together, so that a set of them is one integer
ALL_ROWS = -1
ABSENT = 0  # the entry that stands for a component that a subtree lacks; it is always zero
FEW_ROWS = 3 * OCTET  # are done sooner an octet at a time than in a whole block
_ROOM_FLOATS = 2**24  # for a whole block


@struct
class Run(NamedTuple):
    """Trees end to end, in preorder. Splits and leaves are numbered apart."""

    flags: Bytes  # for each node
    features: Ints  # those that some split reads; a block has a *column* for each
    column: Indices  # for each split
    threshold: Floats
    shares: Floats2  # of the split's weight, on its left and on its right
    level_starts: Ints  # for each categorical split
    levels: Indices
    value_starts: Ints  # for each leaf, into the next two; a class that is left out has 0
    components: Indices
    values: Floats
    width: int  # the number of components
    depth: int
    points: Floats  # of the quadrature
    point_weights: Floats


class Fork(Record):
    """A split on the path to the current node. Sets of rows have a bit for each."""

    column: int
    is_on_right: bool  # whether the path goes on to the right
    left_share: float
    right_share: float
    cover: float  # the product of the shares on the way here, at splits of this column only
    left_rows: int  # those that agree with all of those splits, and go left here
    right_rows: int
    first_entry: int  # of the left subtree
    middle_entry: int  # the first of the right one


@struct
class Room(NamedTuple):
    """One thread's memory, which a finished walk leaves ready for the next.

    A *sheet* has a float for each point and row. Finished subtrees lie on a stack, with an *entry*
    for each component that their leaves have.
    """

    n_rows: int  # of a block: `BLOCK` or `OCTET`
    cells: Floats  # the block of X, by column
    sums: Floats  # its Shapley values, by column and component
    base: Floats  # the sum of the trees' means, for each component
    covers: Floats  # for each column, as in a `Fork`
    agreeing: Ints  # for each column, the rows that agree with all of its splits on the path
    path: Annotated[np.ndarray, Fork.view()]
    turns: Floats  # for each fork and row
    reach: Floats  # for each fork, a sheet: the chance to arrive there, times the point's weight
    known: Floats2  # for each fork and point, the chance that its feature is known on arrival
    slopes: Floats2  # the derivatives of those
    expected: Floats  # for each entry, a sheet: the subtree's prediction
    means: Floats  # for each entry, that prediction when nothing is known
    components: Indices  # for each entry
    entries: Indices  # for each component; `ABSENT`, except while two subtrees are joined


def lay_out(trees: CompactTrees, width: int) -> Run:
    features = used_features(trees)
    columns = np.zeros(features.max(initial=0) + 1, np.int32)
    columns[features] = np.arange(len(features))
    n_leaves = len(trees.leaf_weight)
    shares = np.empty((len(trees.feature), 2))
    leaf_weight = trees.leaf_weight.astype(np.float64)
    depth = _find_shares(
        trees.flags, leaf_weight, shares, np.empty(n_leaves), np.empty(n_leaves, np.int32)
    )
    if len(trees.class_counts):
        value_starts, components = running_starts(trees.class_counts), trees.classes
    else:
        value_starts = np.arange(0, (n_leaves + 1) * width, width, dtype=np.int64)
        components = np.broadcast_to(np.arange(width), (n_leaves, width))
    points, point_weights = _quadrature(min(depth, len(features)))
    return Run(
        flags=trees.flags,
        features=features.astype(np.int64),
        column=columns.take(trees.feature),
        threshold=trees.threshold,
        shares=shares,
        level_starts=running_starts(trees.level_counts),
        levels=trees.levels.astype(np.int32),
        value_starts=value_starts,
        components=components.astype(np.int32, "C").ravel(),
        values=np.asarray(trees.fractions(), np.float64),
        width=width,
        depth=depth,
        points=points,
        point_weights=point_weights,
    )


@kernel
def _find_shares(
    flags: Bytes, leaf_weight: Floats, shares: Floats2, weights: Floats, depths: Indices
) -> int:
    """Returns the greatest depth. Going backwards, a split's children are on top of the stacks."""
    split, leaf, height, deepest = len(shares), len(leaf_weight), 0, 0
    for node in range(len(flags) - 1, -1, -1):
        if flags[node] & IS_LEAF:
            leaf -= 1
            weights[height], depths[height] = leaf_weight[leaf], 0
            height += 1
            continue
        split -= 1
        height -= 1
        left, right = weights[height], weights[height - 1]
        weights[height - 1] = weight = left + right
        depths[height - 1] = depth = larger(depths[height], depths[height - 1]) + 1
        deepest = larger(deepest, depth)
        if 0.0 < weight < math.inf:
            shares[split, 0], shares[split, 1] = left / weight, right / weight
        else:
            shares[split, 0] = shares[split, 1] = 0.5
    return deepest


def _quadrature(n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """The points and weights that suffice for paths of so many distinct features.

    With `m` points the result is exact for `2 * m` features. For more, the error falls as
    `exp(-2 * m**2 / n_features)`, which is below rounding at an exponent of 40.
    """
    return _gauss_legendre(max(math.ceil(min(n_features / 2, math.sqrt(20 * n_features))), 1))


@cache
def _gauss_legendre(n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """On the interval from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


def make_room(run: Run, n_rows: int) -> Room:
    """For a thread that takes `n_rows` at a time."""
    n_columns, n_points = len(run.features), len(run.points)
    n_entries = 1 + min((run.depth + 1) * run.width, len(run.values))
    row_floats = n_columns * (run.width + 1) + (run.depth + n_entries) * n_points
    n_rows = BLOCK if n_rows > FEW_ROWS and row_floats * BLOCK <= _ROOM_FLOATS else OCTET
    expected = aligned_empty((n_entries * n_points * n_rows,))
    expected[: n_points * n_rows] = 0.0
    return Room(
        n_rows=n_rows,
        cells=aligned_empty((n_columns * n_rows,)),
        sums=aligned_empty((n_columns * run.width * n_rows,)),
        base=np.zeros(run.width),
        covers=np.ones(n_columns),
        agreeing=np.full(n_columns, ALL_ROWS, np.int64),
        path=np.empty(run.depth, Fork.dtype),
        turns=aligned_empty((run.depth * n_rows,)),
        reach=aligned_empty((run.depth * n_points * n_rows,)),
        known=np.empty((run.depth, n_points)),
        slopes=np.empty((run.depth, n_points)),
        expected=expected,
        means=np.zeros(n_entries),
        components=np.empty(n_entries, np.int32),
        entries=np.full(run.width, ABSENT, np.int32),
    )
