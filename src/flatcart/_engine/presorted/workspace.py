"""All the memory that one thread needs to grow subtrees, and the callbacks that work in it."""

from typing import Annotated, NamedTuple

import numpy as np

from flatcart._engine.data import Targets
from flatcart._engine.jit.decorators import inlined, interface
from flatcart._engine.jit.structs import Record, struct
from flatcart._engine.jit.views import (
    NO_FLOATS,
    NO_FLOATS2,
    NO_INDICES2,
    Bytes,
    Floats,
    Floats2,
    Indices,
    Indices2,
    Ints,
    Ints2,
)
from flatcart._engine.presorted.lister import Lister
from flatcart._engine.rules.levels import Levels
from flatcart._engine.rules.records import Cut, Cuts, Node, Nodes, OpenNode, OpenNodes, Rules


class Counts(Record):
    n_open: int
    n_nodes: int
    n_levels: int


class Sweep(Record):
    """A walk over `n_entries` of a list, from `entries[first]` on and by steps of 1 or -1."""

    feature: int
    n_missing_left: int  # missing values that the list has at its start, instead of at its end
    first: int
    step: int
    n_entries: int
    least_near: int  # rows on the near side of a legal cut
    weight_limit: float  # of the near side. Past it, subtracting would cost the far side its digits


@struct
class Callbacks(NamedTuple):
    """Addresses, each of a callback with the interface of that name."""

    describe: int
    prepare: int
    best_gains: int
    sweep: int
    order_level: int
    search_levels: int
    send_levels: int
    search_at_random: int
    search_drawn: int
    list_features: int
    # Only for the `unsorted` search:
    gain: int
    offer_lanes: int
    send_unsorted: int


@struct
class Scratch(NamedTuple):
    """A criterion's own memory, which its `prepare` fills for its sweeps."""

    by_row: Floats = NO_FLOATS
    codes: Indices2 = NO_INDICES2  # by output and row
    by_count: Floats = NO_FLOATS  # by the rows on the near side, less one
    table: Floats = NO_FLOATS
    sums: Floats2 = NO_FLOATS2
    counts: Ints2 = np.empty((0, 0), np.int64)


@struct
class Lanes(NamedTuple):
    """The memory of the `unsorted` search."""

    features: Indices  # the four in hand
    cells: Floats  # theirs, row by row
    patterns: Floats2  # a bucket for each, and two more
    level_places: Indices  # by code: the level's bucket
    present: Indices  # the classes that the node has, as components
    n_present: Ints  # one number


@struct
class Workspace(NamedTuple):
    rules: Rules
    callbacks: Callbacks
    needs_whole_list: bool
    lister: Lister
    targets: Targets
    rows: Indices  # each open node's rows lie together
    # A node of another size keeps no lists, and sorts each feature as it searches it:
    least_listed_rows: int
    most_listed_rows: int
    path_gains: Floats
    counts: Annotated[np.ndarray, Counts.view()]
    # The open nodes, which the builder first takes from the roots:
    roots: OpenNodes
    stack: OpenNodes
    summaries: Floats2
    lists: Ints
    # The result:
    nodes: Nodes
    values: Floats2
    listed_levels: Indices
    # By feature:
    cuts: Cuts
    list_starts: Ints
    constant_in: Ints  # the two ends of the part of `rows` in which it was last seen to be so
    searched: Indices
    features: Indices  # 0, 1, 2 and so on, except while a node draws from them
    # For the node in hand:
    sweep: Annotated[np.ndarray, Sweep.view()]
    goes_left: Bytes
    spare_lists: Ints2
    scratch: Scratch
    levels: Levels
    lanes: Lanes


@inlined
def rows_of(work: Workspace, node: OpenNode) -> Indices:
    return work.rows[node.first_row : node.first_row + node.count]


@interface
def call_prepare(work: Workspace, node: OpenNode, summary: Floats) -> None:
    """Fill the scratch memory with what all the sweeps of this node need."""
    raise NotImplementedError


@interface
def call_sweep(
    work: Workspace, node: OpenNode, summary: Floats, entries: Ints, sweep: Sweep
) -> int:
    """`consider` each cut between unequal ranks whose gain reaches the floor.

    Returns the entries that were moved: fewer than asked if the weight limit was passed.
    """
    raise NotImplementedError


@interface
def call_best_gains(work: Workspace, node: OpenNode, features: Indices) -> None:
    """A shortcut: find only the best gain of each list, so that just the winner needs a sweep.

    A gain of NaN asks for a full search.
    """
    raise NotImplementedError


@interface
def call_offer_lanes(
    work: Workspace, node: OpenNode, summary: Floats, features: Indices, thresholds: Floats
) -> None:
    """A shortcut: offer one cut of each feature in `work.lanes`, where no cell is missing."""
    raise NotImplementedError


@interface
def call_order_level(
    work: Workspace, node: OpenNode, feature: int, rows: Indices, code: int
) -> float:
    """Where a level with these rows comes in an order that is then cut as numbers are."""
    raise NotImplementedError


@interface
def call_search(work: Workspace, node: OpenNode, summary: Floats, cut: Cut, entries: Ints) -> None:
    """Offer cuts of one list in another way than by trying every threshold."""
    raise NotImplementedError


@interface
def call_send(work: Workspace, node: OpenNode, summary: Floats, entries: Ints, split: Node) -> None:
    """Mark the rows that a categorical or unsorted split sends left, and complete the split."""
    raise NotImplementedError


@interface
def call_search_drawn(work: Workspace, node: OpenNode, summary: Floats) -> int:
    """Search the features that the node draws. Returns the best, whose list is then in place."""
    raise NotImplementedError
