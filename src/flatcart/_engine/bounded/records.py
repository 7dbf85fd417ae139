"""What passes between the driver and the rows."""

from typing import Annotated, NamedTuple

import numpy as np

from flatcart._engine.bounded.bins import Bins
from flatcart._engine.data import Matrix, Targets
from flatcart._engine.jit.intrinsics import flatten
from flatcart._engine.jit.kernels import inlined
from flatcart._engine.jit.structs import Record, struct
from flatcart._engine.jit.views import Bytes, Bytes2, Floats, Floats2, Floats3, Indices, Ints, Ints2
from flatcart._engine.rules.records import Cuts2, Rules, Sites

FINER = 32  # bins that a window is refined into
BELOW, ABOVE, MISSING = range(3)  # a window's context: the buckets of the rows outside it


class Plan(Record):
    """How a site gets its histogram: summed from rows, or as its parent's less its sibling's."""

    summed_node: int  # whose rows are summed into the site's own histogram; -1 for none
    summed_count: int
    parent: int  # position in the parents' histograms; -1 if the summed rows are the site's own
    sibling: int  # where the sibling's histogram is, from this site's: 0 or 1
    magnitude: float  # the sums carry the rounding errors of a number this large
    n_drawn: int  # features searched so far


class Window(Record):
    """Values of one feature, all in one bin, among which the best cut of a site may lie."""

    site: int
    feature: int
    bucket: int
    low: float
    high: float
    count: int
    bound: float
    n_in_bucket: int  # windows of the site in this bucket, from this one on
    refines: bool
    slot: int  # where its cells start, or which refinement is its own


class Split(Record):
    site: int
    node: int
    left: int  # the left child's node; the right child's is the next
    feature: int
    below: float  # values up to this go left
    above: float  # no value lies between the two
    missing_left: bool
    first_level: int
    n_levels: int


Splits = Annotated[np.ndarray, Split.view()]
Plans = Annotated[np.ndarray, Plan.view()]
Windows = Annotated[np.ndarray, Window.view()]


@struct
class Batch(NamedTuple):
    """Large nodes that are searched together.

    A histogram is only comparable with its parent's if both are summed around the same centres:
    the means of the site's `frame`. The sums in `summaries` are taken around those too.
    """

    sites: Sites
    plans: Plans
    summaries: Floats2
    frames: Floats2


@struct
class Search(NamedTuple):
    rules: Rules
    bins: Bins
    batch: Batch
    histograms: Floats3  # by site and bucket
    cuts: Cuts2  # by site and feature


@struct
class Findings(NamedTuple):
    """What the rows in some windows turned out to be."""

    filled: Ints  # by window: the cells fetched
    values: Floats  # by cell
    targets: Targets
    buckets: Floats3  # by refinement and finer bin
    lows: Floats2
    highs: Floats2


@struct
class Rows(NamedTuple):
    """The rows of one shard. Each node's lie together in `order`, between its two `spans`."""

    rules: Rules
    bins: Bins
    X: Matrix
    targets: Targets
    codes: Bytes2
    order: Indices
    spans: Ints2
    # The codes again, transposed; empty where memory is dearer than time.
    columns: Bytes2 = np.empty((0, 0), np.uint8)


@inlined
def column_of(rows: Rows, feature: int) -> tuple[Bytes, int]:
    """One feature's codes, and the step from row to row."""
    if len(rows.columns):
        return rows.columns[feature], 1
    return flatten(rows.codes)[feature:], len(rows.rules.n_levels)
