"""What passes between the frontier and the rows."""

from typing import Annotated, NamedTuple

import numpy as np

from flatcart._engine.data import Targets
from flatcart._engine.histogram.bins import Bins
from flatcart._engine.histogram.encoding import Binned
from flatcart._engine.jit.structs import Record, struct
from flatcart._engine.jit.views import Floats, Floats2, Floats3, Indices, Ints, Ints2
from flatcart._engine.rules.records import Cuts2, OpenNode, OpenNodes, Rules

N_FINER = 32  # bins that an interval is refined into
NO_NODE = -1
# The buckets of a node's rows outside an interval:
BELOW, ABOVE, MISSING = range(3)
N_OUTSIDE = 3


class Plan(Record):
    """How a node gets its histogram: summed from rows, or as its parent's less its sibling's."""

    summed_node: int  # whose rows are summed in the node's histogram; `NO_NODE` for none
    summed_count: int
    parent: int  # its place in the parents' batch; `NO_NODE` if the summed rows are the node's own
    sibling: int  # where the sibling's histogram is, from this node's: 0 or 1
    magnitude: float  # the sums carry the rounding errors of a number this large
    n_drawn: int  # features searched so far
    handed_over: bool  # to the presorted search, since bounds prune too little


class Interval(Record):
    """Values of one feature, all in one bin, among which the best cut of a node may lie."""

    place: int  # of the node in its batch
    feature: int
    bucket: int
    low: float
    high: float
    count: int
    bound: float
    n_in_bucket: int  # intervals of the node in this bucket, from this one on
    refines: bool
    slot: int  # where its cells start, or which refinement is its own


class Split(Record):
    place: int  # of the node in its batch
    node: int
    left: int  # the left child's number; the right child's is the next
    feature: int
    below: float  # values up to this go left
    above: float  # no value lies between the two
    missing_left: bool
    first_level: int
    n_levels: int


Splits = Annotated[np.ndarray, Split.view()]
Plans = Annotated[np.ndarray, Plan.view()]
Intervals = Annotated[np.ndarray, Interval.view()]


@struct
class Batch(NamedTuple):
    """Large nodes that are searched together.

    A histogram is only comparable with its parent's if both are summed around the same `centres`.
    The sums in `summaries` are taken around those too.
    """

    nodes: OpenNodes
    plans: Plans
    summaries: Floats2
    centres: Floats2

    def select(self, places: slice | np.ndarray) -> "Batch":
        return Batch(*(part[places] for part in self))


def make_batch(rules: Rules, size: int) -> Batch:
    return Batch(
        nodes=np.empty(size, OpenNode.dtype),
        plans=np.empty(size, Plan.dtype),
        summaries=np.empty((size, rules.width + rules.n_components)),
        centres=np.empty((size, rules.n_components)),
    )


@struct
class Search(NamedTuple):
    rules: Rules
    bins: Bins
    batch: Batch
    histograms: Floats3  # by place in the batch, and bucket
    cuts: Cuts2  # by place and feature
    # The addresses of callbacks:
    gain: int
    bound: int
    search_levels: int
    list_levels: int


@struct
class Findings(NamedTuple):
    """What the rows in some intervals turned out to be."""

    filled: Ints  # by interval: the cells fetched
    values: Floats  # by cell
    targets: Targets
    buckets: Floats3  # by refinement and finer bin
    lows: Floats2
    highs: Floats2


@struct
class Children(NamedTuple):
    """By split, or by piece of one, and then by side."""

    summaries: Floats3
    losses: Floats2
    nearest: Floats2  # the values next to the cut, where bins do not tell them


def make_children(rules: Rules, size: int) -> Children:
    nearest = np.empty((size, 2))
    nearest[:] = -np.inf, np.inf
    summaries = np.zeros((size, 2, rules.width + rules.n_components))
    return Children(summaries=summaries, losses=np.zeros((size, 2)), nearest=nearest)


BEGIN, END = range(2)


@struct
class Rows(NamedTuple):
    """Rows in memory, and where they are in the tree. Each node's lie together in `order`."""

    rules: Rules
    table: Binned
    targets: Targets
    order: Indices
    spans: Ints2  # by node: the `BEGIN` and `END` of its rows
